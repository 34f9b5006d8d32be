"""Whether OptiReduce helps, in plain words. A difference counts only if every repeat shows it."""

from __future__ import annotations

from typing import Sequence, TypeVar

from .model import Case, Figure, Results, Row, SweepRow, TrainingRow, spread

_Row = TypeVar("_Row", bound=Row)

HELPS, DOES_NOT = "OptiReduce helps here", "OptiReduce does not help here"
_MISSED_TAIL, _LEAST_GAIN = 0.2, 1.05


def is_ours(row: Case) -> bool:
    return row["scheme"].startswith("optireduce")


def title(tail: float | None) -> str:
    return f"Tail {tail:g}" if tail else "No background traffic"


def _best(rows: Sequence[_Row], figure: Figure, ours: bool) -> _Row | None:
    side = (row for row in rows if is_ours(row) == ours)
    return min(side, key=lambda row: spread(row, figure)[0], default=None)


def _compare(
    ours: Row, theirs: Row, figure: Figure, what: str, pairs: list[tuple[float, float]]
) -> tuple[bool, str]:
    """`pairs` are our figures, each with the one of theirs that it has to beat."""
    own, other, unit = (
        spread(ours, figure)[0],
        spread(theirs, figure)[0],
        "ms" if "_ms" in figure else "s",
    )
    if not own or not other:
        return False, "the target was met before any training, so nothing was compared"
    text = f"{what} is {own:.3g} {unit} against {other:.3g} for {theirs['scheme']} (a speed-up of {other / own:.2f})"
    if not all(own * _LEAST_GAIN <= other for own, other in pairs):
        is_close = any(own < other for own, other in pairs)
        return False, text + (", which is within the spread of the repeats" if is_close else "")
    return True, text


def _by_sweep(rows: list[SweepRow]) -> tuple[bool, str] | None:
    """The best of ours against the best of the others, at the largest size."""
    largest = max((row["bytes"] for row in rows), default=0)
    rows = [row for row in rows if row["bytes"] == largest]
    ours, theirs = _best(rows, "p99_ms", True), _best(rows, "p99_ms", False)
    if not ours or not theirs:
        return None
    (_, low, high), (_, their_low, their_high) = spread(ours, "p99_ms"), spread(theirs, "p99_ms")
    what = f"p99 at {largest / 2**20:g} MiB"
    return _compare(ours, theirs, "p99_ms", what, [(high, their_low), (low, their_high)])


def _by_training(rows: list[TrainingRow]) -> tuple[bool, str] | None:
    if len({is_ours(row) for row in rows}) < 2:
        return None
    whole = [row for row in rows if row["reached"] == row["runs"]]
    ours, theirs = (_best(whole, "seconds_to_target", side) for side in (True, False))
    if not ours:
        return False, "not all of its runs reached the target"
    if not theirs:
        return True, "it reached the target, and no other scheme always did"
    # A seed changes the steps needed, so like is compared with like.
    pairs = list(zip(ours["seconds_by_repeat"], theirs["seconds_by_repeat"]))
    helps, text = _compare(ours, theirs, "seconds_to_target", "the time to the target", pairs)
    accuracy, lowest = spread(ours, "accuracy")[0], spread(theirs, "accuracy")[1]
    if helps and accuracy < lowest:
        text += f", but it ends at {accuracy:.1%} accuracy, under the lossless runs' {lowest:.1%}"
    return helps and accuracy >= lowest, text


def sentences(found: Results) -> list[str]:
    lines, reached = [], {each["tail"]: each["reached"] for each in found["tails"]}
    for tail in (None, *found["plan"]["tails"]):
        by_sweep = _by_sweep([row for row in found["sweep"] if row["tail"] == tail])
        by_training = _by_training([row for row in found["training"] if row["tail"] == tail])
        ratio = f" (p99/p50 was {reached[tail]:g}" if tail in reached else ""
        if tail and abs(reached[tail] / tail - 1) > _MISSED_TAIL:
            ratio += ", so the wanted tail was missed"
        start = f"{title(tail)}{ratio}{')' if ratio else ''}"
        if judged := by_training or by_sweep:
            more = f" In the sweep, {by_sweep[1]}." if by_training and by_sweep else ""
            answer = HELPS if judged[0] else DOES_NOT
            answer = answer if found["plan"]["repeats"] > 1 else "no verdict from one run"
            lines.append(f"{start}: {answer}: {judged[1]}.{more}")
        else:
            lines.append(f"{start}: no verdict, as that takes OptiReduce and another scheme.")
    return lines
