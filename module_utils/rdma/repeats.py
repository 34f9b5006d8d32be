"""A pair that reads slow is measured again, since another's burst of traffic passes and a fault stays. Pure."""

from __future__ import annotations

from typing import Any, Iterable

from . import probes, symptoms
from .probes import Way
from .rates import MESSAGE


def best(tries: Iterable[Any]) -> list[dict[str, Any]]:
    """Each way's step with its highest rate. A try that broke off is no list, and adds nothing."""
    found: dict[Way, dict[str, Any]] = {}
    for step in (step for each in tries if isinstance(each, list) for step in each):
        if "from" not in step:
            continue
        first = found.setdefault((step["from"], step["to"]), {**step, "tried_gbps": []})
        if "gbps" in first and "gbps" in step:
            first["tried_gbps"].append(step["gbps"])
            if step["gbps"] > first["gbps"]:
                first.update(gbps=step["gbps"], is_upper_bound=step.get("is_upper_bound"))
    return list(found.values())


def as_probes(measured: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        {
            **{name: each[name] for name in ("from", "to", "rail", "gbps", "line_gbps")},
            **({"is_upper_bound": True} if each.get("is_upper_bound") else {}),
            **({"tried_gbps": each["tried_gbps"]} if each["tried_gbps"][1:] else {}),
            "bytes": MESSAGE,
            "ok": True,
            "kind": "rate",
        }
        for each in measured
        if "gbps" in each
    ]


def steps(
    rounds: dict[str, list[dict[str, Any]]], tries: Iterable[Any], slow_below: float
) -> dict[str, list[dict[str, Any]]]:
    """Of `rounds`, the rates that are still slow. A host with none is left out."""
    measured = probes.of(as_probes(best(tries)))
    found = symptoms.of(measured, slow_below)
    slow = {measured.way(pair) for pair, symptom in enumerate(found) if symptom == "slow"}
    left = {
        host: [
            {**step, "extras": False}
            for step in own
            if "from" in step and (step["from"], step["to"]) in slow
        ]
        for host, own in rounds.items()
    }
    return {host: own for host, own in left.items() if own}
