"""How a host's packets will reach DPDK, and what that takes."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from ..model.capabilities import NUMBERS
from . import second_nic
from .model import Host, Notes
from .rails import Attachment

_XDP_LINKS_SINCE = (5, 9)
# Earlier kernels ask for CAP_PERFMON before a program may test a packet's length.
_PLAIN_BOUNDS_CHECK_SINCE = (6, 6)
_LARGEST_NATIVE_XDP_MTU = 3300
_USE_UDP = "set optireduce_datapath: udp"


@dataclass
class Datapath:
    steering: str  # rte_flow, xdp, dedicated or socket
    mac: str
    numa_node: int | None
    device: str = ""
    capabilities: list[str] = field(default_factory=list)
    xdp_mode: str = "generic"
    vfio: dict[str, Any] | None = None


def _kernel(host: Host) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", host.facts["kernel"])[:2])


def _numa_node(port: dict[str, Any]) -> int | None:
    return port["pci"]["numa_node"] if port["pci"] else None


def _sharing(host: Host, port: dict[str, Any], table: dict[str, Any], notes: Notes) -> Datapath:
    """DPDK beside the kernel on one port."""
    path = Datapath(
        "rte_flow", port["mac"], _numa_node(port), capabilities=["net_admin", "net_raw", "ipc_lock"]
    )
    if (
        port["driver"] == "mlx5_core"
        and port["pci"]
        and port["pci"]["device"] in table["dpdk"]["mlx5_devices"]
    ):
        return path

    path.steering = "xdp"
    path.capabilities += (
        ["bpf"] if _kernel(host) >= _PLAIN_BOUNDS_CHECK_SINCE else ["bpf", "perfmon"]
    )
    if _kernel(host) < _XDP_LINKS_SINCE:
        cause = f"{port['name']} is no ConnectX, and kernel {host.facts['kernel']} is too old for AF_XDP"
        notes.refuse(host.name, cause, f"Boot Linux 5.9 or later, or {_USE_UDP}")
    if host.settings["optireduce_xdp_mode"] == "native":
        if port["mtu"] > _LARGEST_NATIVE_XDP_MTU:
            notes.refuse(
                host.name,
                f"native XDP cannot carry {port['name']}'s MTU of {port['mtu']}",
                "Set optireduce_xdp_mode: generic",
            )
        elif "link_flap" not in host.settings["cluster_allow"]:
            notes.warn(
                host.name,
                "XDP stays in generic mode, since native mode may bounce the link at each job",
                "Add ALLOW=link_flap to use it",
            )
        else:
            path.xdp_mode = "native"
    return path


def choose(host: Host, rails: list[Attachment], table: dict[str, Any], notes: Notes) -> Datapath:
    port = host.port(rails[0].port)
    assert port is not None
    if host.settings["optireduce_datapath"] == "udp":
        return Datapath("socket", port["mac"], _numa_node(port))
    second = second_nic.find(host, notes)
    bound = second_nic.binding(host, second, table, notes) if second else None
    if second and bound:
        numa_node = second["pci"]["numa_node"]
        path = Datapath(
            "dedicated", bound["mac"], numa_node, bound["address"], ["ipc_lock"], vfio=bound
        )
    else:
        used = second or port
        if used["type"] != "ether":
            notes.refuse(
                host.name,
                f"{used['name']} is {used['type']}, and DPDK here needs Ethernet",
                f"Choose another port, or {_USE_UDP}",
            )
        path = _sharing(host, used, table, notes)
        if second:
            path.device = second["name"]
            if not second["up"]:
                notes.refuse(
                    host.name,
                    f"the second NIC {second['name']} has no link",
                    "Bring it up (it needs no address), and check its cable",
                )

    lacking = [
        name
        for name in path.capabilities
        if not host.facts["capability_bound"] >> NUMBERS[name] & 1
    ]
    if lacking:
        notes.refuse(
            host.name,
            f"even root lacks {', '.join(lacking)} here, which DPDK needs",
            f"Grant them to this machine, or {_USE_UDP}",
        )
    if not host.facts["disks"]["prefix"]["allows_capabilities"]:
        notes.refuse(
            host.name,
            f"{host.settings['shorttail_prefix']} is on a nosuid file system, where capabilities are ignored",
            "Set shorttail_prefix to another",
        )
    return path


def check_rails(
    host: Host, rails: list[Attachment], several_nodes: bool, notes: Notes, is_probed: bool = False
) -> None:
    """With `is_probed`, RDMA's probes will name a dead link among whatever else is wrong."""
    for rail in rails:
        port = host.port(rail.port)
        if port and not port["up"]:
            (notes.warn if is_probed else notes.refuse)(
                host.name,
                f"the fabric port {rail.port} has no link",
                "Bring it up, and check its cable",
            )
    first = rails[0]
    primary = (host.port(first.port) or {})["addresses"][0]
    if primary != str(first.address):
        notes.refuse(
            host.name,
            f"Gloo would use {first.port}'s first address, {primary}, not {first.address}",
            "Make the fabric address the port's first",
        )
    if (
        several_nodes
        and first.address.ip.is_global
        and "public_address" not in host.settings["cluster_allow"]
    ):
        cause = f"{first.port} has a public address, and neither the transport nor torchrun authenticates its peers"
        notes.refuse(
            host.name, cause, "Use a private network, or firewall it and add ALLOW=public_address"
        )
