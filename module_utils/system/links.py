"""The node's network ports, as `ip` and /sys show them."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from ..core import commands
from ..core.files import read_text
from ..core.refusal import Refusal
from ..model.facts import Network, Port
from ..model.hardware import NVIDIA
from . import pci, routes


def ip_json(*arguments: str) -> list[dict[str, Any]]:
    if not commands.has("ip"):
        raise Refusal("The `ip` command is missing", "Install the package iproute2")
    output = commands.must("Check the node's network", "ip", "-details", "-json", *arguments)
    try:
        listed: list[dict[str, Any]] = json.loads(output or "[]")
    except ValueError:  # an old one prints plain text
        cause = f"`ip -json {' '.join(arguments)}` gave no JSON: {commands.cause_in(output)}"
        raise Refusal(cause, "Install iproute2 5.0 or later") from None
    return listed


def rdma_devices(name: str, root: Path = Path("/")) -> list[str]:
    """Soft-RoCE's and a bond's are not under the port's own device, but their first GID names it."""
    found = [each.name for each in root.glob(f"sys/class/net/{name}/device/infiniband/*")]
    gids = root.glob("sys/class/infiniband/*/ports/1/gid_attrs/ndevs/0")
    return sorted({*found, *(each.parts[-6] for each in gids if read_text(each) == name)})


def _port(link: dict[str, Any], root: Path) -> Port:
    kind = link.get("linkinfo", {}).get("info_kind")
    physical = link.get("link") if kind == "vlan" else link["ifname"]
    device = root / "sys/class/net" / str(physical) / "device"
    # A virtio NIC is one step below its PCI function.
    steps = (device.resolve(), device.resolve().parent)
    function = next((each for each in steps if (each / "class").is_file()), None)
    speed = read_text(root / "sys/class/net" / link["ifname"] / "speed")
    return {
        "name": link["ifname"],
        "mac": link.get("address", ""),
        "permanent_mac": link.get("permaddr", link.get("address", "")),
        "type": link.get("link_type", ""),
        "kind": kind,
        "mtu": link["mtu"],
        "megabits": int(speed) if speed.isdigit() else None,
        "largest_mtu": link.get("max_mtu") or None,
        "enabled": "UP" in link["flags"],
        "up": "LOWER_UP" in link["flags"],
        "had_link": read_text(root / "sys/class/net" / link["ifname"] / "carrier_up_count") != "0",
        "master": link.get("master"),
        "parent": link.get("link"),
        "addresses": [
            f"{each['local']}/{each['prefixlen']}"
            for each in link.get("addr_info", [])
            if each.get("family") == "inet"
        ],
        "global_ipv6": [
            each["local"]
            for each in link.get("addr_info", [])
            if (each.get("family"), each.get("scope")) == ("inet6", "global")
        ],
        "driver": pci.link_name(device / "driver") or kind,
        "pci": pci.function(function) if function else None,
        "rdma_devices": rdma_devices(str(physical), root),
    }


def ports(links: list[dict[str, Any]], root: Path = Path("/")) -> list[Port]:
    """`links` is the output of `ip -details -json address`."""
    found = [_port(link, root) for link in links if link.get("link_type") != "loopback"]
    return sorted(found, key=lambda port: port["name"])


def preferred_ports(defaults: list[dict[str, Any]]) -> list[str]:
    """Of one family's default routes. DHCP gives rails such routes too, at a worse metric."""
    best = min((route.get("metric", 0) for route in defaults), default=0)
    used = (route for route in defaults if route.get("metric", 0) == best)
    return [hop["dev"] for route in used for hop in route.get("nexthops", [route]) if "dev" in hop]


def default_route_ports(
    found: list[Port], ipv4: list[dict[str, Any]], ipv6: list[dict[str, Any]]
) -> list[str]:
    """A leaf's router advertisements give a rail a default route, though it has no address to use it."""
    names, addressed = (
        preferred_ports(ipv4),
        {port["name"] for port in found if port["global_ipv6"]},
    )
    others = [name for name in preferred_ports(ipv6) if name in addressed or not names]
    return list(dict.fromkeys(names + others))


def beside_gpus(found: list[Port], root: Path = Path("/")) -> list[str]:
    """Two devices below one root port are on one PCIe switch."""

    def root_port(device: Path) -> str:
        return next((each for each in device.resolve().parts if each.count(":") == 2), "")

    devices = root / pci.DEVICES
    displays = (e.parent for e in devices.glob("*/class") if read_text(e)[2:4] == pci.DISPLAY)
    near = {root_port(each) for each in displays if read_text(each / "vendor")[2:] == NVIDIA}
    slots = {port["name"]: port["pci"]["address"] for port in found if port["pci"]}
    return [name for name, slot in slots.items() if root_port(devices / slot) in near]


def _ancestors() -> list[str]:
    found = [str(os.getpid())]
    while parent := re.search(r"PPid:\s*([1-9]\d*)", read_text(Path("/proc", found[-1], "status"))):
        found.append(parent[1])
    return found


def ssh_addresses() -> list[str]:
    """Behind a name or a NAT, the inventory does not say at which address we came in."""
    command = ("ss", "--no-header", "--tcp", "--numeric", "--processes")
    # Without an answer, the port that carries SSH would look free to change.
    listed = commands.must("Check the package iproute2", *command)
    ours = re.compile(rf'"sshd[^"]*",pid=({"|".join(_ancestors())}),')
    # In a container, root may not be told whose a socket is.
    lines = [line for line in listed.splitlines() if ours.search(line)] or [
        line
        for line in listed.splitlines()
        if "users:" not in line and re.match(r"ESTAB(\s+\d+){2}\s+\S+:22\s", line)
    ]
    ends = (line.split()[3].rpartition(":")[0] for line in lines)
    return sorted({end.strip("[]").replace("::ffff:", "") for end in ends})


def survey() -> Network:
    found = ports(ip_json("address"))
    holders = {each.partition("/")[0]: port["name"] for port in found for each in port["addresses"]}
    defaults = (ip_json(family, "route", "show", "default") for family in ("-4", "-6"))
    return {
        "ports": found,
        "default_route_ports": default_route_ports(found, *defaults),
        "ssh_addresses": ssh_addresses(),
        "routes": routes.grouped(ip_json("-4", "route", "show", "table", "all")),
        "routing_rules": routes.plain_rules(ip_json("-4", "rule")),
        "storage_ports": routes.storage_ports(holders),
        "ports_beside_gpus": beside_gpus(found),
    }
