"""The benchmark's figures as CSV and as tables."""

from __future__ import annotations

import csv
import io
from typing import Iterable, Mapping

from ..core.saved import printable
from .model import Figure, Results, Row, SweepRow, TrainingRow, spread


def _cell(value: object) -> object:
    """A spreadsheet takes text that begins with one of these for a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    is_formula = value.startswith("\t") or value.lstrip().startswith(("=", "+", "-", "@"))
    return "'" * is_formula + printable(value)


def as_csv(rows: Iterable[Mapping[str, object]]) -> str:
    flat = [
        {name: _cell(value) for name, value in row.items() if not isinstance(value, list)}
        for row in rows
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(flat[0]) if flat else [], lineterminator="\n")
    writer.writerows([dict(zip(flat[0], flat[0])), *flat] if flat else [])
    return text.getvalue()


def curves(rows: list[TrainingRow]) -> list[dict[str, object]]:
    return [
        {
            "tail": row["tail"],
            "scheme": row["scheme"],
            "repeat": repeat,
            **dict(zip(("step", "seconds", "loss", "accuracy"), point)),
        }
        for row in rows
        for repeat, curve in enumerate(row["curves"])
        for point in curve
    ]


def _spread(row: Row, name: Figure, form: str = ".4g") -> str:
    if not (ends := spread(row, name)):
        return "-"
    extremes = f" ({ends[1]:{form}} to {ends[2]:{form}})" if row["runs"] > 1 else ""
    return f"{ends[0]:{form}}{extremes}"


def _line(row: Row, before: list[str], figures: list[str]) -> list[str]:
    tail = f"{row['tail']:g}" if row["tail"] else "-"
    return [tail, *before, row["scheme"], *figures, f"{row['lost']:.3%}", row["proof"]]


def _sweep_line(row: SweepRow) -> list[str]:
    names: tuple[Figure, ...] = ("p50_ms", "p99_ms")
    times = [_spread(row, name, ".3g" if spread(row, name)[0] < 500 else ".0f") for name in names]
    share = "-" if row["share_of_line_rate"] is None else f"{row['share_of_line_rate']:.0%}"
    return _line(row, [f"{row['bytes'] / 2**20:g}"], [*times, f"{row['bus_gbps']:.3g}", share])


def _training_line(row: TrainingRow) -> list[str]:
    steps = [_spread(row, "p50_ms"), f"{row['p99_ms']:.4g}"]
    target = [_spread(row, "seconds_to_target", ".2f"), f"{row['reached']} of {row['runs']}"]
    return _line(row, [], [*steps, *target, _spread(row, "accuracy", ".1%")])


def tables(found: Results) -> list[list[list[str]]]:
    """The sweep's and the training's, each with its headings first."""
    sweep = ["MiB", "scheme", "p50 ms", "p99 ms", "bus Gbit/s", "of line"]
    training = ["scheme", "step p50 ms", "step p99 ms", "s to target", "reached", "final accuracy"]
    return [
        [["tail", *sweep, "lost", "what ran"], *map(_sweep_line, found["sweep"])],
        [["tail", *training, "lost", "what ran"], *map(_training_line, found["training"])],
    ]


def description(found: Results) -> list[str]:
    cluster, training = found["cluster"], found["plan"]["training"]
    lines = [
        f"Measured on {cluster['date']}: {cluster['ranks']} ranks on {len(cluster['nodes'])} nodes, PyTorch {cluster['pytorch']}. Brackets have the lowest and highest of {found['plan']['repeats']} interleaved runs."
    ]
    if found["target"] and training:
        kind, value = next(iter(found["target"].items()))
        lines.append(
            f"Training: {training['model']}, {found['parameters']:,} parameters, batches of {training['batch_size']} on each rank, to a held-out {kind} of {value:.4g}."
        )
    return [*lines, *cluster["notes"]]
