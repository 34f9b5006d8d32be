"""Which port is cabled to which, from the switches' LLDP tables; and the cables that look wrong. Pure."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Hashable, Iterator, Mapping, Tuple, TypeVar

from ..core.refusal import Refusal
from ..model.fabric import Announcement
from .model import Audit, Neighbour
from .platform import Platform

End = Tuple[str, str]  # a host or a switch, and its port
_Name = TypeVar("_Name", bound=Hashable)
_Meaning = TypeVar("_Meaning", bound=Hashable)


@dataclass
class Seen:
    """A switch that could be read."""

    platform: Platform
    audit: Audit
    neighbours: list[Neighbour]
    host: str = ""


@dataclass
class Cabling:
    nodes: dict[End, End] = field(default_factory=dict)  # a node's port, and its switch's
    between: list[tuple[End, End]] = field(default_factory=list)  # an unknown far port is ""

    def ports_of(self, switch: str) -> set[str]:
        ends = [*self.nodes.values(), *(end for pair in self.between for end in pair)]
        return {port for name, port in ends if name == switch and port}


def _mac(text: str) -> str:
    digits = re.sub(r"[:.\s-]", "", text.lower())
    return digits if re.fullmatch(r"[0-9a-f]{12}", digits) else ""


def _short(name: str) -> str:
    name = re.sub(r"\(.*\)$", "", name).lower()  # NX-OS may add a serial number
    return name if re.fullmatch(r"[\d.]+", name) else name.partition(".")[0]


def _unique(pairs: list[tuple[_Name, _Meaning]]) -> dict[_Name, _Meaning]:
    """Only the names that mean one thing: all of a site's switches may be called `sonic`."""
    counts = Counter(name for name, _ in set(pairs))
    return {name: meaning for name, meaning in pairs if name and counts[name] == 1}


def _far_port(far: Seen, neighbour: Neighbour) -> str:
    aliases = {port.alias: name for name, port in far.audit.ports.items() if port.alias}
    for text in (neighbour.port_id, neighbour.description):
        name = aliases.get(text) or far.platform.port(text)
        if name and name in far.audit.ports:
            return name
    return ""


def find(switches: dict[str, Seen], unread: list[str], nodes: dict[str, Announcement]) -> Cabling:
    macs, named_ports = [], []
    for node, own in nodes.items():
        for name, rail in own["ports"].items():
            macs.append((_mac(rail["mac"]), (node, name)))
            named_ports += [
                ((_short(host), name), (node, name)) for host in (node, own["hostname"])
            ]
    systems = [(_short(name), name) for name in unread]
    for name, seen in switches.items():
        systems += [(_short(host), name) for host in (name, seen.audit.hostname, seen.host)]
    by_mac, by_name, by_system = _unique(macs), _unique(named_ports), _unique(systems)
    cabling, far_ends = Cabling(), {}
    for name, seen in switches.items():
        for each in seen.neighbours:
            system, here = _short(each.system), (name, each.port)
            named = by_name.get((system, each.port_id)) or by_name.get((system, each.description))
            # A chassis id is that of any one port, so it counts only from a NIC that speaks for itself.
            by_chassis = None if system else by_mac.get(_mac(each.chassis))
            if port := by_mac.get(_mac(each.port_id)) or named or by_chassis:
                cabling.nodes[port] = here
            elif (peer := by_system.get(system)) and peer != name:
                far_ends[here] = (peer, _far_port(switches[peer], each) if peer in switches else "")
    facing = {far: here for here, far in far_ends.items() if far[1]}
    linked, listed = {(here[0], far[0]) for here, far in far_ends.items()}, set()
    for here, far in far_ends.items():
        far = far if far[1] else facing.get(here, far)
        # A cable to another switch's management port is no part of the fabric.
        is_seen_back = bool(far[1]) or (far[0], here[0]) in linked
        if (is_seen_back or far[0] in unread) and (far, here) not in listed:
            listed.add((here, far))
            cabling.between.append((here, far))
    return cabling


def wrong_rails(
    cabling: Cabling, switches: dict[str, Seen], nodes: dict[str, Announcement]
) -> dict[End, str]:
    """A port among those of another rail, on a switch or VLAN where no other node has both."""
    groups: dict[tuple[str, str], list[tuple[End, int]]] = {}
    for (node, port), (switch, far) in cabling.nodes.items():
        segment = switches[switch].audit.ports[far].segment
        rail = nodes[node]["ports"][port]["rail"]
        groups.setdefault((switch, segment), []).append(((node, port), rail))
    found, totals = {}, Counter(rail for members in groups.values() for _, rail in members)
    for members in groups.values():
        usual, count = Counter(rail for _, rail in members).most_common(1)[0]
        on_usual = {node for (node, _), rail in members if rail == usual}
        for end, rail in members if 2 * count > len(members) else ():
            with_both = {node for (node, _), each in members if each == rail} & on_usual
            is_outnumbered = totals[rail] > 2 * sum(each == rail for _, each in members)
            if rail != usual and not with_both - {end[0]} and (not with_both or is_outnumbered):
                found[end] = (
                    f"it is on rail {rail}, but cabled to {'/'.join(cabling.nodes[end])}, among the ports of rail {usual}"
                )
    return found


def _planned(
    plan: Mapping[str, object], switches: dict[str, Seen]
) -> Iterator[tuple[End, End, object]]:
    """`plan` maps host/port to a switch, or to switch/port. Yields both ends, and the far one as written."""

    def end(text: object) -> End:
        host, _, port = str(text).strip().partition("/")
        return host, switches[host].platform.port(port) or port if host in switches else port

    for near, far in plan.items():
        if not end(near)[1] or not end(far)[0]:
            raise Refusal(
                f"fabric_cabling has {near!r}: {far!r}", "Write it as node1/eth1: leaf1/Ethernet1"
            )
        yield end(near), end(far), far


def _far_ends(cabling: Cabling) -> dict[End, End]:
    backwards = {far: here for here, far in cabling.between}
    return {**cabling.nodes, **dict(cabling.between), **backwards}


def unlike_the_plan(
    cabling: Cabling, plan: Mapping[str, object], switches: dict[str, Seen]
) -> dict[End, str]:
    actual = _far_ends(cabling)
    return {
        here: f"it is cabled to {'/'.join(actual[here])}, and fabric_cabling says {written}"
        for here, (switch, port), written in _planned(plan, switches)
        if here in actual
        and (actual[here][0] != switch or (port and actual[here][1] not in (port, "")))
    }


def unseen(
    cabling: Cabling,
    plan: Mapping[str, object],
    switches: dict[str, Seen],
    nodes: dict[str, Announcement],
) -> Iterator[tuple[str, str]]:
    """Planned cables that nothing confirms, each with a switch that should have shown it.

    A rail that no switch shows is left to the check of its link.
    """
    actual = _far_ends(cabling)
    for (host, port), (far, _), written in _planned(plan, switches):
        is_no_rail = host in nodes and port not in nodes[host]["ports"]
        witness = host if host in switches else far if is_no_rail else None
        if (host, port) not in actual and witness in switches:
            yield str(witness), f"{host}/{port}: {written}"
