"""What the report's page shows: a map of each rail, and the rows of its tables."""

from __future__ import annotations

import io
import itertools
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Iterable, Iterator, Mapping, Sequence

from ..core.text import some_of
from ..model.evidence import Check, Report
from ..rdma import symptoms
from ..rdma.probes import Measurements, Rail
from ..rdma.symptoms import HEALTHY, Symptoms
from ..switches.names import in_order
from .findings import place

_Pairs = Mapping[str, Sequence[int]]  # for each port of a rail, the pairs in which it sends
_Row = tuple[str, Sequence[object]]  # a status, and the cells
_MOST_IN_A_TABLE = 16
_KINDS = (HEALTHY, "slow", "loss", "writes", "mtu", "down", "missing", "impossible")
_MARKS = dict(zip(_KINDS, "✓SLWM✕?!"))
_NOTABLE = ("fail", "untested", "warn")
_END = ("trust", "roce priority", "pfc", "ecn", "mtu", "speed")


@dataclass
class Map:
    """Of one rail: a table of `cells` if it is small, or else a picture."""

    title: str
    has_faults: bool
    ports: list[str]
    cells: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    paths: dict[str, str] = field(default_factory=dict)
    labels: dict[int, bool] = field(default_factory=dict)  # rows, and whether each is mostly bad

    def tabulate(
        self, pairs: _Pairs, targets: list[str], found: Symptoms, rates: dict[int, float]
    ) -> None:
        for source in self.ports:
            own = {}
            for pair in pairs.get(source, ()):
                rate = f" {rates[pair]:.3g}" if pair in rates else ""
                own[targets[pair]] = found[pair], _MARKS[found[pair]] + rate
            self.cells[source] = [own.get(target, ("", "")) for target in self.ports]

    def draw(self, pairs: _Pairs, targets: list[str], found: Symptoms) -> None:
        """Runs of like cells are one stroke. The rows that are mostly bad are named, and some others for scale."""
        strokes: dict[str, io.StringIO] = defaultdict(io.StringIO)
        places, bad = {port: at for at, port in enumerate(self.ports)}, []
        for row, source in enumerate(self.ports):
            cells = sorted((places[targets[pair]], found[pair]) for pair in pairs.get(source, ()))
            bad.append(sum(kind != HEALTHY for _, kind in cells))
            runs = itertools.groupby(
                enumerate(cells), lambda each: (each[1][0] - each[0], each[1][1])
            )
            for (_, kind), run in runs:
                columns = [column for _, (column, _) in run]
                strokes[kind].write(f"M{columns[0]} {row}h{len(columns)}v1h-{len(columns)}z")
        self.paths = {kind: each.getvalue() for kind, each in strokes.items()}
        usual = sorted(bad)[len(bad) // 2]
        worst = {row for row, count in enumerate(bad) if count > 4 + 2 * usual}
        for row in (*sorted(worst), *range(0, len(self.ports), 32)):
            if not any(near in self.labels for near in range(row - 2, row + 3)):
                self.labels[row] = row in worst


def _lowest_rates(measured: Measurements, rails: set[Rail]) -> dict[int, float]:
    lowest: dict[int, float] = {}
    for pairs, rates in measured.rates.values() if rails else ():
        for pair, rate in zip(pairs, rates):
            if measured.rails[pair] in rails:
                lowest[pair] = min(rate, lowest.get(pair, rate))
    return lowest


def _maps(measured: Measurements, found: Symptoms) -> Iterator[Map]:
    by_rail: dict[Rail, dict[str, array[int]]] = defaultdict(dict)
    members: dict[Rail, set[str]] = defaultdict(set)
    for pair, (rail, source) in enumerate(zip(measured.rails, measured.sources)):
        if source not in by_rail[rail]:
            by_rail[rail][source] = array("I")
        by_rail[rail][source].append(pair)
    for rail, pairs in by_rail.items():
        members[rail].update(pairs, (measured.targets[at] for own in pairs.values() for at in own))
    small = {rail for rail, ports in members.items() if len(ports) <= _MOST_IN_A_TABLE}
    rates = _lowest_rates(measured, small)
    for rail, pairs in by_rail.items():
        total = sum(map(len, pairs.values()))
        bad = sum(found[pair] != HEALTHY for own in pairs.values() for pair in own)
        name = "Across rails" if rail is None else f"Rail {rail}"
        state = f"{bad} of {total} pairs are not" if bad else f"all {total} pairs are"
        made = Map(f"{name}: {state} healthy", bad > 0, in_order(members[rail]))
        if rail in small:
            made.tabulate(pairs, measured.targets, found, rates)
        else:
            made.draw(pairs, measured.targets, found)
        yield made


def _topology(checks: list[Check], links: list[Check]) -> Iterator[_Row]:
    own = (each for each in checks if each["id"] == "qos.switch")
    switches = {each["host"]: each["status"] for each in own if each["host"]}
    neighbours: dict[str, set[str]] = defaultdict(set)
    for each in links:
        ends = str(each["host"]), each["figures"]["peer"].partition("/")[0]
        for near, far in itertools.permutations(ends):
            neighbours[near].add(far)
    for name, status in switches.items():
        kinds = neighbours[name] & switches.keys(), neighbours[name] - switches.keys()
        yield status, (name, status, *(", ".join(in_order(each)) for each in kinds))


def _setting(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value)) or "off"
    if isinstance(value, bool):
        return "on" if value else "off"
    return "-" if value in (None, "") else str(value)


def _link(check: Check) -> _Row:
    ends = check["figures"]["ends"]
    both = (" | ".join(_setting(end.get(name)) for end in ends) for name in _END)
    return check["status"], (check["status"], place(check), check["figures"]["peer"], *both)


def _grouped(checks: Iterable[Check]) -> list[_Row]:
    """Those that say the same share a row."""
    places: dict[tuple[str, str, str, str | None], list[str]] = defaultdict(list)
    for each in checks:
        places[each["status"], each["id"], each["found"], each["remedy"]].append(place(each))
    return [
        (status, (status, name, some_of(where, 12), found, remedy))
        for (status, name, found, remedy), where in places.items()
    ]


def shown(report: Report, measured: Measurements, slow_below: float) -> dict[str, object]:
    checks, found = report["checks"], symptoms.of(measured, slow_below)
    links = [each for each in checks if each["id"] == "qos.link" and "peer" in each["figures"]]
    settled = [each for each in checks if each["status"] not in _NOTABLE]
    notable = (each for worst in _NOTABLE for each in checks if each["status"] == worst)
    seen = set(found)
    return {
        "report": report,
        "key": [(kind, mark) for kind, mark in _MARKS.items() if kind in seen],
        "rails": list(_maps(measured, found)),
        "topology": list(_topology(checks, links)),
        "link_headings": ("status", "this end", "other end", *_END),
        "bad_links": [_link(each) for each in links if each["status"] != "pass"],
        "good_links": [_link(each) for each in links if each["status"] == "pass"],
        "notable": _grouped(notable),
        "settled": _grouped(settled),
        "settled_count": len(settled),
    }
