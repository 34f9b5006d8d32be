"""The benchmark's figures as CSV, as tables, and as a part of the report's page."""

from __future__ import annotations

import csv
import html
import io
import math
from typing import Callable, Iterable, Mapping

from ..core.saved import printable
from .model import Figure, Results, Row, SweepRow, TrainingRow, spread
from .results import QUANTILES
from .verdict import title

# Each scheme's line differs in its dashes too, so that no colour is needed.
_STROKES = [
    ("#111", "none"),
    ("#777", "8 3"),
    ("#b85c00", "2 3"),
    ("#0050c8", "12 4"),
    ("#7a2a8c", "8 3 2 3"),
    ("#067d3c", "4 6"),
    ("#b00020", "14 3 2 3 2 3"),
]
_WIDTH, _HEIGHT, _LEFT, _BELOW = 400, 220, 52, 40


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


def _chart(
    caption: str,
    labels: tuple[str, str],
    lines: list[tuple[int, list[tuple[float, float]]]],
    is_log: bool,
) -> str:
    warp: Callable[[float], float] = math.log if is_log else float
    unwarp: Callable[[float], float] = math.exp if is_log else float
    xs, ys = (
        [warp(x) for _, line in lines for x, _ in line],
        [y for _, line in lines for _, y in line],
    )
    (left, wide), (low, high) = ((min(each), max(each) - min(each) or 1) for each in (xs, ys))
    parts = [f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="none" stroke="#888"/>']
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts.append(
            f'<text x="{share * _WIDTH}" y="{_HEIGHT + 14}" text-anchor="middle">{float(f"{unwarp(left + share * wide):.3g}"):g}</text>'
        )
        parts.append(
            f'<text x="-4" y="{(1 - share) * _HEIGHT + 4}" text-anchor="end">{low + share * high:.3g}</text>'
        )
    parts.append(
        f'<text x="{_WIDTH / 2}" y="{_HEIGHT + 32}" text-anchor="middle">{labels[0]}</text>'
    )
    parts.append(
        f'<text transform="rotate(-90)" x="{-_HEIGHT / 2}" y="-40" text-anchor="middle">{labels[1]}</text>'
    )
    for style, line in lines:
        points = " ".join(
            f"{(warp(x) - left) / wide * _WIDTH:.1f},{(1 - (y - low) / high) * _HEIGHT:.1f}"
            for x, y in line
        )
        parts.append(f'<polyline points="{points}" {_stroke(style)}/>')
    box = f'viewBox="{-_LEFT} -10 {_WIDTH + _LEFT + 20} {_HEIGHT + _BELOW + 10}" width="{_WIDTH + _LEFT + 20}"'
    return f'<figure><figcaption>{html.escape(caption)}</figcaption><svg {box} role="img" aria-label="{labels[1]} against {labels[0]}">{"".join(parts)}</svg></figure>'


def _stroke(style: int) -> str:
    colour, dashes = _STROKES[style % len(_STROKES)]
    return f'fill="none" stroke-width="1.8" stroke="{colour}" stroke-dasharray="{dashes}"'


def _table(rows: list[list[str]]) -> str:
    cells = (
        "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
        for at, row in enumerate(rows)
        for tag in ["td" if at else "th"]
    )
    return f"<table>{''.join(f'<tr>{each}</tr>' for each in cells)}</table>"


def _key(order: list[str], rows: Iterable[Row]) -> str:
    shown = dict.fromkeys(row["scheme"] for row in rows)
    keys = (
        f'<span class="key"><svg width="48" height="10"><path d="M0 5h48" {_stroke(order.index(name))}/></svg> {html.escape(name)}</span>'
        for name in shown
    )
    return f"<p>{' '.join(keys)}</p>"


def section(found: Results) -> str:
    order = list(dict.fromkeys(row["scheme"] for row in (*found["sweep"], *found["training"])))
    sweep, training = tables(found)
    parts = [
        "<h2>Benchmark</h2><ul>",
        *(f"<li><strong>{html.escape(each)}</strong></li>" for each in found["verdict"]),
        "</ul>",
    ]
    parts += [f"<p>{html.escape(each)}</p>" for each in description(found)]
    if rows := found["training"]:
        parts += ["<h3>Training</h3>", _key(order, rows)]
        for tail in dict.fromkeys(row["tail"] for row in rows):
            lines = [
                (
                    order.index(row["scheme"]),
                    [(at or 0, loss) for _, at, loss, _ in curve if loss is not None],
                )
                for row in rows
                if row["tail"] == tail
                for curve in row["curves"]
            ]
            parts.append(_chart(title(tail), ("seconds", "held-out loss"), lines, False))
        parts.append(_table(training))
    if swept := found["sweep"]:
        parts += ["<h3>All-reduce</h3>", _key(order, swept)]
        for tail, size in dict.fromkeys((row["tail"], row["bytes"]) for row in swept):
            own = (row for row in swept if (row["tail"], row["bytes"]) == (tail, size))
            lines = [
                (order.index(row["scheme"]), list(zip(row["quantiles_ms"], QUANTILES)))
                for row in own
            ]
            parts.append(
                _chart(
                    f"{title(tail)}, {size / 2**20:g} MiB",
                    ("milliseconds", "% finished"),
                    lines,
                    True,
                )
            )
        parts.append(_table(sweep))
    return "\n".join(parts)
