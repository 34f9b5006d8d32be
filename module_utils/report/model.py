"""The report's format, and how a verdict follows from its checks."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

SCHEMA = 1
_SCOPES = {"dpdk.": "port", "qos.nic": "port", "qos.link": "link", "qos.switch": "switch"}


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


def findings(checks: list[Check]) -> list[dict[str, Any]]:
    """Failures with one cause make one finding."""
    places: dict[tuple[str, str, str | None], list[str]] = {}
    for check in (check for check in checks if check.status == "fail"):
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


def report(checks: list[Check], stand_ins: list[str], not_covered: list[str]) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "verdict": verdict(checks),
        "checks": [asdict(check) for check in checks],
        "findings": findings(checks),
        "stand_ins": stand_ins,
        "not_covered": not_covered,
    }
