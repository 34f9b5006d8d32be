"""How a host's packets will reach DPDK, and what that takes."""

from __future__ import annotations

from ..core.versions import numbers
from ..model.capabilities import NUMBERS
from ..model.facts import Port
from ..model.plan import Datapath
from . import second_nic
from .model import Host, Notes
from .rails import Attachment

_XDP_LINKS_SINCE = (5, 9)
# Earlier kernels ask for CAP_PERFMON before a program may test a packet's length.
_PLAIN_BOUNDS_CHECK_SINCE = (6, 6)
_LARGEST_NATIVE_XDP_MTU = 3300
_USE_UDP = "set optireduce_datapath: udp"


def _on_sockets(port: Port) -> Datapath:
    return {
        "steering": "socket",
        "mac": port["mac"],
        "numa_node": port["pci"]["numa_node"] if port["pci"] else None,
        "device": "",
        "capabilities": [],
        "xdp_mode": "generic",
        "vfio": None,
    }


def _xdp_mode(host: Host, port: Port, notes: Notes) -> str:
    if host.settings["optireduce_xdp_mode"] != "native":
        return "generic"
    if port["mtu"] > _LARGEST_NATIVE_XDP_MTU:
        cause = f"native XDP cannot carry {port['name']}'s MTU of {port['mtu']}"
        notes.refuse(host.name, cause, "Set optireduce_xdp_mode: generic")
    elif not host.allows("link_flap"):
        cause = "XDP stays in generic mode, since native mode may bounce the link at each job"
        notes.warn(host.name, cause, "Add ALLOW=link_flap to use it")
    else:
        return "native"
    return "generic"


def _sharing(host: Host, port: Port, notes: Notes) -> Datapath:
    """DPDK beside the kernel on one port."""
    if port["type"] != "ether":
        cause = f"{port['name']} is {port['type']}, and DPDK here needs Ethernet"
        notes.refuse(host.name, cause, f"Choose another port, or {_USE_UDP}")
    capabilities = ["net_admin", "net_raw", "ipc_lock"]
    device = port["pci"] and port["pci"]["device"]
    if port["driver"] == "mlx5_core" and device in host.table["dpdk"]["mlx5_devices"]:
        return {**_on_sockets(port), "steering": "rte_flow", "capabilities": capabilities}

    kernel = numbers(host.facts["kernel"])
    capabilities += ["bpf"] if kernel >= _PLAIN_BOUNDS_CHECK_SINCE else ["bpf", "perfmon"]
    if kernel < _XDP_LINKS_SINCE:
        cause = f"{port['name']} is no ConnectX, and kernel {host.facts['kernel']} is too old for AF_XDP"
        notes.refuse(host.name, cause, f"Boot Linux 5.9 or later, or {_USE_UDP}")
    mode = _xdp_mode(host, port, notes)
    return {**_on_sockets(port), "steering": "xdp", "capabilities": capabilities, "xdp_mode": mode}


def _on_dpdk(host: Host, port: Port, notes: Notes) -> Datapath:
    second = second_nic.find(host, notes)
    bound = second_nic.binding(host, second, notes) if second else None
    if second and second.function and bound:
        return {
            **_on_sockets(port),
            "steering": "dedicated",
            "mac": bound["mac"],
            "numa_node": second.function["numa_node"],
            "device": bound["address"],
            "capabilities": ["ipc_lock"],
            "vfio": bound,
        }
    if not second or not second.port:
        return _sharing(host, port, notes)
    path, name = _sharing(host, second.port, notes), second.port["name"]
    if not second.port["up"]:
        remedy = "Bring it up (it needs no address), and check its cable"
        notes.refuse(host.name, f"the second NIC {name} has no link", remedy)
    return {**path, "device": name}


def choose(host: Host, port: Port, notes: Notes) -> Datapath:
    """`port` is the first rail's."""
    if host.settings["optireduce_datapath"] == "udp":
        return _on_sockets(port)
    path = _on_dpdk(host, port, notes)
    bound = host.facts["capability_bound"]
    if lacking := [name for name in path["capabilities"] if not bound >> NUMBERS[name] & 1]:
        cause = f"even root lacks {', '.join(lacking)} here, which DPDK needs"
        notes.refuse(host.name, cause, f"Grant them to this machine, or {_USE_UDP}")
    if not host.facts["disks"]["prefix"]["allows_capabilities"]:
        cause = f"{host.settings['shorttail_prefix']} is on a nosuid file system, where capabilities are ignored"
        notes.refuse(host.name, cause, "Set shorttail_prefix to another")
    return path


def check_rails(
    host: Host, rails: list[Attachment], several_nodes: bool, notes: Notes, is_probed: bool = False
) -> None:
    """With `is_probed`, RDMA's probes will name a dead link among whatever else is wrong."""
    for rail in rails:
        if not host.ports[rail.port]["up"]:
            say = notes.warn if is_probed else notes.refuse
            cause = f"the fabric port {rail.port} has no link"
            say(host.name, cause, "Bring it up, and check its cable")
    first = rails[0]
    primary = host.ports[first.port]["addresses"][0]
    if primary != str(first.address):
        cause = f"Gloo would use {first.port}'s first address, {primary}, not {first.address}"
        notes.refuse(host.name, cause, "Make the fabric address the port's first")
    if several_nodes and first.address.ip.is_global and not host.allows("public_address"):
        cause = f"{first.port} has a public address, and neither the transport nor torchrun authenticates its peers"
        remedy = "Use a private network, or firewall it and add ALLOW=public_address"
        notes.refuse(host.name, cause, remedy)
