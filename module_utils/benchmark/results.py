"""From what rank 0 printed to the figures of benchmark.json."""

from __future__ import annotations

import json
import math
from statistics import median
from typing import Any, Iterable

from ..core.refusal import Refusal
from . import verdict

SCHEMA = 1
QUANTILES = (1, *range(5, 100, 5), 97, 98, 99, 100)


def percentile(times: list[float], at: float) -> float:
    return sorted(times)[math.ceil(len(times) * at / 100) - 1]


def _spread(name: str, values: list[float]) -> dict[str, float | None]:
    """The median of the repeats, and their extremes."""
    ends = (median(values), min(values), max(values)) if values else (None,) * 3
    return {
        f"{name}{end}": value and round(value, 5) for end, value in zip(("", "_low", "_high"), ends)
    }


def _times(runs: list[dict[str, Any]]) -> dict[str, Any]:
    pooled = [each for run in runs for each in run["ms"]]
    return {
        "runs": len(runs),
        "samples": len(pooled),
        **_spread("p50_ms", [percentile(run["ms"], 50) for run in runs]),
        **_spread("p99_ms", [percentile(run["ms"], 99) for run in runs]),
        "p99_ms": percentile(pooled, 99),
        "lost": sum(run["lost"] for run in runs) / len(runs),
        "skipped": sum(run["skipped"] for run in runs),
        "proof": "; ".join(dict.fromkeys(run["proof"] for run in runs[:1])),
        "datapath": " and ".join(sorted({run["datapath"] for run in runs if run["datapath"]}))
        or None,
    }


def _grouped(
    runs: Iterable[dict[str, Any]], *names: str
) -> list[tuple[dict[str, Any], list[dict[str, Any]]]]:
    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for run in runs:
        groups.setdefault(tuple(run[name] for name in names), []).append(run)
    return [(dict(zip(names, key)), own) for key, own in groups.items()]


def _sweep(
    events: list[dict[str, Any]], ranks: int, line_gbps: float | None
) -> list[dict[str, Any]]:
    runs = (
        {**event, **row} for event in events if event["event"] == "sweep" for row in event["rows"]
    )
    rows = []
    for key, own in _grouped(runs, "tail", "bytes", "scheme"):
        times, pooled = _times(own), [each for run in own for each in run["ms"]]
        bus = 2 * (ranks - 1) / ranks * 8 * key["bytes"] / times["p50_ms"] / 1e6
        shares = {
            "bus_gbps": round(bus, 4),
            "share_of_line_rate": round(bus / line_gbps, 4) if line_gbps else None,
        }
        rows.append(
            {**key, **times, **shares, "quantiles_ms": [percentile(pooled, at) for at in QUANTILES]}
        )
    return sorted(rows, key=lambda row: (row["tail"] or 0, row["bytes"]))


def _target(runs: list[dict[str, Any]], training: dict[str, Any]) -> dict[str, Any]:
    """By default, the best accuracy that every lossless run reached."""
    if training["target_loss"]:
        return {"loss": training["target_loss"]}
    lossless = [run for run in runs if not verdict.is_ours(run)] or runs
    return {
        "accuracy": training["target_accuracy"]
        or min(max(point[3] for point in run["curve"]) for run in lossless)
    }


def _seconds_to(target: dict[str, float], curve: list[list[float]]) -> float | None:
    """Between two evaluations, progress is taken to be even."""
    column, goal = (2, -target["loss"]) if "loss" in target else (3, target["accuracy"])
    points = [(point[1], -point[column] if column == 2 else point[column]) for point in curve]
    for (earlier, worse), (later, better) in zip(points[:1] + points, points):
        if better >= goal:
            return (
                earlier + (later - earlier) * (goal - worse) / (better - worse)
                if worse < goal
                else later
            )
    return None


def _finite(value: Any) -> Any:
    return None if not math.isfinite(value) else value


def _training(runs: list[dict[str, Any]], target: dict[str, float]) -> list[dict[str, Any]]:
    rows = []
    for key, own in _grouped(runs, "tail", "scheme"):
        seconds = [each for run in own if (each := _seconds_to(target, run["curve"])) is not None]
        last = [run["curve"][-1] for run in own]
        rows.append(
            {
                **key,
                **_times(own),
                "reached": len(seconds),
                "seconds_by_repeat": seconds,
                **_spread("seconds_to_target", seconds),
                **_spread("loss", [point[2] for point in last if math.isfinite(point[2])]),
                **_spread("accuracy", [point[3] for point in last]),
                "curves": [[list(map(_finite, point)) for point in run["curve"]] for run in own],
            }
        )
    return rows


def of(log: str, plan: dict[str, Any], cluster: dict[str, Any]) -> dict[str, Any]:
    """`cluster` has its `line_gbps`, and whatever else is to be said of it."""
    lines = (
        line[line.index('{"') :]
        for line in log.splitlines()
        if '{"' in line and '"event": ' in line
    )
    try:
        events = [json.JSONDecoder().raw_decode(line)[0] for line in lines]
    except (ValueError, RecursionError):
        events = []
    if [event.get("event") for event in events[:1] + events[-1:]] != ["start", "end"]:
        raise Refusal("The benchmark's log is not whole", "Run `make benchmark` again")
    runs = [event for event in events if event["event"] == "training"]
    target = _target(runs, plan["training"]) if runs else None
    found = {
        "schema": SCHEMA,
        "cluster": {**cluster, "ranks": events[0]["ranks"], "pytorch": events[0]["pytorch"]},
        "plan": plan,
        "tails": [
            {name: value for name, value in event.items() if name != "event"}
            for event in events
            if event["event"] == "tail"
        ],
        "sweep": _sweep(events, events[0]["ranks"], cluster["line_gbps"]),
        "target": target,
        "parameters": runs[0]["parameters"] if runs else None,
        "training": _training(runs, target) if target else [],
    }
    return {**found, "verdict": verdict.sentences(found)}
