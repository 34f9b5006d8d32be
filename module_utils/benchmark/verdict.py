"""Whether OptiReduce helps, in plain words. A difference counts only if every repeat shows it."""

from __future__ import annotations

from typing import Any

HELPS, DOES_NOT = "OptiReduce helps here", "OptiReduce does not help here"
_MISSED_TAIL, _LEAST_GAIN = 0.2, 1.05


def is_ours(row: dict[str, Any]) -> bool:
    return bool(row["scheme"].startswith("optireduce"))


def title(tail: float | None) -> str:
    return f"Tail {tail:g}" if tail else "No background traffic"


def _compare(
    rows: list[dict[str, Any]], figure: str, what: str, unit: str
) -> tuple[bool, str] | None:
    """The best of ours against the best of the others."""
    sides = [[row for row in rows if is_ours(row) == side] for side in (True, False)]
    if not all(sides):
        return None
    whole = [
        [row for row in side if row.get("reached", row["runs"]) == row["runs"]] for side in sides
    ]
    if not whole[0]:
        return False, "not all of its runs reached the target"
    if not whole[1]:
        return True, "it reached the target, and no other scheme always did"
    ours, theirs = (min(side, key=lambda row: row[figure]) for side in whole)
    if not ours[figure] or not theirs[figure]:
        return False, "the target was met before any training, so nothing was compared"
    text = (
        f"{what} is {ours[figure]:.3g} {unit} against {theirs[figure]:.3g} for {theirs['scheme']}"
    )
    text += f" (a speed-up of {theirs[figure] / ours[figure]:.2f})"
    if (
        "seconds_by_repeat" in ours
    ):  # a seed changes the steps needed, so like is compared with like
        pairs = list(zip(ours["seconds_by_repeat"], theirs["seconds_by_repeat"]))
    else:
        pairs = [
            (ours[f"{figure}_{a}"], theirs[f"{figure}_{b}"])
            for a, b in (("high", "low"), ("low", "high"))
        ]
    if not all(own * _LEAST_GAIN <= other for own, other in pairs):
        is_close = any(own < other for own, other in pairs)
        return False, text + (", which is within the spread of the repeats" if is_close else "")
    if "accuracy" in ours and ours["accuracy"] < theirs["accuracy_low"]:
        return (
            False,
            f"{text}, but it ends at {ours['accuracy']:.1%} accuracy, under the lossless runs' {theirs['accuracy_low']:.1%}",
        )
    return True, text


def sentences(found: dict[str, Any]) -> list[str]:
    lines, reached = [], {each["tail"]: each["reached"] for each in found["tails"]}
    for tail in (None, *found["plan"]["tails"]):
        trained = [row for row in found["training"] if row["tail"] == tail]
        swept = [row for row in found["sweep"] if row["tail"] == tail]
        largest = max((row["bytes"] for row in swept), default=0)
        by_sweep = _compare(
            [row for row in swept if row["bytes"] == largest],
            "p99_ms",
            f"p99 at {largest / 2**20:g} MiB",
            "ms",
        )
        by_training = _compare(trained, "seconds_to_target", "the time to the target", "s")
        ratio = f" (p99/p50 was {reached[tail]:g}" if tail in reached else ""
        ratio += (
            ", so the wanted tail was missed"
            if tail and abs(reached[tail] / tail - 1) > _MISSED_TAIL
            else ""
        )
        start = f"{title(tail)}{ratio}{')' if ratio else ''}"
        if judged := by_training or by_sweep:
            more = f" In the sweep, {by_sweep[1]}." if by_training and by_sweep else ""
            answer = HELPS if judged[0] else DOES_NOT
            answer = answer if found["plan"]["repeats"] > 1 else "no verdict from one run"
            lines.append(f"{start}: {answer}: {judged[1]}.{more}")
        else:
            lines.append(f"{start}: no verdict, as that takes OptiReduce and another scheme.")
    return lines
