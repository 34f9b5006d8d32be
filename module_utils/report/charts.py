"""What the page's part on the benchmark shows."""

from __future__ import annotations

import math
from typing import Callable, NamedTuple

from ..benchmark import render
from ..benchmark.model import Results
from ..benchmark.results import QUANTILES
from ..benchmark.verdict import title

_WIDTH, _HEIGHT = 400, 220


class Chart(NamedTuple):
    caption: str
    ticks: list[tuple[float, str, str]]  # how far along both axes, and the label on each
    lines: list[tuple[str, str]]  # a scheme, and its points


def _chart(caption: str, lines: list[tuple[str, list[tuple[float, float]]]], is_log: bool) -> Chart:
    warp: Callable[[float], float] = math.log if is_log else float
    unwarp: Callable[[float], float] = math.exp if is_log else float
    xs, ys = zip(*((warp(x), y) for _, line in lines for x, y in line))
    (left, wide), (low, high) = ((min(each), max(each) - min(each) or 1) for each in (xs, ys))

    def point(x: float, y: float) -> str:
        return f"{(warp(x) - left) / wide * _WIDTH:.1f},{(1 - (y - low) / high) * _HEIGHT:.1f}"

    ticks = [
        (share, f"{float(f'{unwarp(left + share * wide):.3g}'):g}", f"{low + share * high:.3g}")
        for share in (0, 0.25, 0.5, 0.75, 1)
    ]
    drawn = [(name, " ".join(point(*each) for each in line)) for name, line in lines]
    return Chart(caption, ticks, drawn)


def shown(found: Results) -> dict[str, object]:
    losses: dict[str, list[tuple[str, list[tuple[float, float]]]]] = {}
    for row in found["training"]:
        for curve in row["curves"]:
            line = [(at or 0, loss) for _, at, loss, _ in curve if loss is not None]
            losses.setdefault(title(row["tail"]), []).append((row["scheme"], line))
    times: dict[str, list[tuple[str, list[tuple[float, float]]]]] = {}
    for size in found["sweep"]:
        caption = f"{title(size['tail'])}, {size['bytes'] / 2**20:g} MiB"
        line = list(zip(size["quantiles_ms"], QUANTILES))
        times.setdefault(caption, []).append((size["scheme"], line))
    swept = dict.fromkeys(row["scheme"] for row in found["sweep"])
    trained = dict.fromkeys(row["scheme"] for row in found["training"])
    sweep, training = render.tables(found)
    curves = [_chart(*each, is_log=False) for each in losses.items()]
    quantiles = [_chart(*each, is_log=True) for each in times.items()]
    return {
        "width": _WIDTH,
        "height": _HEIGHT,
        "verdict": found["verdict"],
        "description": render.description(found),
        "schemes": list({**swept, **trained}),
        "parts": [
            ("Training", "seconds", "held-out loss", trained, curves, training),
            ("All-reduce", "milliseconds", "% finished", swept, quantiles, sweep),
        ],
    }
