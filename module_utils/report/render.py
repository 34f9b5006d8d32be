"""A report as JSON, JUnit, one HTML page and a few lines for the terminal."""

from __future__ import annotations

import html
import json
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ..files import write_text
from ..plan.model import some_of
from ..plan.tables import aligned

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_JUNIT_TAGS = {
    "fail": "failure",
    "untested": "error",
    "not_applicable": "skipped",
    "warn": "system-out",
}
_COLUMNS = ["status", "id", "host", "port", "found", "remedy"]
_STYLE = (
    "body{font:15px system-ui,sans-serif;margin:2em}table{border-collapse:collapse}"
    "td,th{border:1px solid #bbb;padding:.3em .6em;text-align:left}"
    ".fail{background:#fdd}.untested,.warn{background:#ffd}"
)


def _caveats(report: dict[str, Any]) -> list[str]:
    lines = [f"Not covered by this verdict: {'; '.join(report['not_covered'])}."]
    if report["stand_ins"]:
        lines.append(f"Stand-ins for real machines: {some_of(report['stand_ins'])}.")
    return lines


def junit(report: dict[str, Any]) -> str:
    statuses = [check["status"] for check in report["checks"]]
    counts = {"failures": "fail", "errors": "untested", "skipped": "not_applicable"}
    totals = {name: str(statuses.count(status)) for name, status in counts.items()}
    suite = ElementTree.Element(
        "testsuite", {"name": "shorttail", "tests": str(len(statuses)), **totals}
    )
    for check in report["checks"]:
        case = ElementTree.SubElement(
            suite, "testcase", classname=check["id"], name=check["host"] or "cluster"
        )
        if tag := _JUNIT_TAGS.get(check["status"]):
            ElementTree.SubElement(case, tag).text = ". ".join(
                filter(None, [check["found"], check["remedy"]])
            )
    return _NOT_IN_XML.sub("?", ElementTree.tostring(suite, encoding="unicode")) + "\n"


def page(report: dict[str, Any]) -> str:
    def tag(name: str, text: object) -> str:
        return f"<{name}>{html.escape(str(text or ''))}</{name}>"

    findings = [
        tag("li", f"{', '.join(each['where'])}: {each['cause']}. {each['remedy']}.")
        for each in report["findings"]
    ]
    rows = [
        f'<tr class="{check["status"]}">{"".join(tag("td", check[name]) for name in _COLUMNS)}</tr>'
        for check in report["checks"]
    ]
    return "\n".join(
        [
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Shorttail report</title><style>{_STYLE}</style>',
            tag("h1", f"Verdict: {report['verdict']}"),
            f"<ul>{''.join(findings)}</ul>",
            *(tag("p", line) for line in _caveats(report)),
            f"<table><tr>{''.join(tag('th', name) for name in _COLUMNS)}</tr>",
            *rows,
            "</table></html>\n",
        ]
    )


def summary(report: dict[str, Any], directory: str) -> list[str]:
    groups: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    order = list(dict.fromkeys(check["id"] for check in report["checks"]))
    for check in sorted(report["checks"], key=lambda check: order.index(check["id"])):
        # Passes differ only in their figures, and one of them stands for all.
        detail = "" if check["status"] == "pass" else check["found"]
        groups.setdefault((check["id"], check["status"], detail), []).append(check)
    rows = []
    for (name, status, _), checks in groups.items():
        hosts = [check["host"] for check in checks if check["host"]]
        things = {"qos.switch": "switches", "qos.link": "links", "qos.nic": "ports"}.get(
            name, "nodes"
        )
        where = (
            f"{len(hosts)} {things}" if status == "pass" and len(hosts) > 1 else some_of(hosts, 4)
        )
        remedy = f". {checks[0]['remedy']}." if checks[0]["remedy"] else ""
        rows.append([f"  {status}", name, where, checks[0]["found"] + remedy])
    passed = report["verdict"] == "pass"
    return [
        f"Verdict: {report['verdict']}",
        *aligned(rows),
        *_caveats(report),
        f"Report: {directory}/report.json",
        "Next, on every node: optireduce-run train.py"
        if passed
        else "Next: follow the advice above, then run the same command",
    ]


def write(report: dict[str, Any], directory: Path) -> None:
    write_text(directory / "report.json", json.dumps(report, indent=1, allow_nan=False) + "\n")
    write_text(directory / "junit.xml", junit(report))
    write_text(directory / "report.html", page(report))
