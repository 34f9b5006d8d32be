"""Which ports are the fabric."""

from __future__ import annotations

import ipaddress
from dataclasses import dataclass
from typing import Any

from .model import Host, Notes

# Ports that a host's own software made, for containers, guests and tunnels.
_LOCAL_KINDS = {"bridge", "dummy", "tun", "wireguard", "vxlan", "ipip", "openvswitch"}


@dataclass(frozen=True)
class Attachment:
    port: str
    address: ipaddress.IPv4Interface | ipaddress.IPv6Interface  # IPv6 only on a foreign node


def _attachments(port: dict[str, Any]) -> list[Attachment]:
    return [Attachment(port["name"], ipaddress.ip_interface(each)) for each in port["addresses"]]


def _all_attachments(host: Host) -> list[Attachment]:
    return [each for port in host.facts["ports"] for each in _attachments(port)]


def _described(host: Host) -> str:
    return (
        ", ".join(f"{each.port} ({each.address.network})" for each in _all_attachments(host))
        or "none"
    )


def is_management(host: Host, attachment: Attachment) -> bool:
    return attachment.port in host.management_ports()


def _named(host: Host, rail: str, notes: Notes) -> Attachment | None:
    port = host.port(rail)
    if port and not port["addresses"]:
        notes.refuse(
            host.name, f"the fabric port {rail} has no IPv4 address", "Give it one in fabric_ports"
        )
        return None
    if port:
        return _attachments(port)[0]
    try:
        subnet = ipaddress.ip_network(rail, strict=False)
    except ValueError:
        cause = f"fabric_rails has '{rail}', which is neither a port here nor an IPv4 subnet"
        notes.refuse(host.name, cause, f"Choose from: {_described(host)}")
        return None
    inside = [each for each in _all_attachments(host) if each.address.ip in subnet]
    ports = list(dict.fromkeys(each.port for each in inside))
    if not ports:
        notes.refuse(
            host.name,
            f"no port has an address in the rail {rail}",
            f"Choose from: {_described(host)}",
        )
    elif len(ports) > 1:
        cause = f"the rail {rail} is ambiguous: {' and '.join(ports)} are both in it"
        notes.refuse(
            host.name, cause, "Name the port in fabric_rails, or give each rail its own subnet"
        )
    return inside[0] if len(ports) == 1 else None


def _candidates(host: Host) -> list[Attachment]:
    usable = [
        port
        for port in host.facts["ports"]
        if port["type"] == "ether" and port["kind"] not in _LOCAL_KINDS
    ]
    return [
        each for port in usable for each in _attachments(port) if not each.address.is_link_local
    ]


def _discover(hosts: list[Host], notes: Notes) -> tuple[str | None, list[str]]:
    """Return the one subnet that can be the fabric, or else the ones to choose from."""
    seen: dict[Any, dict[str, Attachment]] = {}
    for host in hosts:
        for each in _candidates(host):
            seen.setdefault(each.address.network, {})[host.name] = each
    by_name = {host.name: host for host in hosts}
    # A subnet in which hosts repeat an address is private to each of them.
    shared = {
        net: on
        for net, on in seen.items()
        if len({each.address.ip for each in on.values()}) == len(on)
    }
    spare = {
        net: on
        for net, on in shared.items()
        if not all(is_management(by_name[name], each) for name, each in on.items())
    }
    # One that most hosts have is a fabric with some hosts missing, and they should be named.
    choices = (
        [net for net, on in spare.items() if len(on) == len(hosts)]
        or [net for net, on in spare.items() if len(on) > len(hosts) / 2]
        or [net for net, on in shared.items() if len(on) == len(hosts)]
    )
    subnets = [str(net) for net in sorted(choices, key=lambda net: (net.version, net))]
    if len(subnets) == 1:
        return subnets[0], []
    for host in hosts:
        if subnets:
            cause = f"the fabric is ambiguous: it could be {' or '.join(subnets)}"
            notes.refuse(
                host.name, cause, "Set fabric_rails to the one or more that carry training traffic"
            )
        else:
            cause = f"the nodes share no subnet; this one has {_described(host)}"
            notes.refuse(
                host.name,
                cause,
                "Set fabric_rails to the port, or to a subnet wide enough for all nodes",
            )
    return None, subnets


def choose(hosts: list[Host], notes: Notes) -> tuple[dict[str, list[Attachment]], list[str]]:
    """Return the rails of each host for which they are clear, and a proposal if they are not."""
    undecided = [host for host in hosts if not host.wishes["fabric_rails"]]
    discovered, proposal = _discover(undecided, notes) if undecided else (None, [])
    chosen = {}
    for host in hosts:
        rails = [
            _named(host, rail, notes)
            for rail in host.wishes["fabric_rails"] or filter(None, [discovered])
        ]
        found = [rail for rail in rails if rail]
        if found and len(found) == len(rails):
            chosen[host.name] = found

    owners: dict[object, str] = {}
    for name, attachments in chosen.items():
        for each in attachments:
            owner = owners.setdefault(each.address.ip, name)
            if owner != name:
                notes.refuse(
                    name,
                    f"its fabric address {each.address.ip} is also {owner}'s",
                    "Give each node its own address, and list each machine once",
                )
    return chosen, proposal


def proposal_text(subnets: list[str]) -> str:
    heading = "# Keep the subnets that carry training traffic."
    return "\n".join(
        ["---", heading, "fabric_rails:", *(f"  - {subnet}" for subnet in subnets), ""]
    )
