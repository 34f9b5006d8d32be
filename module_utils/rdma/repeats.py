"""A pair that reads slow is measured again, since another's burst of traffic passes and a fault stays. Pure."""

from __future__ import annotations

from typing import Iterator, Sequence

from ..model.evidence import Evidence, Probe, Rate
from . import probes, symptoms
from .probes import Way
from .rates import MESSAGE, Step


def best(nodes: Sequence[Evidence]) -> list[Rate]:
    """Each way's step with its highest rate."""
    found: dict[Way, Rate] = {}
    tries = ([*n.get("rates", []), *n.get("rates_2", []), *n.get("rates_3", [])] for n in nodes)
    for step in (step for own in tries for step in own):
        if "from" not in step:
            continue
        first = found.setdefault((step["from"], step["to"]), {**step, "tried_gbps": []})
        if "gbps" in first and "gbps" in step:
            first["tried_gbps"].append(step["gbps"])
            if step["gbps"] > first["gbps"]:
                first["gbps"] = step["gbps"]
                first["is_upper_bound"] = step.get("is_upper_bound", False)
    return list(found.values())


def as_probes(measured: list[Rate]) -> Iterator[Probe]:
    for each in (each for each in measured if "gbps" in each):
        probe: Probe = {"from": each["from"], "to": each["to"], "rail": each["rail"]}
        probe["gbps"], probe["line_gbps"] = each["gbps"], each["line_gbps"]
        if each.get("is_upper_bound"):
            probe["is_upper_bound"] = True
        if each["tried_gbps"][1:]:
            probe["tried_gbps"] = each["tried_gbps"]
        yield {**probe, "bytes": MESSAGE, "ok": True, "kind": "rate"}


def steps(
    rounds: dict[str, list[Step]], nodes: Sequence[Evidence], slow_below: float
) -> dict[str, list[Step]]:
    """Of `rounds`, the rates that are still slow. A host with none is left out."""
    measured = probes.of(as_probes(best(nodes)))
    found = symptoms.of(measured, slow_below)
    slow = {measured.way(pair) for pair, symptom in enumerate(found) if symptom == "slow"}
    again: dict[str, list[Step]] = {}
    for host, step in ((host, step) for host, own in rounds.items() for step in own):
        if "from" in step and (step["from"], step["to"]) in slow:
            again.setdefault(host, []).append({**step, "extras": False})
    return again
