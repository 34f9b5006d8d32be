#!/usr/bin/python
from __future__ import annotations

from ..module_utils.core.module import run
from ..module_utils.model.plan import PackageRequest
from ..module_utils.packages import transactions
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: package_dry_run
short_description: Internal to Shorttail. Resolve the plan's package requests, and install nothing
description:
  - Uses copies of the package tool's settings, so the node does not change.
  - Returns C(outcomes), with each request's packages or the reason why it would fail.
"""


def act(check_mode: bool, requests: list[PackageRequest]) -> dict[str, object]:
    ledger = Ledger(check_mode)
    outcomes = {each["name"]: transactions.dry_run(ledger, each) for each in requests}
    return {"changed": False, "outcomes": outcomes}


if __name__ == "__main__":
    run(act)
