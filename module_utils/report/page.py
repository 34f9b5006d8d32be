"""The report as one HTML file. It asks for nothing outside itself, has no script, and needs no colour."""

from __future__ import annotations

import html
import itertools
from collections import Counter
from typing import Any, Iterable

from ..rdma import probes, symptoms
from ..rdma.symptoms import HEALTHY, Way
from ..switches.names import in_order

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


def _small_map(ports: list[str], found: dict[Way, str], pairs: dict[Way, probes.Pair]) -> str:
    def cell(way: Way) -> str:
        if way not in found:
            return "<td></td>"
        rate = f" {min(rates.values()):.3g}" if (rates := pairs[way].gbps) else ""
        return f'<td class="{found[way]}">{_MARKS[found[way]]}{rate}</td>'

    rows = "".join(
        f"<tr><th>{_text(source)}</th>{''.join(cell((source, target)) for target in ports)}</tr>"
        for source in ports
    )
    return f'<table class="map"><thead><tr><td></td>{"".join(f"<th>{_text(each)}</th>" for each in ports)}</tr></thead>{rows}</table>'


def _labels(ports: list[str], found: dict[Way, str]) -> list[str]:
    """The rows that are mostly bad, and where there is room some others, for scale."""
    counts = Counter(source for (source, _), kind in found.items() if kind != HEALTHY)
    bad = [counts[source] for source in ports]
    usual = sorted(bad)[len(bad) // 2]
    worst = [row for row, count in enumerate(bad) if count > 4 + 2 * usual]
    rows: list[int] = []
    for row in (*worst, *range(0, len(ports), 32)):
        rows += [row] if all(abs(row - other) >= 3 for other in rows) else []
    return [
        f'<text x="-4" y="{_CELL * row + 6}" text-anchor="end" font-weight="{700 if row in worst else 400}">{_text(ports[row][-24:])}</text>'
        for row in rows
    ]


def _large_map(ports: list[str], found: dict[Way, str]) -> str:
    """Runs of like cells are one stroke."""
    strokes: dict[str, list[str]] = {}
    places = {port: at for at, port in enumerate(ports)}
    cells = sorted(
        (places[source], places[target], kind) for (source, target), kind in found.items()
    )
    for (row, _, kind), run in itertools.groupby(
        enumerate(cells), lambda each: (each[1][0], each[1][1] - each[0], each[1][2])
    ):
        columns = [column for _, (_, column, _) in run]
        strokes.setdefault(kind, []).append(
            f"M{columns[0]} {row}h{len(columns)}v1h-{len(columns)}z"
        )
    labels = _labels(ports, found)
    size = _CELL * len(ports)
    paths = "".join(f'<path class="{kind}" d="{"".join(each)}"/>' for kind, each in strokes.items())
    return (
        f'<svg viewBox="-160 -8 {size + 162} {size + 10}" width="{size + 162}" role="img" aria-label="The findings above, as a picture">'
        f'<g transform="scale({_CELL})" shape-rendering="crispEdges">{paths}</g><rect width="{size}" height="{size}" fill="none" stroke="#888"/>{"".join(labels)}</svg>'
    )


def _maps(listed: list[dict[str, Any]], slow_below: float) -> list[str]:
    pairs, found = symptoms.of(probes.of(listed), slow_below)
    by_rail: dict[object, dict[Way, str]] = {}
    for way, pair in pairs.items():
        by_rail.setdefault(pair.rail, {})[way] = found[way]
    key = " ".join(
        f'<span class="key {kind}">{mark} {kind}</span>'
        for kind, mark in _MARKS.items()
        if kind in found.values()
    )
    parts = [
        f"<h2>Rails</h2><p>A row sends, and a column receives. Numbers are Gbit/s; a blank pair was not in the sample. {key}</p>"
    ] * bool(pairs)
    for rail, own in by_rail.items():
        ports, bad = (
            in_order({port for way in own for port in way}),
            sum(each != HEALTHY for each in own.values()),
        )
        title = f"{'Across rails' if rail is None else f'Rail {rail}'}: {f'{bad} of {len(own)} pairs are not healthy' if bad else f'all {len(own)} pairs are healthy'}"
        if len(ports) <= _MOST_IN_A_TABLE:
            parts.append(
                f"<figure><figcaption>{_text(title)}</figcaption>{_small_map(ports, own, pairs)}</figure>"
            )
        else:
            parts.append(
                f"<details{' open' * bool(bad)}><summary><strong>{_text(title)}</strong></summary>{_large_map(ports, own)}</details>"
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
    listed: list[dict[str, Any]],
    slow_below: float,
    more: str,
) -> str:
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
    return "\n".join(
        [
            HEAD,
            f"<h1>Verdict: {_text(report['verdict'])}</h1>",
            f"<h2>Findings</h2>{f'<ol>{findings}</ol>' if findings else '<p>None.</p>'}",
            *(f"<p>{_text(line)}</p>" for line in caveats),
            more,
            *_maps(listed, slow_below),
            *_cables(report["checks"]),
            f"<h2>Checks</h2>{_checks(notable)}{_folded(f'{len(rest)} that pass or do not apply', _checks(rest))}",
            "</html>\n",
        ]
    )
