"""From probes and cabling to the fewest findings that explain them. Pure.

A suspect is a part of the fabric, and stands for all the pairs that pass through it. One is cleared by
any such pair that is better than its fault would allow. Of the rest, those that explain the most are taken.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Iterator, Tuple

from ..plan.model import some_of
from . import symptoms
from .probes import Measurements, Pair
from .symptoms import KINDS, Symptoms, Way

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


def _paths(pairs: dict[Way, Pair], cabling: dict[str, str]) -> dict[Way, Group]:
    shared: dict[Group, Group] = {}
    paths = (
        ("path", cabling.get(source), cabling.get(target), pair.rail)
        for (source, target), pair in pairs.items()
    )
    return {way: shared.setdefault(path, path) for way, path in zip(pairs, paths)}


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
        yield from (
            _ends("switch", switch, f"the switch {switch}", own) if switch and own[1:] else ()
        )
    parts: dict[tuple[str, tuple[str, ...], str], list[Group]] = defaultdict(list)
    for path in sorted(paths, key=str):
        _, near, far, rail = path
        parts["fabric", (), "the whole fabric"].append(path)
        parts[
            ("fabric", (), "the routing between the rails")
            if rail is None
            else ("rail", (f"rail{rail}",), f"rail {rail}")
        ].append(path)
        if near and far and near != far:
            both = tuple(sorted((near, far)))
            parts["link", both, f"the path between {both[0]} and {both[1]}"].append(path)
            for switch in both:
                parts["link", (switch,), f"the uplink of {switch}"].append(path)
    yield from (Suspect(*part, tuple(groups)) for part, groups in parts.items())


class _Inquiry:
    """For one kind of fault."""

    def __init__(
        self, kind: str, pairs: dict[Way, Pair], found: Symptoms, paths: dict[Way, Group]
    ) -> None:
        self.kind, self.ways = kind, [way for way, symptom in found.items() if symptom == kind]
        self._showing: dict[Group, list[Way]] = defaultdict(list)
        for way in self.ways:
            for group in (("from", way[0]), ("to", way[1]), paths[way]):
                self._showing[group].append(way)
        too_large = min(pairs[way].smallest_failed for way in self.ways)
        clear = symptoms.ruling_out(kind, pairs, found, too_large)
        self._clearing: Counter[Group] = Counter(map(paths.__getitem__, clear))
        for at, end in enumerate(("from", "to")):
            self._clearing.update(
                {(end, port): count for port, count in Counter(way[at] for way in clear).items()}
            )

    def count(self, suspect: Suspect) -> int:
        """No fewer than it explains; 0 if it is cleared."""
        showing = sum(len(self._showing.get(group, ())) for group in suspect.groups)
        clearing = sum(self._clearing.get(group, 0) for group in suspect.groups)
        # Loss is a matter of chance, and a rate near the limit falls on either side of it.
        is_fuzzy = (
            suspect.scope == "port" and self.kind in ("loss", "slow") and showing >= 3 * clearing
        )
        return showing if is_fuzzy or not clearing else 0

    def explained(self, suspect: Suspect) -> set[Way]:
        return {way for group in suspect.groups for way in self._showing.get(group, ())}

    def cover(self, suspects: list[Suspect]) -> tuple[list[tuple[Suspect, set[Way]]], set[Way]]:
        """The chosen, each with what it alone explains; and what none does."""
        left = set(self.ways)
        heap = [(-self.count(each), at) for at, each in enumerate(suspects)]
        heapq.heapify(heap)
        chosen = []
        while heap and left:
            _, at = heapq.heappop(heap)
            explained = self.explained(suspects[at])
            gain = len(explained & left)
            if gain and heap and (-gain, at) > heap[0]:  # another may now do better
                heapq.heappush(heap, (-gain, at))
            elif gain:
                chosen.append((suspects[at], explained))
                left -= explained
        times = (
            Counter(way for _, explained in chosen for way in explained)
            if chosen[1:]
            else Counter()
        )
        for each in reversed(list(chosen)):  # later ones may have made an early one needless
            if times and all(times[way] > 1 for way in each[1]):
                times.subtract(each[1])
                chosen.remove(each)
        return [
            (suspect, {way for way in explained if times[way] <= 1})
            for suspect, explained in chosen
        ], left


def _finding(
    kind: str, scope: str, where: list[str], cause: str, remedy: str | None = None, **more: Any
) -> dict[str, Any]:
    return {
        "scope": scope,
        "where": where,
        "cause": cause,
        "remedy": remedy or _WHAT[kind][1],
        "fault": kind,
        **more,
    }


def _of_pair(kind: str, ways: list[Way]) -> dict[str, Any]:
    source, target = ways[0]
    between = (
        f"the path between {source} and {target}"
        if ways[1:]
        else f"one-way: the path from {source} to {target}"
    )
    return _finding(
        kind, "pair", [source, target], f"{between} {_WHAT[kind][0]}", one_way=not ways[1:]
    )


def _of_suspects(kind: str, rivals: list[Suspect], needed: set[Way]) -> dict[str, Any]:
    places: dict[tuple[str, tuple[str, ...]], Suspect] = {}
    # Where only one way fails, that is the narrower claim.
    for each in sorted(rivals, key=lambda each: (_SCOPES.index(each.scope), not each.way)):
        places.setdefault((each.scope, each.where), each)
    listed = list(places.values())
    # A rail on one switch is that switch, and a fabric of one rail is that rail.
    narrower = {"fabric": ("rail", "switch", "link"), "rail": ("switch",)}
    listed = [
        each
        for each in listed
        if not any(other.scope in narrower.get(each.scope, ()) for other in listed)
    ]
    if any(
        each.scope == "link" and not each.where[1:] for each in listed
    ):  # between two switches, all paths are uplinks
        listed = [each for each in listed if each.scope != "link" or not each.where[1:]]
    first, ends = listed[0], {port for way in needed for port in way}
    if not listed[1:] and len(ends) > 2:
        cause = f"one-way: {first.title}, when {first.way}," if first.way else first.title
        return _finding(
            kind,
            first.scope,
            list(first.where),
            f"{cause} {_WHAT[kind][0]}",
            one_way=bool(first.way),
        )
    candidates = [{"scope": each.scope, "where": list(each.where)} for each in listed]
    titles = [each.title for each in listed]
    if len(ends) == 2:
        candidates, titles = (
            [{"scope": "pair", "where": sorted(ends)}, *candidates],
            ["the path between the two", *titles],
        )
    where = list(dict.fromkeys(name for each in candidates for name in each["where"]))
    cause = f"the evidence cannot choose: {some_of(titles, 6, ', or ')} {_WHAT[kind][0]}"
    return _finding(
        kind,
        str(candidates[0]["scope"]),
        where,
        cause,
        f"{_WHAT[kind][1]}. More nodes in the run would tell which",
        candidates=candidates,
    )


def _findings_of(
    inquiry: _Inquiry, everyone: list[Suspect], paths: dict[Way, Group]
) -> Iterator[dict[str, Any]]:
    suspects = [each for each in everyone if inquiry.count(each)]
    by_group = defaultdict(list)
    for each in suspects:
        for group in each.groups:
            by_group[group].append(each)
    chosen, left = inquiry.cover(suspects)
    for _, needed in chosen:
        way = min(needed)
        near = dict.fromkeys(
            each
            for group in (("from", way[0]), ("to", way[1]), paths[way])
            for each in by_group[group]
        )
        yield _of_suspects(
            inquiry.kind,
            [
                each
                for each in near
                if inquiry.count(each) >= len(needed) and needed <= inquiry.explained(each)
            ],
            needed,
        )
    lone = defaultdict(list)
    for way in sorted(left):
        lone[min(way, way[::-1])].append(way)
    if len(lone) <= _MOST_PAIR_FINDINGS:
        yield from (_of_pair(inquiry.kind, ways) for ways in lone.values())
        return
    listed = some_of([" and ".join(each) for each in lone], 3, "; ")
    cause = f"each of {len(lone)} pairs with no port or switch in common {_WHAT[inquiry.kind][0]}: {listed}"
    yield _finding(
        inquiry.kind,
        "fabric",
        [],
        cause,
        "Look for one bad path among the spines, which only some flows take",
    )


def findings(
    measurements: Measurements, cabling: dict[str, str] | None = None, slow_below: float = 0.9
) -> list[dict[str, Any]]:
    cabling = {str(port): str(switch) for port, switch in (cabling or {}).items() if switch}
    pairs, found = symptoms.of(measurements, slow_below)
    ports, listed = {port for way in pairs for port in way}, []
    if lines := [str(each) for each in measurements.unreadable]:
        listed.append(
            _finding(
                "impossible",
                "fabric",
                [],
                f"some probes cannot be read, so a fault may be hidden: line {some_of(lines)}",
            )
        )
    if not pairs:
        return listed or [_finding("missing", "fabric", [], "there is no measurement at all")]
    if absent := sorted(set(cabling) - ports):
        listed.append(
            _finding(
                "missing", "port", absent, f"{some_of(absent)}, in the cabling, was not measured"
            )
        )
    if kinds := set(found.values()) & set(KINDS):
        paths = _paths(pairs, cabling)
        everyone = list(_suspects(ports, set(paths.values()), cabling))
        for kind in sorted(kinds, key=KINDS.index):
            listed += _findings_of(_Inquiry(kind, pairs, found, paths), everyone, paths)
    return listed


def changes(
    earlier: list[dict[str, Any]], now: list[dict[str, Any]]
) -> dict[str, list[dict[str, Any]]]:
    def only_in(some: list[dict[str, Any]], others: list[dict[str, Any]]) -> list[dict[str, Any]]:
        known = [(each["fault"], each["scope"], each["where"]) for each in others]
        return [each for each in some if (each["fault"], each["scope"], each["where"]) not in known]

    return {"new": only_in(now, earlier), "mended": only_in(earlier, now)}
