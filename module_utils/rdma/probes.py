"""probes.jsonl: one measurement in one direction on each line, and what they add up to for each pair."""

from __future__ import annotations

import itertools
import json
from array import array
from pathlib import Path
from typing import Any, Iterable, Iterator, Tuple, Union

from ..core.files import replacing
from ..core.refusal import Refusal
from ..core.saved import printable, read_json
from ..model.evidence import Probe

SCHEMA = 1
FABRIC = "fabric.json"  # beside the probes: the cabling and the limit that they were judged with
# The largest inventory, 4,096 nodes on 32 rails, has 131,072 ports and gives 14 million probes.
MOST_PROBES, MOST_PORTS, MOST_RAILS, MOST_SIZES = 20_000_000, 262_144, 1024, 1024
LONGEST_LINE, LONGEST_NAME = 65_536, 512
_LARGEST_FILE = 8 << 30
_SPLIT = "Split the probes by rail, and diagnose each part"
_FASTEST_GBPS = 1600  # twice the fastest port there is
_LINES_NAMED = 5
# What is known of a pair, beside the sizes that passed and failed.
UNMEASURED, IMPOSSIBLE, WROTE, WRITE_FAILED, HAS_RATE = 1, 2, 4, 8, 16

Way = Tuple[str, str]  # from one port to another
Rail = Union[int, str, None]


def _past(most: int, what: str) -> Refusal:
    return Refusal(f"The probes have more than {most:,} {what}, which is the limit", _SPLIT)


class Measurements:
    """A pair is one direction between two ports, and is known by its place in these columns.

    An object for each would take five times the memory, and there may be millions.
    """

    def __init__(self) -> None:
        self.sources: list[str] = []
        self.targets: list[str] = []
        self.rails: list[Rail] = []
        self.flags = bytearray()
        self.largest_passed, self.smallest_failed = array("d"), array("d")  # in bytes; 0 for none
        # For each size of message, the pairs that were measured and their rates.
        self.rates: dict[float, tuple[array[int], array[float]]] = {}
        self.ports: dict[str, str] = {}  # each name to the one copy that all its pairs share
        self.unreadable: list[int] = []  # the first few, as line numbers
        self.unreadable_count = 0
        self._rails: dict[Rail, Rail] = {}
        self._places: dict[str, dict[str, int]] = {}

    def __len__(self) -> int:
        return len(self.flags)

    def way(self, pair: int) -> Way:
        return self.sources[pair], self.targets[pair]

    def find(self, source: str, target: str) -> int | None:
        return self._places[source].get(target)

    def _port(self, name: str) -> str:
        if "/" not in name or len(name) > LONGEST_NAME:
            raise ValueError
        if len(self.ports) == MOST_PORTS:
            raise _past(MOST_PORTS, "ports")
        self._places[name] = {}
        return self.ports.setdefault(name, name)

    def new_pair(self, source: str, target: str, rail: Rail, flags: int = 0) -> int:
        pair = self._places[source][target] = len(self.flags)
        self.sources.append(source)
        self.targets.append(target)
        self.rails.append(self._rails.setdefault(rail, rail))
        if len(self._rails) > MOST_RAILS:
            raise _past(MOST_RAILS, "rails")
        self.flags.append(flags)
        self.largest_passed.append(0)
        self.smallest_failed.append(0)
        return pair

    def _pair(self, source: object, target: object, rail: object) -> int:
        if isinstance(rail, float) and rail.is_integer():  # as a column with nulls is exported
            rail = int(rail)
        if not isinstance(source, str) or not isinstance(target, str):
            raise TypeError
        if not isinstance(rail, (int, str, type(None))):
            raise TypeError
        source = self.ports.get(source) or self._port(source)
        target = self.ports.get(target) or self._port(target)
        pair = self._places[source].get(target)
        return self.new_pair(source, target, rail) if pair is None else pair

    def _add_rate(self, pair: int, size: float, rate: float) -> None:
        if size not in self.rates:
            if len(self.rates) == MOST_SIZES:
                raise _past(MOST_SIZES, "sizes of message")
            self.rates[size] = array("I"), array("d")
        pairs, rates = self.rates[size]
        pairs.append(pair)
        rates.append(rate)
        self.flags[pair] |= HAS_RATE

    def add(self, probe: Any) -> None:
        """Raises ValueError, KeyError, TypeError or OverflowError for one that says nothing."""
        source, target, size, passed = probe["from"], probe["to"], probe["bytes"], probe["ok"]
        rate, kind = probe.get("gbps"), probe.get("kind")
        most = min(_FASTEST_GBPS, 1.01 * (probe.get("line_gbps") or _FASTEST_GBPS))
        pair = self._pair(source, target, probe.get("rail"))
        is_rate = (
            rate is None or passed is False or (type(rate) in (int, float) and 0 < rate <= most)
        )
        if (
            type(passed) is not bool
            or type(size) not in (int, float)
            or not 0 < size < 2**53
            or not is_rate
            or source == target
        ):
            self.flags[pair] |= IMPOSSIBLE
        elif kind == "write":
            self.flags[pair] |= WROTE if passed else WRITE_FAILED
        elif not passed:
            self.smallest_failed[pair] = min(self.smallest_failed[pair] or size, size)
        elif kind != "rate":  # a long message goes in packets that both ends agree on
            self.largest_passed[pair] = max(self.largest_passed[pair], size)
        if passed is True and rate is not None and not self.flags[pair] & IMPOSSIBLE:
            self._add_rate(pair, size, rate)

    def noting(self, probes: Iterable[Probe]) -> Iterator[Probe]:
        """Adds each as it passes by."""
        for each in probes:
            self.add(each)
            yield each


def of(probes: Iterable[Probe]) -> Measurements:
    found = Measurements()
    for each in probes:
        found.add(each)
    return found


def read(lines: Iterable[str]) -> Measurements:
    found, decode = Measurements(), json.JSONDecoder().decode
    for number, line in enumerate(lines, 1):
        try:
            probe = decode(line) if line.strip() else {"schema": SCHEMA}
            if "from" in probe or "schema" not in probe:
                found.add(probe)
            elif float(probe["schema"]) != SCHEMA:
                cause = f"The probes are in format {probe['schema']!r}, of a later Shorttail"
                raise Refusal(cause, "Use that version")
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
            found.unreadable_count += 1
            found.unreadable += [number] * (len(found.unreadable) < _LINES_NAMED)
    return found


def _check_size(path: Path) -> None:
    """Counting the lines takes a hundredth of the time that reading them does."""
    if path.stat().st_size > _LARGEST_FILE:
        raise _past(_LARGEST_FILE >> 30, "GiB")
    with path.open("rb") as stream:
        counts = (block.count(b"\n") for block in iter(lambda: stream.read(1 << 20), b""))
        if any(total > MOST_PROBES + 1 for total in itertools.accumulate(counts)):
            raise _past(MOST_PROBES, "lines")


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE + 1), ""), 1):
            if len(line) > LONGEST_LINE:
                cause = f"Line {number} is longer than {LONGEST_LINE:,} characters"
                raise Refusal(cause, "Put one probe on each line")
            yield line


def read_file(path: Path) -> Measurements:
    if not path.is_file():
        raise Refusal(f"There is no file {path}", "Give the probes.jsonl that `make verify` saved")
    try:
        _check_size(path)
        return read(_lines(path))
    except Refusal as refusal:
        raise Refusal(printable(f"{path}: {refusal.cause}"), refusal.remedy) from None


def fabric_beside(path: Path) -> tuple[dict[str, str], int]:
    """The cabling, and the percentage under which a pair is slow."""
    saved, remedy = path.with_name(FABRIC), "Mend it, or remove it"
    if path.name != "probes.jsonl" or not saved.is_file():
        return {}, 90
    found = read_json(saved, remedy)
    try:
        return dict(found["cabling"]), int(found["slow_below"])
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise Refusal(f"{saved} cannot be read ({error})", remedy) from None


def write(path: Path, probes: Iterable[Probe]) -> None:
    encode = json.JSONEncoder().encode
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as lines:
        lines.write(f"{encode({'schema': SCHEMA})}\n")
        lines.writelines(f"{encode(each)}\n" for each in probes)
