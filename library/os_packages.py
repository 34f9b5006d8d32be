#!/usr/bin/python
from __future__ import annotations

from ..module_utils.core.module import run
from ..module_utils.packages import transactions
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: os_packages
short_description: Internal to Shorttail. Install packages from the distribution
description:
  - Never removes a package or restarts a service. Waits for another package tool's lock.
"""


def act(
    check_mode: bool, names: list[str], components: list[str] | None = None, lock_timeout: int = 600
) -> dict[str, object]:
    ledger = Ledger(check_mode)
    transactions.ensure(ledger, names, components or [], lock_timeout)
    return ledger.result()


if __name__ == "__main__":
    run(act)
