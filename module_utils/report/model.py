"""The report's format, and how a verdict follows from its checks."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass, field
from typing import Any, Sequence

SCHEMA = 1
_SCOPES = {
    "dpdk.": "port",
    "host.rails": "port",
    "qos.nic": "port",
    "rdma.bandwidth": "port",
    "rdma.incast": "port",
    "rdma.gpu_memory": "port",
    "qos.link": "link",
    "qos.switch": "switch",
}


@dataclass
class Check:
    id: str
    host: str | None
    port: str | None
    status: str  # pass, warn, fail, untested or not_applicable
    found: str
    wanted: str
    remedy: str | None = None
    figures: dict[str, Any] = field(default_factory=dict)


def verdict(checks: list[Check]) -> str:
    statuses = {check.status for check in checks}
    if "fail" in statuses:
        return "fail"
    return "incomplete" if "untested" in statuses or "pass" not in statuses else "pass"


def _joined(
    diagnosed: Sequence[dict[str, Any]], others: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """What the host and QoS checks say of a place that the probes blame is part of that finding."""
    joined = [dict(each) for each in diagnosed]
    by_place = {
        each["where"][0]: each
        for each in joined
        if each["scope"] in ("port", "node") and not each["where"][1:]
    }
    for other in others:
        place = other["where"][0] if other["scope"] == "link" or len(other["where"]) == 1 else None
        if blamed := by_place.get(place):
            blamed["cause"] += f"; {other['cause']}"
            blamed["remedy"] += f". {other['remedy']}" * (other["remedy"] not in blamed["remedy"])
        else:
            joined.append(other)
            by_place.update({place: other} if place and other["scope"] == "port" else {})
    return joined


def _at_their_links(found: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """What is wrong with one port of a switch is the same fault as on the cable that ends there."""
    links = {each["where"][-1]: each for each in found if each["scope"] == "link"}
    kept = []
    for each in found:
        ports = (
            set(re.findall(r"\bon (\S+),", each["cause"])) if each["scope"] == "switch" else set()
        )
        link = (
            links.get(f"{each['where'][0]}/{min(ports)}")
            if len(ports) == 1 and not each["where"][1:]
            else None
        )
        if link and each["cause"].startswith("on "):
            link["cause"] += f"; {each['where'][0]}: {each['cause']}"
        else:
            kept.append(each)
    return kept


def _hints(checks: list[Check], diagnosed: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A warning is no finding by itself, but may say why a port or a node is blamed."""
    blamed = {
        each["where"][0]
        for each in diagnosed
        if each["scope"] in ("port", "node") and not each["where"][1:]
    }
    return [
        {
            "scope": "port" if check.port else "node",
            "where": [place],
            "cause": check.found,
            "remedy": check.remedy,
        }
        for check in checks
        if check.status in ("warn", "untested")
        and check.id in ("host.pcie", "host.wire", "host.clock")
        for place in {f"{check.host}/{check.port}" if check.port else check.host} & blamed
    ]


def findings(checks: list[Check]) -> list[dict[str, Any]]:
    """Failures with one cause make one finding. RDMA's come from its diagnosis."""
    places: dict[tuple[str, str, str | None], list[str]] = {}
    for check in (
        check for check in checks if check.status == "fail" and check.id != "rdma.reachability"
    ):
        scope = next(
            (each for start, each in _SCOPES.items() if check.id.startswith(start)),
            "node" if check.host else "fabric",
        )
        place = f"{check.host}/{check.port}" if scope in ("port", "link") else check.host
        places.setdefault((scope, check.found, check.remedy), []).extend(
            filter(None, [place, check.figures.get("peer")])
        )
    return [
        {"scope": scope, "where": list(dict.fromkeys(where)), "cause": cause, "remedy": remedy}
        for (scope, cause, remedy), where in places.items()
    ]


def report(
    checks: list[Check],
    stand_ins: list[str],
    not_covered: list[str],
    diagnosed: Sequence[dict[str, Any]] = (),
) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "verdict": verdict(checks),
        "checks": [asdict(check) for check in checks],
        "findings": _joined(
            diagnosed, _at_their_links(findings(checks)) + _hints(checks, diagnosed)
        ),
        "stand_ins": stand_ins,
        "not_covered": not_covered,
    }
