"""A node that someone else set up, and that is only to be verified. What an install would need of it does not matter."""

from __future__ import annotations

import ipaddress
from collections import Counter
from dataclasses import replace
from typing import Any

from .model import Host


def is_foreign(host: Host, parts: list[str]) -> bool:
    return not parts and not host.facts["releases"] and bool(host.facts["rdma"]["devices"])


def _with_ipv6(host: Host) -> Host:
    """Only the runtime needs IPv4."""
    is_wanted = any(":" in rail for rail in host.wishes["fabric_rails"])
    ports = [
        {**port, "addresses": [*port["addresses"], *(f"{each}/64" for each in port["global_ipv6"])]}
        if is_wanted or not port["addresses"]
        else port
        for port in host.facts["ports"]
    ]
    return replace(host, facts={**host.facts, "ports": ports})


def _rdma_ports(host: Host) -> dict[str, str]:
    """Each one's subnet."""
    ports = [port for port in host.facts["ports"] if port["rdma_devices"] and port["addresses"]]
    spare = [port for port in ports if port["name"] not in host.management_ports()] or ports
    return {
        port["name"]: str(ipaddress.ip_interface(port["addresses"][0]).network) for port in spare
    }


def adapt(hosts: list[Host], parts: list[str], table: dict[str, Any]) -> list[Host]:
    """With no fabric_rails, every subnet in which most nodes have RDMA is a rail."""
    theirs = {host.name: _with_ipv6(host) for host in hosts if is_foreign(host, parts)}
    ports = {name: _rdma_ports(host) for name, host in theirs.items()}
    counts = Counter(subnet for own in ports.values() for subnet in set(own.values()))
    for name, host in theirs.items():
        shared = [port for port, subnet in ports[name].items() if 2 * counts[subnet] > len(theirs)]
        rails = host.wishes["fabric_rails"] or sorted(
            shared or ports[name], key=lambda port: (ports[name][port] if shared else "", port)
        )
        known = host.facts["system"] in table["systems"]
        facts = {
            **host.facts,
            "true_system": host.facts["system"],
            "system": host.facts["system"] if known else next(iter(table["systems"])),
        }
        theirs[name] = replace(
            host.wishing(fabric_rails=rails, optireduce_datapath="udp"), facts=facts
        )
    return [theirs.get(host.name, host) for host in hosts]
