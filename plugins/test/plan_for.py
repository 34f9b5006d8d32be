"""The test `plan_for`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..plugin_utils.specs import PROJECT

DOCUMENTATION = r"""
name: plan_for
short_description: Internal to Shorttail. Whether a run's plan serves a role that installs these parts
description: A playbook's plan serves every role. One that was made for a role serves only that role's parts.
"""


def plan_for(run: Mapping[str, Any] | None, parts: list[str], callers: list[str]) -> bool:
    """`callers` are the paths of the roles that included this one. One of ours has planned for it."""
    if not run or not run["is_for_a_role"]:
        return bool(run)
    if any(Path(each).resolve().parent == PROJECT / "roles" for each in callers):
        return True
    return set(parts) <= set(run["parts"]) if parts else not run["parts"]


class TestModule:
    def tests(self) -> dict[str, Callable[..., bool]]:
        return {"plan_for": plan_for}
