"""From what rank 0 printed to the figures of benchmark.json."""

from __future__ import annotations

import json
import math
from statistics import median
from typing import Hashable, Iterable, Sequence, TypeVar

from ..core.refusal import Refusal
from ..core.shapes import checked
from . import model, verdict

_Run = TypeVar("_Run", bound=model.Run)
_LOG, _AGAIN = "The benchmark's log", "Run `make benchmark` again"
SCHEMA = 1
QUANTILES = (1, *range(5, 100, 5), 97, 98, 99, 100)


def percentile(times: list[float], at: float) -> float:
    return sorted(times)[math.ceil(len(times) * at / 100) - 1]


def _spread(name: model.Figure, values: list[float]) -> dict[str, float | None]:
    """The median of the repeats, and their extremes."""
    ends = (median(values), min(values), max(values)) if values else (None,) * 3
    return {
        f"{name}{end}": value and round(value, 5) for end, value in zip(("", "_low", "_high"), ends)
    }


def _times(runs: Sequence[model.Run]) -> dict[str, object]:
    pooled = [each for run in runs for each in run["ms"]]
    return {
        "runs": len(runs),
        "samples": len(pooled),
        **_spread("p50_ms", [percentile(run["ms"], 50) for run in runs]),
        **_spread("p99_ms", [percentile(run["ms"], 99) for run in runs]),
        "p99_ms": percentile(pooled, 99),
        "lost": sum(run["lost"] for run in runs) / len(runs),
        "skipped": sum(run["skipped"] for run in runs),
        "proof": runs[0]["proof"],
        "datapath": " and ".join(sorted({run["datapath"] for run in runs if run["datapath"]}))
        or None,
    }


def _grouped(keyed: Iterable[tuple[Hashable, _Run]]) -> Iterable[list[_Run]]:
    groups: dict[Hashable, list[_Run]] = {}
    for key, run in keyed:
        groups.setdefault(key, []).append(run)
    return groups.values()


def _sweep(runs: list[model.SweepRun], ranks: int, line_gbps: float | None) -> list[model.SweepRow]:
    rows = []
    for own in _grouped(((run["tail"], run["bytes"], run["scheme"]), run) for run in runs):
        first, times, pooled = own[0], _times(own), [each for run in own for each in run["ms"]]
        bus = 2 * (ranks - 1) / ranks * 8 * first["bytes"] / model.spread(times, "p50_ms")[0] / 1e6
        row = {
            "tail": first["tail"],
            "bytes": first["bytes"],
            "scheme": first["scheme"],
            **times,
            "bus_gbps": round(bus, 4),
            "share_of_line_rate": round(bus / line_gbps, 4) if line_gbps else None,
            "quantiles_ms": [percentile(pooled, at) for at in QUANTILES],
        }
        rows.append(checked(model.SweepRow, row, _LOG, _AGAIN))
    return sorted(rows, key=lambda row: (row["tail"] or 0, row["bytes"]))


def _target(runs: list[model.TrainingRun], training: model.Training) -> dict[str, float]:
    """By default, the best accuracy that every lossless run reached."""
    if training["target_loss"]:
        return {"loss": training["target_loss"]}
    lossless = [run for run in runs if not verdict.is_ours(run)] or runs
    common = min(max(point[3] for point in run["curve"]) for run in lossless)
    return {"accuracy": training["target_accuracy"] or common}


def _seconds_to(target: dict[str, float], curve: list[list[float]]) -> float | None:
    """Between two evaluations, progress is taken to be even."""
    column, goal = (2, -target["loss"]) if "loss" in target else (3, target["accuracy"])
    points = [(point[1], -point[column] if column == 2 else point[column]) for point in curve]
    for (earlier, worse), (later, better) in zip(points[:1] + points, points):
        if better >= goal:
            gained = (later - earlier) * (goal - worse)
            return earlier + gained / (better - worse) if worse < goal else later
    return None


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _training(runs: list[model.TrainingRun], target: dict[str, float]) -> list[model.TrainingRow]:
    rows = []
    for own in _grouped(((run["tail"], run["scheme"]), run) for run in runs):
        seconds = [each for run in own if (each := _seconds_to(target, run["curve"])) is not None]
        last = [run["curve"][-1] for run in own]
        row = {
            "tail": own[0]["tail"],
            "scheme": own[0]["scheme"],
            **_times(own),
            "reached": len(seconds),
            "seconds_by_repeat": seconds,
            **_spread("seconds_to_target", seconds),
            **_spread("loss", [point[2] for point in last if math.isfinite(point[2])]),
            **_spread("accuracy", [point[3] for point in last]),
            "curves": [[list(map(_finite, point)) for point in run["curve"]] for run in own],
        }
        rows.append(checked(model.TrainingRow, row, _LOG, _AGAIN))
    return rows


def of(log: str, plan: model.Plan, cluster: model.Cluster) -> model.Results:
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
        raise Refusal(f"{_LOG} is not whole", _AGAIN)
    start, tails, swept, runs = events[0], [], [], []
    for event in events:
        kind = event.pop("event", None)
        if kind == "tail":
            tails.append(checked(model.Tail, event, _LOG, _AGAIN))
        elif kind == "sweep":
            swept += [checked(model.SweepRun, event | row, _LOG, _AGAIN) for row in event["rows"]]
        elif kind == "training":
            runs.append(checked(model.TrainingRun, event, _LOG, _AGAIN))
    target = _target(runs, plan["training"]) if runs and plan["training"] else None
    found: model.Results = {
        "schema": SCHEMA,
        "cluster": {**cluster, "ranks": start["ranks"], "pytorch": start["pytorch"]},
        "plan": plan,
        "tails": tails,
        "sweep": _sweep(swept, start["ranks"], cluster["line_gbps"]),
        "target": target,
        "parameters": runs[0]["parameters"] if runs else None,
        "training": _training(runs, target) if target else [],
        "verdict": [],
    }
    return {**found, "verdict": verdict.sentences(found)}
