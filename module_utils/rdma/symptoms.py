"""What is wrong with each pair, before anyone asks why."""

from __future__ import annotations

import heapq
from array import array
from collections import Counter
from typing import Callable, Iterator, List

from . import probes
from .probes import Measurements, Rail

Symptoms = List[str]  # one for each pair
# From the worst. One hides those after it: a pair that is down may also be slow.
KINDS = ("missing", "impossible", "down", "mtu", "loss", "writes", "slow")
HEALTHY = "healthy"


def _slow(measured: Measurements, slow_below: float) -> bytearray:
    """For each pair, whether it is slow with any size of message."""
    slow, lowest = bytearray(len(measured)), array("d", [0]) * len(measured)
    for pairs, rates in measured.rates.values():
        distinct = array("I")
        for pair, rate in zip(pairs, rates):
            if not lowest[pair]:
                distinct.append(pair)
            lowest[pair] = min(rate, lowest[pair] or rate)
        # Near the best, since one slow port in a small cluster slows most of its pairs.
        usual = heapq.nlargest(1 + len(distinct) // 20, map(lowest.__getitem__, distinct))[-1]
        for pair in distinct:
            slow[pair] |= lowest[pair] < slow_below * usual
            lowest[pair] = 0
    return slow


def _add_unmeasured(measured: Measurements) -> None:
    """The gaps on a rail where most ports went to all others; or, in a sample of both ways, the ways back."""
    sent = Counter(zip(measured.rails, measured.sources))
    ports: dict[Rail, set[str]] = {}
    for rail, port in {*sent, *set(zip(measured.rails, measured.targets))}:
        ports.setdefault(rail, set()).add(port)
    back = map(measured.find, measured.targets, measured.sources)
    lone = array("I", (pair for pair, found in enumerate(back) if found is None))
    for pair in lone if 2 * len(lone) < len(measured) else ():
        source, target = measured.way(pair)
        measured.new_pair(target, source, measured.rails[pair], probes.UNMEASURED)
    for rail, members in ports.items():
        short = [port for port in members if sent[rail, port] < len(members) - 1]
        for source in short if rail is not None and 2 * len(short) < len(members) else ():
            for target in members:
                if source != target and measured.find(source, target) is None:
                    measured.new_pair(source, target, rail, probes.UNMEASURED)


def _symptom(flags: int, passed: float, failed: float, is_slow: int) -> str:
    if flags & probes.UNMEASURED:
        return "missing"
    if flags & probes.IMPOSSIBLE:
        return "impossible"
    if failed:
        return "down" if not passed else "mtu" if passed < failed else "loss"
    if flags & probes.WRITE_FAILED:
        return "writes"
    return "slow" if is_slow else HEALTHY


def of(measured: Measurements, slow_below: float) -> Symptoms:
    """The pairs that should have been measured, and were not, are first added to `measured`."""
    _add_unmeasured(measured)
    slow = _slow(measured, slow_below)
    sizes = measured.largest_passed, measured.smallest_failed
    return list(map(_symptom, measured.flags, *sizes, slow))


def ruling_out(
    kind: str, measured: Measurements, found: Symptoms, too_large: float
) -> Iterator[int]:
    """The pairs which show that nothing on their way has a fault of this kind."""
    better = {HEALTHY, *KINDS[KINDS.index(kind) + 1 :]}
    # A pair says nothing of what was not tried on it.
    tried: dict[str, Callable[[int], object]] = {
        "mtu": lambda pair: measured.largest_passed[pair] >= too_large,
        "writes": lambda pair: measured.flags[pair] & probes.WROTE,
        "slow": lambda pair: measured.flags[pair] & probes.HAS_RATE,
    }
    pairs = (pair for pair, symptom in enumerate(found) if symptom in better)
    return filter(tried[kind], pairs) if kind in tried else pairs
