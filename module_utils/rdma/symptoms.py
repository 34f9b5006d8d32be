"""What is wrong with each pair, before anyone asks why."""

from __future__ import annotations

from collections import Counter
from typing import Callable, Dict, Tuple

from .probes import Measurements, Pair

Way = Tuple[str, str]  # from one port to another
Symptoms = Dict[Way, str]
# From the worst. One hides those after it: a pair that is down may also be slow.
KINDS = ("missing", "impossible", "down", "mtu", "loss", "writes", "slow")
HEALTHY = "healthy"


def _usual_rates(pairs: dict[Way, Pair]) -> dict[int, float]:
    """Near the best, since one slow port in a small cluster slows most of its pairs."""
    rates: dict[int, list[float]] = {}
    for pair in pairs.values():
        for size, rate in (pair.gbps or {}).items():
            rates.setdefault(size, []).append(rate)
    return {size: sorted(each)[-1 - len(each) // 20] for size, each in rates.items()}


def _unmeasured(pairs: dict[Way, Pair]) -> dict[Way, Pair]:
    """The gaps on a rail where most ports went to all others; or, in a sample of both ways, the ways back."""
    sent = Counter((pair.rail, way[0]) for way, pair in pairs.items())
    ports: dict[int | str | None, set[str]] = {}
    for rail, port in {*sent, *((pair.rail, way[1]) for way, pair in pairs.items())}:
        ports.setdefault(rail, set()).add(port)
    gaps: dict[Way, Pair] = {}
    for rail, members in ports.items():
        short = [port for port in members if sent[rail, port] < len(members) - 1]
        if rail is not None and 2 * len(short) < len(members):
            gaps.update(
                {
                    (source, target): Pair(rail)
                    for source in short
                    for target in members
                    if source != target and (source, target) not in pairs
                }
            )
    lone = [(target, source) for source, target in pairs if (target, source) not in pairs]
    if 2 * len(lone) < len(pairs):
        gaps.update({way: Pair(pairs[way[::-1]].rail) for way in lone})
    return gaps


def _symptom(pair: Pair, usual: dict[int, float], slow_below: float) -> str:
    if pair.is_impossible:
        return "impossible"
    if pair.smallest_failed:
        return (
            "down"
            if not pair.largest_passed
            else "mtu"
            if pair.largest_passed < pair.smallest_failed
            else "loss"
        )
    if pair.writes is False:
        return "writes"
    is_slow = pair.gbps and any(rate < slow_below * usual[size] for size, rate in pair.gbps.items())
    return "slow" if is_slow else HEALTHY


def of(measurements: Measurements, slow_below: float) -> tuple[dict[Way, Pair], Symptoms]:
    """All pairs, the unmeasured ones too, and in the same order each one's symptom."""
    usual, gaps = _usual_rates(measurements.pairs), _unmeasured(measurements.pairs)
    symptoms = {way: _symptom(pair, usual, slow_below) for way, pair in measurements.pairs.items()}
    return {**measurements.pairs, **gaps}, {**symptoms, **dict.fromkeys(gaps, "missing")}


def ruling_out(kind: str, pairs: dict[Way, Pair], found: Symptoms, too_large: int) -> list[Way]:
    """The pairs which show that nothing on their way has a fault of this kind."""
    better = {HEALTHY, *KINDS[KINDS.index(kind) + 1 :]}
    # A pair says nothing of what was not tried on it.
    tried: dict[str, Callable[[Pair], object]] = {
        "mtu": lambda pair: pair.largest_passed >= too_large,
        "writes": lambda pair: pair.writes,
        "slow": lambda pair: pair.gbps,
    }
    shows = tried.get(kind, bool)
    return [
        way
        for (way, symptom), pair in zip(found.items(), pairs.values())
        if symptom in better and shows(pair)
    ]
