"""The report as one HTML file. It asks for nothing outside itself, has no script, and needs no colour."""

from __future__ import annotations

import html
import io
import itertools
from array import array
from collections import Counter, defaultdict
from typing import Any, Dict, Iterable, Sequence

from ..rdma import symptoms
from ..rdma.probes import Measurements, Rail
from ..rdma.symptoms import HEALTHY, Symptoms
from ..switches.names import in_order

_Rows = Dict[str, Sequence[int]]  # for each port of a rail, the pairs in which it sends
_MOST_IN_A_TABLE = 16
_CELL = 4  # pixels, in a picture
_MARKS = {
    HEALTHY: "✓",
    "slow": "S",
    "loss": "L",
    "writes": "W",
    "mtu": "M",
    "down": "✕",
    "missing": "?",
    "impossible": "!",
}
# From light to dark as things get worse, which survives a printer and any eye.
_SHADES = {
    HEALTHY: "#cfe8d5",
    "slow": "#e0a030",
    "loss": "#b85c00",
    "writes": "#b85c00",
    "mtu": "#7a2a8c",
    "down": "#200",
    "missing": "#456",
    "impossible": "#456",
}
_STYLE = (
    "body{font:15px/1.4 system-ui,sans-serif;margin:2em;color:#111;background:#fff}table{border-collapse:collapse;margin:.5em 0}"
    "td,th{border:1px solid #bbb;padding:.25em .6em;text-align:left;vertical-align:top;overflow-wrap:break-word;max-width:60ch}th{background:#f3f3f3}"
    "tr.fail{background:#fdd}tr.untested,tr.warn{background:#ffd}tr.fail td:first-child{font-weight:700}"
    ".map td{text-align:center;min-width:2.5em}.map thead th{writing-mode:vertical-rl}figure{display:inline-block;margin:0 2em 1em 0;vertical-align:top;max-width:100%}"
    "figcaption{font-weight:700}svg{max-width:100%;height:auto}svg text{font-size:11px}li{margin:.4em 0;overflow-wrap:anywhere}.key{padding:.1em .5em;white-space:nowrap}"
    + "".join(
        f".{kind}{{background:{shade};fill:{shade};color:{'#111' if kind in (HEALTHY, 'slow') else '#fff'}}}"
        for kind, shade in _SHADES.items()
    )
)
HEAD = f'<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Shorttail report</title><style>{_STYLE}</style>'
_END = ("trust", "roce priority", "pfc", "ecn", "mtu", "speed")


def _text(value: object) -> str:
    if isinstance(value, (bool, list)):
        value = (
            ",".join(map(str, value)) or "off"
            if isinstance(value, list)
            else "on"
            if value
            else "off"
        )
    return html.escape("" if value is None else str(value))


def _table(headings: Iterable[str], rows: Iterable[tuple[str, Iterable[object]]]) -> str:
    body = "".join(
        f'<tr class="{_text(kind)}">{"".join(f"<td>{_text(cell)}</td>" for cell in cells)}</tr>\n'
        for kind, cells in rows
    )
    return (
        f"<table><tr>{''.join(f'<th>{_text(each)}</th>' for each in headings)}</tr>\n{body}</table>"
        if body
        else ""
    )


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{_text(title)}</summary>{content}</details>" if content else ""


def _small_map(
    ports: list[str], rows: _Rows, measured: Measurements, found: Symptoms, rates: dict[int, float]
) -> str:
    def cell(pair: int | None) -> str:
        if pair is None:
            return "<td></td>"
        rate = f" {rates[pair]:.3g}" if pair in rates else ""
        return f'<td class="{found[pair]}">{_MARKS[found[pair]]}{rate}</td>'

    def row(source: str) -> str:
        pairs = {measured.targets[pair]: pair for pair in rows.get(source, ())}
        return (
            f"<tr><th>{_text(source)}</th>{''.join(cell(pairs.get(each)) for each in ports)}</tr>"
        )

    return f'<table class="map"><thead><tr><td></td>{"".join(f"<th>{_text(each)}</th>" for each in ports)}</tr></thead>{"".join(map(row, ports))}</table>'


def _labels(ports: list[str], bad: list[int]) -> list[str]:
    """The rows that are mostly bad, and where there is room some others, for scale."""
    usual = sorted(bad)[len(bad) // 2]
    worst = {row for row, count in enumerate(bad) if count > 4 + 2 * usual}
    rows: dict[int, None] = {}
    for row in (*sorted(worst), *range(0, len(ports), 32)):
        if not any(near in rows for near in range(row - 2, row + 3)):
            rows[row] = None
    return [
        f'<text x="-4" y="{_CELL * row + 6}" text-anchor="end" font-weight="{700 if row in worst else 400}">{_text(ports[row][-24:])}</text>'
        for row in rows
    ]


def _large_map(ports: list[str], rows: _Rows, measured: Measurements, found: Symptoms) -> str:
    """Runs of like cells are one stroke."""
    strokes: dict[str, io.StringIO] = defaultdict(io.StringIO)
    places, bad = {port: at for at, port in enumerate(ports)}, []
    for row, source in enumerate(ports):
        cells = sorted(
            (places[measured.targets[pair]], found[pair]) for pair in rows.get(source, ())
        )
        bad.append(sum(kind != HEALTHY for _, kind in cells))
        for (_, kind), run in itertools.groupby(
            enumerate(cells), lambda each: (each[1][0] - each[0], each[1][1])
        ):
            columns = [column for _, (column, _) in run]
            strokes[kind].write(f"M{columns[0]} {row}h{len(columns)}v1h-{len(columns)}z")
    labels = _labels(ports, bad)
    size = _CELL * len(ports)
    paths = "".join(
        f'<path class="{kind}" d="{each.getvalue()}"/>' for kind, each in strokes.items()
    )
    return (
        f'<svg viewBox="-160 -8 {size + 162} {size + 10}" width="{size + 162}" role="img" aria-label="The findings above, as a picture">'
        f'<g transform="scale({_CELL})" shape-rendering="crispEdges">{paths}</g><rect width="{size}" height="{size}" fill="none" stroke="#888"/>{"".join(labels)}</svg>'
    )


def _lowest_rates(measured: Measurements, rails: set[Rail]) -> dict[int, float]:
    lowest: dict[int, float] = {}
    for pairs, rates in measured.rates.values() if rails else ():
        for pair, rate in zip(pairs, rates):
            if measured.rails[pair] in rails:
                lowest[pair] = min(rate, lowest.get(pair, rate))
    return lowest


def _maps(measured: Measurements, slow_below: float) -> list[str]:
    found = symptoms.of(measured, slow_below)
    by_rail: dict[Rail, dict[str, array[int]]] = defaultdict(
        lambda: defaultdict(lambda: array("I"))
    )
    for pair, (rail, source) in enumerate(zip(measured.rails, measured.sources)):
        by_rail[rail][source].append(pair)
    members = {
        rail: in_order({*rows} | {measured.targets[pair] for own in rows.values() for pair in own})
        for rail, rows in by_rail.items()
    }
    small = {rail for rail, ports in members.items() if len(ports) <= _MOST_IN_A_TABLE}
    rates, seen = _lowest_rates(measured, small), set(found)
    key = " ".join(
        f'<span class="key {kind}">{mark} {kind}</span>'
        for kind, mark in _MARKS.items()
        if kind in seen
    )
    parts = [
        f"<h2>Rails</h2><p>A row sends, and a column receives. Numbers are Gbit/s; a blank pair was not in the sample. {key}</p>"
    ] * bool(found)
    for rail, ports in members.items():
        rows: _Rows = dict(by_rail[rail])
        counts = Counter(found[pair] for own in rows.values() for pair in own)
        total = sum(counts.values())
        bad = total - counts[HEALTHY]
        title = f"{'Across rails' if rail is None else f'Rail {rail}'}: {f'{bad} of {total} pairs are not healthy' if bad else f'all {total} pairs are healthy'}"
        if rail in small:
            parts.append(
                f"<figure><figcaption>{_text(title)}</figcaption>{_small_map(ports, rows, measured, found, rates)}</figure>"
            )
        else:
            parts.append(
                f"<details{' open' * bool(bad)}><summary><strong>{_text(title)}</strong></summary>{_large_map(ports, rows, measured, found)}</details>"
            )
    return parts


def _cables(checks: list[dict[str, Any]]) -> list[str]:
    links = [each for each in checks if each["id"] == "qos.link" and "peer" in each["figures"]]
    switches = {
        each["host"]: each["status"]
        for each in checks
        if each["id"] == "qos.switch" and each["host"]
    }
    neighbours: dict[str, dict[str, None]] = {name: {} for name in switches}
    for each in links:
        for near, far in itertools.permutations(
            (each["host"], each["figures"]["peer"].partition("/")[0])
        ):
            neighbours.get(near, {})[far] = None
    topology = _table(
        ("switch", "status", "other switches", "nodes"),
        (
            (
                switches[name],
                (
                    name,
                    switches[name],
                    *(
                        ", ".join(in_order(far for far in own if (far in switches) == kind))
                        for kind in (True, False)
                    ),
                ),
            )
            for name, own in neighbours.items()
        ),
    )

    def ends(chosen: Iterable[dict[str, Any]]) -> str:
        rows = [
            (
                each["status"],
                [
                    each["status"],
                    f"{each['host']}/{each['port']}",
                    each["figures"]["peer"],
                    *(
                        " | ".join(
                            html.unescape(_text(end.get(name))) or "-"
                            for end in each["figures"]["ends"]
                        )
                        for name in _END
                    ),
                ],
            )
            for each in chosen
        ]
        return _table(("status", "this end", "other end", *_END), rows)

    good = [each for each in links if each["status"] == "pass"]
    return [f"<h2>Topology</h2>{topology}"] * bool(topology) + [
        f"<h2>Links</h2><p>Each value is this end's, then the other's.</p>{ends(each for each in links if each['status'] != 'pass')}{_folded(f'{len(good)} links whose ends agree', ends(good))}"
    ] * bool(links)


def _checks(checks: list[dict[str, Any]]) -> str:
    """Those that say the same share a row."""
    places: dict[tuple[str, str, str, str], list[str]] = {}
    for each in checks:
        places.setdefault((each["status"], each["id"], each["found"], each["remedy"]), []).append(
            "/".join(filter(None, (each["host"], each["port"])))
        )
    rows = (
        (
            status,
            (
                status,
                name,
                ", ".join(where[:12]) + f" and {len(where) - 12} more" * bool(where[12:]),
                found,
                remedy,
            ),
        )
        for (status, name, found, remedy), where in places.items()
    )
    return _table(("status", "check", "where", "found", "remedy"), rows)


def page(
    report: dict[str, Any],
    caveats: list[str],
    measured: Measurements,
    slow_below: float,
    more: str,
) -> list[str]:
    """In parts: as one string, a page with a single ✓ takes twice the memory."""
    findings = "".join(
        f"<li><strong>{_text(', '.join(each['where']) or 'the fabric')}</strong> ({_text(each['scope'])}): {_text(each['cause'])}. {_text(each['remedy'])}.</li>"
        for each in report["findings"]
    )
    notable = [
        each
        for status in ("fail", "untested", "warn")
        for each in report["checks"]
        if each["status"] == status
    ]
    rest = [each for each in report["checks"] if each["status"] in ("pass", "not_applicable")]
    return [
        HEAD,
        f"<h1>Verdict: {_text(report['verdict'])}</h1>",
        f"<h2>Findings</h2>{f'<ol>{findings}</ol>' if findings else '<p>None.</p>'}",
        *(f"<p>{_text(line)}</p>" for line in caveats),
        more,
        *_maps(measured, slow_below),
        *_cables(report["checks"]),
        f"<h2>Checks</h2>{_checks(notable)}{_folded(f'{len(rest)} that pass or do not apply', _checks(rest))}",
        "</html>",
    ]
