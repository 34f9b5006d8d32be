"""A report as JSON, JUnit, one HTML page and a few lines for the terminal."""

from __future__ import annotations

import html
import itertools
import json
from pathlib import Path
from typing import Any, Iterable
from xml.etree import ElementTree

from ..benchmark import render as benchmark
from ..core.files import replacing, write_text
from ..core.refusal import Refusal
from ..core.saved import printable, read_json
from ..core.text import aligned, some_of
from ..rdma import probes
from .page import HEAD
from .page import page as html_page

BENCHMARK = "benchmark.json"
# What rendering raises on a saved file that is not in our form.
_MISSHAPEN = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_JUNIT_TAGS = {
    "fail": "failure",
    "untested": "error",
    "not_applicable": "skipped",
    "warn": "system-out",
}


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
            suite,
            "testcase",
            classname=check["id"],
            name="/".join(
                filter(
                    None,
                    [
                        check["host"],
                        check["id"].startswith(("qos.", "rdma.", "host.pcie", "host.wire"))
                        and check["port"],
                    ],
                )
            )
            or "cluster",
        )
        if tag := _JUNIT_TAGS.get(check["status"]):
            ElementTree.SubElement(case, tag).text = ". ".join(
                filter(None, [check["found"], check["remedy"]])
            )
    return printable(ElementTree.tostring(suite, encoding="unicode")) + "\n"


def page(
    report: dict[str, Any],
    measured: probes.Measurements | None = None,
    slow_below: float = 0.9,
    more: str = "",
) -> list[str]:
    parts = html_page(report, _caveats(report), measured or probes.Measurements(), slow_below, more)
    return list(map(printable, parts))


def summary(report: dict[str, Any], directory: str) -> list[str]:
    groups: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    order = list(dict.fromkeys(check["id"] for check in report["checks"]))
    for check in sorted(report["checks"], key=lambda check: order.index(check["id"])):
        # Passes differ only in their figures, and one of them stands for all.
        detail = "" if check["status"] == "pass" else check["found"]
        groups.setdefault((check["id"], check["status"], detail), []).append(check)
    rows, left_out = [], []
    for (name, status, _), checks in groups.items():
        if status == "not_applicable" and name.startswith("host."):
            left_out.append(name)
            continue
        hosts = [check["host"] for check in checks if check["host"]]
        hosts = hosts if status == "pass" else list(dict.fromkeys(hosts))
        things = {
            "qos.switch": "switches",
            "qos.link": "links",
            "qos.nic": "ports",
            "rdma.reachability": "ports",
            "rdma.bandwidth": "ports",
            "rdma.incast": "ports",
            "rdma.gpu_memory": "ports",
            "host.pcie": "ports",
            "host.wire": "ports",
        }.get(name, "nodes")
        where = (
            f"{len(hosts)} {things}" if status == "pass" and len(hosts) > 1 else some_of(hosts, 4)
        )
        remedy = f". {checks[0]['remedy']}." if checks[0]["remedy"] else ""
        rows.append([f"  {status}", name, where, checks[0]["found"] + remedy])
    passed = report["verdict"] == "pass"
    can_train = any(
        check["id"] == "optireduce.training" and check["status"] == "pass"
        for check in report["checks"]
    )
    lines = [
        f"Verdict: {report['verdict']}",
        *aligned(rows),
        *([f"Not applicable here: {', '.join(dict.fromkeys(left_out))}."] if left_out else []),
        *(
            f"FINDING {some_of(each['where']) or 'the fabric'} ({each['scope']}): {each['cause']}. {each['remedy']}."
            for each in report["findings"]
        ),
        *_caveats(report),
        f"Report: {directory}/report.json",
        *(["Next, on every node: optireduce-run train.py"] if passed and can_train else []),
        *([] if passed else ["Next: follow the advice above, then run the same command"]),
    ]
    return list(map(printable, lines))


def _write_parts(path: Path, parts: Iterable[str]) -> None:
    """A large cluster's file is never in memory as one string."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(parts)


def _write_page(directory: Path, parts: list[str]) -> None:
    _write_parts(directory / "report.html", (f"{each}\n" for each in parts))


def write(
    report: dict[str, Any],
    directory: Path,
    listed: Iterable[dict[str, Any]] = (),
    slow_below: float = 0.9,
    cabling: dict[str, str] | None = None,
) -> None:
    saved = {
        "schema": probes.SCHEMA,
        "cabling": cabling or {},
        "slow_below": round(100 * slow_below),
    }
    write_text(directory / probes.FABRIC, json.dumps(saved, indent=1) + "\n")
    measured = probes.Measurements()
    probes.write(directory / "probes.jsonl", measured.noting(listed))
    encoded = json.JSONEncoder(indent=1, allow_nan=False).iterencode(report)
    _write_parts(directory / "report.json", itertools.chain(encoded, "\n"))
    write_text(directory / "junit.xml", junit(report))
    _write_page(directory, page(report, measured, slow_below, _benchmark(directory)))


def _left_out(path: Path, error: Exception) -> str:
    cause = error.cause if isinstance(error, Refusal) else f"{path} cannot be read"
    return f"<p>{html.escape(cause)}.</p>"


def _benchmark(directory: Path) -> str:
    """The last one's figures stay in the page, under their own date."""
    saved = directory / BENCHMARK
    try:
        return benchmark.section(read_json(saved, "Remove it")) if saved.exists() else ""
    except (Refusal, *_MISSHAPEN) as error:
        return _left_out(saved, error)


def write_page_again(directory: Path) -> None:
    """With a new benchmark, and the last proof if there was one. A damaged proof costs no benchmark."""
    saved, listed = directory / "report.json", directory / "probes.jsonl"
    more = _benchmark(directory)
    try:
        if saved.exists():
            report = read_json(saved, "Run `make verify`")
            limit = probes.fabric_beside(listed).get("slow_below", 90) / 100
            measured = probes.read_file(listed) if listed.exists() else None
            _write_page(directory, page(report, measured, limit, more))
            return
    except (Refusal, *_MISSHAPEN) as error:
        more = _left_out(saved, error) + more
    _write_page(directory, [HEAD, printable(more), "</html>"])
