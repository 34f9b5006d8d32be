"""Addresses and MTU for the fabric ports, and what several rails need so that each carries its own."""

from __future__ import annotations

import ipaddress
from dataclasses import replace
from typing import Any

from ..core.text import nearest
from . import drivers, system
from .model import Host, Notes
from .rails import Attachment

_FIELDS = ("address", "mtu", "gateway")
_SMALLEST_MTU = 1280
_FIRST_TABLE = 7100  # for a rail's routing table, and for its rule's priority
# Answer ARP only for a port's own address, ask from it, and accept replies on any rail.
_ARP_POLICY = {"sysctl arp_ignore": 1, "sysctl arp_announce": 2, "sysctl rp_filter": 2}


def _parsed(field: str, value: Any) -> Any:
    text = str(value).strip()
    if field == "mtu":
        return int(text)
    if field == "gateway":
        return ipaddress.IPv4Address(text)
    address = ipaddress.IPv4Interface(text)
    if "/" not in text or (
        address.network.num_addresses > 2
        and address.ip in (address.network[0], address.network[-1])
    ):
        raise ValueError(text)
    return address


def wishes(host: Host, notes: Notes) -> dict[str, dict[str, Any]]:
    """fabric_ports, for the ports and fields that make sense."""
    understood: dict[str, dict[str, Any]] = {}
    examples = {
        "address": "a host's address with its prefix length, as in 192.0.2.1/24",
        "mtu": "a number, as in 9000",
        "gateway": "an IPv4 address",
    }
    for name, wish in (host.settings.get("fabric_ports") or {}).items():
        if not host.port(name):
            notes.refuse(
                host.name,
                f"fabric_ports has '{name}', which is no port here",
                f"Use {nearest(name, (each['name'] for each in host.facts['ports']))}",
            )
            continue
        understood[name] = {}
        for field, value in (
            wish if isinstance(wish, dict) else {"address": wish} if wish else {}
        ).items():
            if field not in _FIELDS:
                notes.refuse(
                    host.name,
                    f"fabric_ports has '{field}' for {name}",
                    f"Use {nearest(field, _FIELDS)}",
                )
                continue
            try:
                understood[name][field] = _parsed(field, value)
            except ValueError:
                notes.refuse(
                    host.name,
                    f"fabric_ports has the {field} '{value}' for {name}",
                    f"Write {examples[field]}",
                )
    return understood


def _our_addresses(host: Host, port: dict[str, Any]) -> list[str]:
    changed = host.facts["ledger"]["ports"].get(port["mac"], {}).get("before", {})
    return [
        name.split()[1] for name, was in changed.items() if name.startswith("address ") and not was
    ]


def _may_take(
    host: Host, port: dict[str, Any], address: ipaddress.IPv4Interface, notes: Notes
) -> bool:
    name = port["name"]
    theirs = [each for each in port["addresses"] if each not in _our_addresses(host, port)]
    if str(address) in port["addresses"]:
        return True
    overlapping = [
        each
        for each in host.management_ports()
        for other in (host.port(each) or {}).get("addresses", [])
        if ipaddress.IPv4Interface(other).network.overlaps(address.network)
    ]
    if name in host.management_ports():
        notes.refuse(
            host.name,
            f"fabric_ports gives an address to {name}, the management port",
            "Choose a port on the fabric",
        )
    elif port["master"]:
        notes.refuse(
            host.name,
            f"fabric_ports gives an address to {name}, which is part of {port['master']}",
            f"Give it to {port['master']}",
        )
    elif theirs:
        notes.refuse(
            host.name,
            f"{name} already has {theirs[0]} from the node's own network settings",
            "Remove it there, or leave the address out of fabric_ports",
        )
    elif overlapping:
        notes.refuse(
            host.name,
            f"{address} on {name} would share a subnet with {overlapping[0]}, the management port",
            "Give the fabric a subnet of its own",
        )
    else:
        return True
    return False


def as_it_will_be(host: Host, notes: Notes) -> Host:
    """The host with the addresses that this run gives it or takes back."""
    wished, ports = wishes(host, notes), []
    for port in host.facts["ports"]:
        address, ours = wished.get(port["name"], {}).get("address"), _our_addresses(host, port)
        kept = [each for each in port["addresses"] if each not in ours or not host.selected]
        going = [each for each in ours if each != str(address) and each in port["addresses"]]
        if going and (port["name"] in host.management_ports() or system.is_spared(host)):
            user = "a job" if system.is_spared(host) else "SSH"
            cause = f"{going[0]} is no longer in fabric_ports, but {user} may be using it on {port['name']}"
            notes.refuse(host.name, cause, "Put it back for now")
        if address and _may_take(host, port, address, notes):
            # A port that is down has no link to show yet.
            changes = {
                "addresses": list(dict.fromkeys([*kept, str(address)])),
                "up": port["up"] or not port["enabled"],
            }
        else:
            changes = {"addresses": kept}
        ports.append({**port, **changes})
    named = [name for name, wish in wished.items() if "address" in wish]
    return replace(
        host.with_settings(fabric_rails=host.settings["fabric_rails"] or named),
        facts={**host.facts, "ports": ports},
    )


def _mtu(
    host: Host, port: dict[str, Any], mtu: int, planned: dict[str, Any], notes: Notes
) -> int | None:
    name, step = port["name"], f"changing the MTU of {port['name']} to {mtu}"
    largest = port["largest_mtu"] or 65535
    if mtu == port["mtu"]:
        return mtu
    if not _SMALLEST_MTU <= mtu <= largest:
        notes.refuse(
            host.name, f"{name} cannot have an MTU of {mtu}", f"Use {_SMALLEST_MTU} to {largest}"
        )
    elif name in host.management_ports():
        notes.refuse(
            host.name,
            f"the MTU of {name} is not ours to change: it is the management port",
            "Unset fabric_mtu for this host",
        )
    elif port["up"] and port["addresses"] and not host.allows("link_flap"):
        drivers.withhold(planned, step, "link_flap")
    elif port["up"] and port["addresses"] and system.is_spared(host):
        drivers.spare(host, planned, step)
    else:
        return mtu
    # What we set earlier stays as it is, and does not go back either.
    return (
        int(port["mtu"])
        if "mtu" in host.facts["ledger"]["ports"].get(port["mac"], {}).get("before", {})
        else None
    )


def _routes(rail: Attachment, number: int, gateway: Any) -> dict[str, bool]:
    table, source = _FIRST_TABLE + number, rail.address.ip
    routes = [
        f"route {rail.address.network} src {source} table {table}",
        f"rule from {source} table {table} priority {table}",
    ]
    return dict.fromkeys(
        routes + ([f"route default via {gateway} table {table}"] if gateway else []), True
    )


def choose(
    host: Host, rails: list[Attachment], planned: dict[str, Any], notes: Notes
) -> list[dict[str, Any]]:
    """`host` is as it was found. Steps that lack consent are added to `planned`."""
    wished, by_port, chosen = wishes(host, Notes()), {rail.port: rail for rail in rails}, []
    for name in dict.fromkeys([*by_port, *wished]):
        port, wish, rail = host.port(name) or {}, wished.get(name, {}), by_port.get(name)
        settings: dict[str, Any] = {}
        if "address" in wish and (
            name not in host.management_ports() or _our_addresses(host, port)
        ):
            settings.update({"enabled": True, f"address {wish['address']}": True})
        asked = wish.get("mtu") or (host.settings["fabric_mtu"] if rail else 0)
        if asked and (mtu := _mtu(host, port, asked, planned, notes)):
            settings["mtu"] = mtu
        if "gateway" in wish and (not rail or wish["gateway"] not in rail.address.network):
            notes.refuse(
                host.name,
                f"the gateway {wish['gateway']} is not in the subnet of a rail on {name}",
                "Correct fabric_ports",
            )
        elif rail:
            shares = any(
                other is not rail and other.address.network.overlaps(rail.address.network)
                for other in rails
            )
            settings.update(_ARP_POLICY if len(rails) > 1 else {})
            settings.update(
                _routes(rail, rails.index(rail), wish.get("gateway"))
                if shares or "gateway" in wish
                else {}
            )
        if settings:
            chosen.append({"name": name, "mac": port["mac"], "settings": settings})
    return chosen
