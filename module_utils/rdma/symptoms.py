"""What is wrong with each pair, before anyone asks why."""

from __future__ import annotations

from collections import Counter
from typing import Dict, Tuple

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
    sent: dict[int | str | None, Counter[str]] = {}
    ports: dict[int | str | None, set[str]] = {}
    for (source, target), pair in pairs.items():
        sent.setdefault(pair.rail, Counter())[source] += 1
        ports.setdefault(pair.rail, set()).update((source, target))
    gaps: dict[Way, Pair] = {}
    for rail, members in ports.items():
        short = [port for port in members if sent[rail][port] < len(members) - 1]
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
    """All pairs, the unmeasured ones too, and each one's symptom."""
    usual, gaps = _usual_rates(measurements.pairs), _unmeasured(measurements.pairs)
    symptoms = {way: _symptom(pair, usual, slow_below) for way, pair in measurements.pairs.items()}
    return {**measurements.pairs, **gaps}, {**symptoms, **dict.fromkeys(gaps, "missing")}


def rules_out(kind: str, symptom: str, pair: Pair, too_large: int) -> bool:
    """Whether this pair shows that nothing on its way has a fault of this kind."""
    if symptom != HEALTHY and KINDS.index(symptom) <= KINDS.index(kind):
        return False
    shows = {
        "mtu": pair.largest_passed >= too_large,
        "writes": bool(pair.writes),
        "slow": bool(pair.gbps),
    }
    return shows.get(kind, True)
