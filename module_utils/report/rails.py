"""host.rails: whether each node has every rail that the cluster has."""

from __future__ import annotations

from typing import Any

from ..core.text import some_of
from .model import Check

_WANTED = "every rail that the other nodes have, in the same mode"


def checks(host: str, rails: list[str], findings: list[dict[str, Any]]) -> list[Check]:
    return [
        Check(
            "host.rails", host, each["port"], each["status"], each["cause"], _WANTED, each["remedy"]
        )
        for each in findings
    ] or [Check("host.rails", host, None, "pass", f"its rails are {some_of(rails, 8)}", _WANTED)]
