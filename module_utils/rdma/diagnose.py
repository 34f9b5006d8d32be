"""From probes and cabling to the fewest findings that explain them. Pure.

A suspect is a part of the fabric, and stands for all the pairs that pass through it. One is cleared by
any such pair that is better than its fault would allow. Of the rest, those that explain the most are taken.
"""

from __future__ import annotations

import heapq
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Iterator, Sequence, Tuple

from ..core.saved import printable
from ..core.text import some_of
from ..model.evidence import Finding, Place
from . import symptoms
from .probes import Measurements, Way
from .symptoms import KINDS, Symptoms

# Pairs are grouped three ways: by sender, by receiver, and by the two switches and the rail.
Group = Tuple[Any, ...]
_MOST_PAIR_FINDINGS = 12
_SCOPES = ("pair", "port", "link", "node", "switch", "rail", "fabric")  # from the narrowest
_WHAT = {
    "missing": ("was not measured", "Run `make verify` again"),
    "impossible": (
        "has measurements that cannot be true",
        "Check the tool that made them, and measure again",
    ),
    "down": (
        "is down: no RDMA gets through",
        "Check the link, its VLAN, and any filter on UDP port 4791",
    ),
    "mtu": (
        "passes small messages but not full-size ones: an MTU is too small",
        "Give the NICs one MTU, and the switches at least that",
    ),
    "loss": (
        "loses packets",
        "Read the error and drop counters, and check the cable and its optics",
    ),
    "writes": (
        "passes datagrams, but RDMA writes fail",
        "Read the NIC's error counters, and check the IOMMU and any filter",
    ),
    "slow": (
        "is slow beside the other pairs",
        "Check the link's speed, its errors, and the NIC's PCIe link",
    ),
}


@dataclass(frozen=True)
class Suspect:
    scope: str
    where: tuple[str, ...]
    title: str
    groups: tuple[Group, ...]
    way: str = ""  # "sending" or "receiving", if only one


def _paths(measured: Measurements, cabling: dict[str, str]) -> list[Group]:
    shared: dict[Group, Group] = {}
    ways = zip(measured.sources, measured.targets, measured.rails)
    paths = (("path", cabling.get(one), cabling.get(other), rail) for one, other, rail in ways)
    return [shared.setdefault(path, path) for path in paths]


def _ends(scope: str, name: str, title: str, ports: list[str]) -> Iterator[Suspect]:
    sending, receiving = (tuple((end, port) for port in ports) for end in ("from", "to"))
    yield Suspect(scope, (name,), title, sending + receiving)
    yield Suspect(scope, (name,), title, sending, "sending")
    yield Suspect(scope, (name,), title, receiving, "receiving")


def _suspects(ports: set[str], paths: set[Group], cabling: dict[str, str]) -> Iterator[Suspect]:
    hosts, switches = defaultdict(list), defaultdict(list)
    for port in sorted(ports):
        hosts[port.partition("/")[0]].append(port)
        switches[cabling.get(port)].append(port)
        yield from _ends("port", port, f"the port {port}", [port])
    for host, own in hosts.items():
        yield from _ends("node", host, f"the node {host}", own) if own[1:] else ()
    for switch, own in switches.items():
        if switch and own[1:]:
            yield from _ends("switch", switch, f"the switch {switch}", own)
    parts: dict[tuple[str, tuple[str, ...], str], list[Group]] = defaultdict(list)
    for path in sorted(paths, key=str):
        _, near, far, rail = path
        parts["fabric", (), "the whole fabric"].append(path)
        if rail is None:
            parts["fabric", (), "the routing between the rails"].append(path)
        else:
            parts["rail", (f"rail{rail}",), f"rail {rail}"].append(path)
        if near and far and near != far:
            both = tuple(sorted((near, far)))
            parts["link", both, f"the path between {both[0]} and {both[1]}"].append(path)
            for switch in both:
                parts["link", (switch,), f"the uplink of {switch}"].append(path)
    yield from (Suspect(*part, tuple(groups)) for part, groups in parts.items())


class _Inquiry:
    """For one kind of fault."""

    def __init__(
        self, kind: str, measured: Measurements, found: Symptoms, paths: list[Group]
    ) -> None:
        self.kind, self.measured, self._paths = kind, measured, paths
        self._pairs = array("I", (pair for pair, symptom in enumerate(found) if symptom == kind))
        self._showing: dict[Group, array[int]] = defaultdict(lambda: array("I"))
        for pair in self._pairs:
            for group in self.groups(pair):
                self._showing[group].append(pair)
        too_large = min(map(measured.smallest_failed.__getitem__, self._pairs))
        clear = array("I", symptoms.ruling_out(kind, measured, found, too_large))
        self._clearing: Counter[Group] = Counter(map(paths.__getitem__, clear))
        for end, ports in (("from", measured.sources), ("to", measured.targets)):
            counts = Counter(map(ports.__getitem__, clear))
            self._clearing.update({(end, port): count for port, count in counts.items()})

    def groups(self, pair: int) -> tuple[Group, Group, Group]:
        source, target = self.measured.way(pair)
        return ("from", source), ("to", target), self._paths[pair]

    def count(self, suspect: Suspect) -> int:
        """No fewer than it explains; 0 if it is cleared."""
        showing = sum(len(self._showing.get(group, ())) for group in suspect.groups)
        clearing = sum(self._clearing.get(group, 0) for group in suspect.groups)
        # Loss is a matter of chance, and a rate near the limit falls on either side of it.
        is_fuzzy = suspect.scope == "port" and self.kind in ("loss", "slow")
        return showing if not clearing or (is_fuzzy and showing >= 3 * clearing) else 0

    def _explained(self, suspect: Suspect) -> array[int]:
        senders = {group[1] for group in suspect.groups if group[0] == "from"}
        found, sources = array("I"), self.measured.sources
        for group in suspect.groups:
            pairs = self._showing.get(group, ())
            if group[0] == "to":  # one with both ends in the suspect counts once
                found.extend(pair for pair in pairs if sources[pair] not in senders)
            else:
                found.extend(pairs)
        return found

    def explains(self, suspect: Suspect, pairs: Sequence[int]) -> bool:
        misses = map(set(suspect.groups).isdisjoint, map(self.groups, pairs))
        return self.count(suspect) >= len(pairs) and not any(misses)

    def cover(self, suspects: list[Suspect]) -> tuple[list[array[int]], array[int]]:
        """For each suspect that is chosen, the pairs that it alone explains; and those that none does."""
        times, left = bytearray(len(self.measured)), len(self._pairs)
        heap = [(-self.count(each), at) for at, each in enumerate(suspects)]
        heapq.heapify(heap)
        chosen = []
        while heap and left:
            _, at = heapq.heappop(heap)
            explained = self._explained(suspects[at])
            gain = bytes(map(times.__getitem__, explained)).count(0)
            if gain and heap and (-gain, at) > heap[0]:  # another may now do better
                heapq.heappush(heap, (-gain, at))
            elif gain:
                chosen.append(explained)
                left -= gain
                for pair in explained:
                    times[pair] += 1
        kept = []
        for explained in reversed(chosen):  # later ones may have made an early one needless
            if 1 in map(times.__getitem__, explained):
                kept.append(explained)
                continue
            for pair in explained:
                times[pair] -= 1
        alone = [array("I", (pair for pair in each if times[pair] == 1)) for each in reversed(kept)]
        return alone, array("I", (pair for pair in self._pairs if not times[pair]))


def _finding(kind: str, scope: str, where: list[str], cause: str, remedy: str = "") -> Finding:
    where, remedy = list(map(printable, where)), remedy or _WHAT[kind][1]
    return Finding(scope=scope, where=where, cause=printable(cause), remedy=remedy, fault=kind)


def _of_pair(kind: str, way: Way, one_way: bool) -> Finding:
    between = "one-way: the path from {} to {}" if one_way else "the path between {} and {}"
    cause = f"{between.format(*way)} {_WHAT[kind][0]}"
    return {**_finding(kind, "pair", list(way), cause), "one_way": one_way}


def _of_lone_pairs(kind: str, measured: Measurements, left: Sequence[int]) -> list[Finding]:
    is_left = bytearray(len(measured))
    for pair in left:
        is_left[pair] = True

    def lone() -> Iterator[tuple[Way, bool]]:
        """The two directions between two ports count once."""
        for source, target in map(measured.way, left):
            back = measured.find(target, source)
            one_way = back is None or source == target or not is_left[back]
            if one_way or source < target:
                yield (source, target), one_way

    first = heapq.nsmallest(_MOST_PAIR_FINDINGS + 1, lone())
    if len(first) <= _MOST_PAIR_FINDINGS:
        return [_of_pair(kind, *each) for each in first]
    count, named = sum(1 for _ in lone()), [" and ".join(sorted(way)) for way, _ in first[:3]]
    cause = f"each of {count} pairs with no port or switch in common {_WHAT[kind][0]}: {'; '.join(named)} and {count - 3} more"
    remedy = "Look for one bad path among the spines, which only some flows take"
    return [_finding(kind, "fabric", [], cause, remedy)]


def _of_suspects(kind: str, rivals: list[Suspect], ends: set[str]) -> Finding:
    places: dict[tuple[str, tuple[str, ...]], Suspect] = {}
    # Where only one way fails, that is the narrower claim.
    for each in sorted(rivals, key=lambda each: (_SCOPES.index(each.scope), not each.way)):
        places.setdefault((each.scope, each.where), each)
    listed = list(places.values())
    # A rail on one switch is that switch, and a fabric of one rail is that rail.
    narrower = {"fabric": ("rail", "switch", "link"), "rail": ("switch",)}
    scopes = {each.scope for each in listed}
    listed = [each for each in listed if scopes.isdisjoint(narrower.get(each.scope, ()))]
    # Between two switches, all paths are uplinks.
    if any(each.scope == "link" and not each.where[1:] for each in listed):
        listed = [each for each in listed if each.scope != "link" or not each.where[1:]]
    first = listed[0]
    if not listed[1:] and len(ends) > 2:
        cause = f"one-way: {first.title}, when {first.way}," if first.way else first.title
        found = _finding(kind, first.scope, list(first.where), f"{cause} {_WHAT[kind][0]}")
        return {**found, "one_way": bool(first.way)}
    if len(ends) == 2:
        listed.insert(0, Suspect("pair", tuple(sorted(ends)), "the path between the two", ()))
    candidates = [Place(scope=each.scope, where=[*map(printable, each.where)]) for each in listed]
    where = list(dict.fromkeys(name for each in candidates for name in each["where"]))
    titles = some_of([each.title for each in listed], 6, ", or ")
    cause = f"the evidence cannot choose: {titles} {_WHAT[kind][0]}"
    remedy = f"{_WHAT[kind][1]}. More nodes in the run would tell which"
    return {**_finding(kind, listed[0].scope, where, cause, remedy), "candidates": candidates}


def _findings_of(inquiry: _Inquiry, everyone: list[Suspect]) -> Iterator[Finding]:
    suspects = [each for each in everyone if inquiry.count(each)]
    by_group = defaultdict(list)
    for each in suspects:
        for group in each.groups:
            by_group[group].append(each)
    chosen, left = inquiry.cover(suspects)
    way = inquiry.measured.way
    for needed in chosen:
        groups = inquiry.groups(min(needed, key=way))
        near = {id(each): each for group in groups for each in by_group[group]}
        rivals = [each for each in near.values() if inquiry.explains(each, needed)]
        yield _of_suspects(inquiry.kind, rivals, {port for pair in needed for port in way(pair)})
    yield from _of_lone_pairs(inquiry.kind, inquiry.measured, left)


def findings(
    measured: Measurements, cabling: dict[str, str] | None = None, slow_below: float = 0.9
) -> list[Finding]:
    cabling = {str(port): str(switch) for port, switch in (cabling or {}).items() if switch}
    found = symptoms.of(measured, slow_below)
    ports, listed = {*measured.sources} | {*measured.targets}, []
    if measured.unreadable:
        more = measured.unreadable_count - len(measured.unreadable)
        lines = ", ".join(map(str, measured.unreadable)) + f" and {more} more" * bool(more)
        cause = f"some probes cannot be read, so a fault may be hidden: line {lines}"
        listed.append(_finding("impossible", "fabric", [], cause))
    if not measured:
        return listed or [_finding("missing", "fabric", [], "there is no measurement at all")]
    if absent := sorted(set(cabling) - ports):
        cause = f"{some_of(absent)}, in the cabling, was not measured"
        listed.append(_finding("missing", "port", absent, cause))
    if kinds := set(found) & set(KINDS):
        paths = _paths(measured, cabling)
        everyone = list(_suspects(ports, set(paths), cabling))
        for kind in sorted(kinds, key=KINDS.index):
            listed += _findings_of(_Inquiry(kind, measured, found, paths), everyone)
    return listed


def changes(earlier: list[Finding], now: list[Finding]) -> dict[str, list[Finding]]:
    def only_in(some: list[Finding], others: list[Finding]) -> list[Finding]:
        known = {(each["fault"], each["scope"], *each["where"]) for each in others}
        return [
            each for each in some if (each["fault"], each["scope"], *each["where"]) not in known
        ]

    return {"new": only_in(now, earlier), "mended": only_in(earlier, now)}
