"""probes.jsonl: one measurement in one direction on each line, and what they add up to for each pair."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterable

from ..files import replacing
from ..refusal import Refusal

SCHEMA = 1
FABRIC = "fabric.json"  # beside the probes: the cabling and the limit that they were judged with
_FASTEST_GBPS = 1600  # twice the fastest port there is


class Pair:
    """One direction between two ports."""

    __slots__ = ("gbps", "is_impossible", "largest_passed", "rail", "smallest_failed", "writes")

    def __init__(self, rail: int | str | None) -> None:
        self.rail, self.is_impossible = rail, False
        self.largest_passed = self.smallest_failed = 0  # in bytes; 0 for none
        self.writes: bool | None = None
        self.gbps: dict[int, float] | None = None  # the lowest, for each size of message


@dataclass
class Measurements:
    pairs: dict[tuple[str, str], Pair] = field(default_factory=dict)
    unreadable: list[int] = field(default_factory=list)  # line numbers

    def add(self, probe: Any) -> None:
        """Raises ValueError, KeyError or TypeError for one that says nothing."""
        source, target, size, passed = probe["from"], probe["to"], probe["bytes"], probe["ok"]
        rail, rate = probe.get("rail"), probe.get("gbps")
        if (
            not isinstance(source, str)
            or not isinstance(target, str)
            or "/" not in source
            or "/" not in target
        ):
            raise ValueError
        if isinstance(rail, float) and rail.is_integer():  # as a column with nulls is exported
            rail = int(rail)
        if not isinstance(rail, (int, str, type(None))):
            raise TypeError
        # Half a million pairs then share two thousand names, whose hashes are known.
        way = sys.intern(source), sys.intern(target)
        pair = self.pairs.get(way) or self.pairs.setdefault(way, Pair(rail))
        most = min(_FASTEST_GBPS, 1.01 * (probe.get("line_gbps") or _FASTEST_GBPS))
        is_rate = (
            rate is None or passed is False or (type(rate) in (int, float) and 0 < rate <= most)
        )
        if (
            type(passed) is not bool
            or type(size) not in (int, float)
            or not size > 0
            or not is_rate
            or source == target
        ):
            pair.is_impossible = True
        elif probe.get("kind") == "write":
            pair.writes = passed and pair.writes is not False
        elif not passed:
            pair.smallest_failed = min(pair.smallest_failed or size, size)
        elif probe.get("kind") != "rate":  # a long message goes in packets that both ends agree on
            pair.largest_passed = max(pair.largest_passed, size)
        if passed is True and rate is not None and not pair.is_impossible:
            pair.gbps = pair.gbps or {}
            pair.gbps[size] = min(rate, pair.gbps.get(size, rate))


def of(probes: Iterable[dict[str, Any]]) -> Measurements:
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
                raise Refusal(
                    f"The probes are in format {probe['schema']!r}, of a later Shorttail",
                    "Use that version",
                )
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            found.unreadable.append(number)
    return found


def fabric_beside(path: Path) -> dict[str, Any]:
    saved = path.with_name(FABRIC)
    if path.name != "probes.jsonl" or not saved.is_file():
        return {}
    try:
        found = json.loads(saved.read_text(encoding="utf-8-sig"))
        return {"cabling": dict(found["cabling"]), "slow_below": int(found["slow_below"])}
    except (ValueError, KeyError, TypeError) as error:
        raise Refusal(f"{saved} cannot be read ({error})", "Mend it, or remove it") from None


def write(path: Path, probes: Iterable[dict[str, Any]]) -> None:
    encode = json.JSONEncoder().encode
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as lines:
        lines.writelines(f"{encode(each)}\n" for each in ({"schema": SCHEMA}, *probes))
