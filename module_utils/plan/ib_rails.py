"""InfiniBand rails that have no IP address. They are reached by LID, and their nodes meet over management."""

from __future__ import annotations

import ipaddress
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Dict, Iterator

from ..core.text import some_of
from ..model.facts import Facts, IbPort
from ..model.plan import FabricPlan, RailFinding, RdmaPort
from ..model.settings import Settings
from . import rdma_rails
from .model import Host, Notes, with_lower_ports
from .rdma_rails import LOOK_FOR_IT, NAME_THE_RAILS, Nic, finding

_READERS = 2  # of each fabric. Its switches answer slowly, so not every node may ask them.
_CHECK_THE_CABLE = "Check the cable, and the switch port"
Rail = Dict[str, IbPort]  # by host


@dataclass
class Survey:
    hosts: list[Host]  # as they are without these rails, for choosing those that have addresses
    rails: list[Rail] = field(default_factory=list)  # only the ports that have a link
    findings: list[RailFinding] = field(default_factory=list)


def _has_link(port: IbPort) -> bool:
    return port["state"] != "DOWN"


def _names(port: IbPort) -> set[str]:
    """mlx5_0 stands for mlx5_0:1."""
    return {port["name"], re.sub(":1$", "", port["name"]), *port["interfaces"]}


def _in_use(host: Host) -> set[str]:
    """The interfaces that carry an address, and their PCI slots."""
    ports = host.facts["ports"]
    names = with_lower_ports(ports, [port["name"] for port in ports if port["addresses"]])
    functions = (port["pci"] for port in ports if port["name"] in names and port["type"] == "ether")
    return {*names, *(each["address"] for each in functions if each)}


def _lined_up(hosts: list[Host]) -> list[Rail]:
    """By slot, since the devices after a lost card each take their neighbour's name."""

    def place(port: IbPort) -> str:
        return f"{port['slot']}:{port['name'].partition(':')[2]}" if port["slot"] else port["name"]

    ports = {
        host.name: {place(each): each for each in host.facts["ib_ports"] if each["is_for_jobs"]}
        for host in hosts
    }
    nics = {
        host: [Nic(each, None, "InfiniBand", True) for each in sorted(own)]
        for host, own in ports.items()
    }
    return [
        {host: ports[host][nic.name] for host, nic in rail.items()}
        for rail in rdma_rails.line_up(nics)
    ]


def _lacks_addresses(rail: Rail, in_use: dict[str, set[str]]) -> bool:
    """Where half have an address, the others have lost theirs, or their card is in the wrong mode."""
    slots = {port["slot"] for port in rail.values()}
    bare = sum(not in_use[host] & set(port["interfaces"]) for host, port in rail.items())
    on_ethernet = sum(bool(own & slots) for host, own in in_use.items() if host not in rail)
    return bare > len(rail) - bare + on_ethernet


def _faults(rail: Rail, hosts: list[Host], is_listed: bool) -> Iterator[RailFinding]:
    working = [host for host, port in rail.items() if _has_link(port)]
    usual = Counter(port["name"] for port in rail.values()).most_common(1)[0][0]
    slots = {port["slot"] for port in rail.values()}
    # Only a few nodes may have a port for storage, and that is no fault of the others.
    status = "fail" if is_listed or 2 * len(working) >= len(hosts) else "untested"
    peers = f", while its rail works on {some_of(working, 3)}" if working else ""
    for host in hosts:
        ports = (port for port in host.facts["ports"] if port["pci"] and port["type"] == "ether")
        if port := rail.get(host.name):
            if _has_link(port):
                continue
            name, fault, remedy = (
                port["name"],
                f"is down ({port['physical_state']})",
                _CHECK_THE_CABLE,
            )
        elif other := next((n for n in ports if n["pci"] and n["pci"]["address"] in slots), None):
            name, fault = other["name"], "is in Ethernet mode, not InfiniBand"
            remedy = "Set the card's LINK_TYPE as on its peers"
        else:  # its name may have passed to another card
            name = min(filter(None, slots), default=usual)
            fault, remedy = f"is missing (the InfiniBand port {usual} of its peers)", LOOK_FOR_IT
        remedy += "" if is_listed else f"; or if that is no rail, {NAME_THE_RAILS}"
        yield finding(host.name, name, status, f"{name} {fault}{peers}", remedy)


def _unused(rail: Rail, hosts: list[Host], in_use: dict[str, set[str]]) -> Iterator[RailFinding]:
    """No node has a link on it. A rail whose switch has died looks just so."""
    for host in (host for host in hosts if host.name in rail):
        port = rail[host.name]
        slots = [each["slot"] for each in host.facts["ib_ports"] if _has_link(each)]
        cards = {each.rpartition(".")[0] for each in filter(None, (*slots, *in_use[host.name]))}
        name = port["name"]
        if port["slot"] and port["slot"].rpartition(".")[0] in cards and not port["had_link"]:
            cause = f"{name}, a card's other port, has had no link since boot, and is taken to be unused"
            yield finding(host.name, name, "warn", cause, f"To say so, {NAME_THE_RAILS}")
        else:
            cause = f"the InfiniBand port {name} is down on every node, so it was not probed"
            remedy = f"If it is a rail, check its switch; if not, {NAME_THE_RAILS}"
            yield finding(host.name, name, "untested", cause, remedy)


def management(host: Host) -> tuple[str, str] | None:
    """The port and the address by which the other nodes should reach it."""
    ways_in = {host.settings["ansible_host"], *host.facts["ssh_addresses"]}
    found = [
        (port["name"], each.partition("/")[0])
        for port in filter(None, map(host.ports.get, host.management_ports))
        for each in (*port["addresses"], *port["global_ipv6"])
    ]
    return min(found, key=lambda each: each[1] not in ways_in, default=None)


def _without(host: Host, taken: list[IbPort], listed: set[str]) -> Host:
    gone = {name for port in taken for name in port["interfaces"]} - set(host.management_ports)
    slots = {port["slot"] for port in taken}
    facts: Facts = {
        **host.facts,
        "ports": [port for port in host.facts["ports"] if port["name"] not in gone],
        "pci_nics": [each for each in host.facts["pci_nics"] if each["address"] not in slots],
    }
    others = [name for name in host.settings["fabric_rails"] if name not in listed]
    return replace(host, facts=facts, settings={**host.settings, "fabric_rails": others})


def _meeting_over_management(host: Host) -> Host:
    way = management(host)
    if not way or host.settings["fabric_rails"]:
        return host
    settings: Settings = {**host.settings, "fabric_rails": [way[0]]}
    return replace(host, settings=settings)


def survey(hosts: list[Host], notes: Notes) -> Survey:
    members = [host for host in hosts if host.settings["fabric_rdma"] != "off"]
    if not any(host.facts["ib_ports"] for host in members):
        return Survey(hosts)
    in_use = {host.name: _in_use(host) for host in members}
    wanted = {name for host in members for name in host.settings["fabric_rails"]}
    found, taken, listed = Survey(hosts), [], set()
    for rail in _lined_up(members):
        named = wanted & {name for port in rail.values() for name in _names(port)}
        # One that is listed by its device goes by LID even if it has an address.
        by_device = named - {name for port in rail.values() for name in port["interfaces"]}
        if not by_device and (not _lacks_addresses(rail, in_use) or (wanted and not named)):
            continue
        taken.append(rail)
        listed |= named
        linked = {host: port for host, port in rail.items() if _has_link(port)}
        if not named and not linked:
            found.findings += _unused(rail, members, in_use)
        elif not named and len(rail) == 1 and len(members) > 2:
            ((host_name, port),) = rail.items()
            cause = f"{port['name']} was not probed, since no other node has such a port"
            found.findings += [finding(host_name, port["name"], "warn", cause, "Nothing is needed")]
        else:
            found.findings += _faults(rail, members, bool(named))
            found.rails.append(linked)
    if not found.rails:
        return Survey(hosts)

    found.hosts = []
    for host in hosts:
        own = [rail[host.name] for rail in taken if host.name in rail]
        own += [port for port in host.facts["ib_ports"] if not port["is_for_jobs"]]
        found.hosts.append(replace(_without(host, own, listed), has_ib_rails=True))
    # An install still has to choose a network for OptiReduce, and says which it took.
    if wanted or rdma_rails.survey(found.hosts).is_management:
        found.hosts = [
            _meeting_over_management(host) if host.is_unmanaged else host for host in found.hosts
        ]
    selected = {host.name for host in hosts if host.selected}
    for each in (each for each in found.findings if each["host"] in selected):
        notes.warn(each["host"], each["cause"], each["remedy"])
    return found


def _meeting_places(host: Host, address: str, first_rail: str) -> list[str]:
    """A public address is listened on only if there is no other. A firewall may be open to the rails alone."""
    _, other = management(host) or ("", "")
    own = address or first_rail
    is_fit = other and not (own and ipaddress.ip_address(other).is_global)
    return list(dict.fromkeys(filter(None, (address, other if is_fit else "", own))))


def attach(found: Survey, plans: dict[str, FabricPlan]) -> dict[str, FabricPlan]:
    """Each plan with all the ports to probe, with or without an address, and with the fabrics that it reads."""

    def with_address(plan: FabricPlan) -> list[tuple[str, int, str]]:
        is_probed = plan["qos"]["applies"] or (plan["rdma_required"] and not found.rails)
        return [(n["name"], n["rail"], n["address"]) for n in plan["rail_ports"] if is_probed]

    first = 1 + max(
        (rail for each in plans.values() for _, rail, _ in with_address(each)), default=-1
    )
    faults: dict[str, list[RailFinding]] = {}
    for each in found.findings:
        faults.setdefault(each["host"], []).append(each)
    readers: Counter[tuple[int, int]] = Counter()
    attached: dict[str, FabricPlan] = {}
    for host in (host for host in found.hosts if host.name in plans):
        plan, numbered = plans[host.name], enumerate(found.rails, first)
        by_lid = [(rail[host.name]["name"], at, "") for at, rail in numbered if host.name in rail]
        ports: list[RdmaPort] = []
        jobs_go_by_lid = len(found.rails) >= len(with_address(plan))
        for name, rail, address in (*with_address(plan), *by_lid):
            names = set(with_lower_ports(host.facts["ports"], [name]))
            own = next((each for each in host.facts["ib_ports"] if _names(each) & names), None)
            fabric = (rail, own["sm_lid"]) if own and _has_link(own) else None
            readers.update([fabric] if fabric else [])
            ports.append(
                {
                    "name": name,
                    "rail": rail,
                    "address": address,
                    "meets": _meeting_places(host, address, plan["address"]),
                    "ib_port": own["name"] if own else None,
                    "reads_fabric": fabric is not None and readers[fabric] <= _READERS,
                    "carries_jobs": jobs_go_by_lid != bool(address),
                }
            )
        findings = [*plan["rail_findings"], *faults.get(host.name, [])]
        attached[host.name] = {**plan, "rdma_ports": ports, "rail_findings": findings}
    return attached
