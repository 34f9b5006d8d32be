#!/usr/bin/python
from __future__ import annotations

from ..module_utils.core.module import run
from ..module_utils.node import hugepages
from ..module_utils.system import limits
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: hugepages
short_description: Internal to Shorttail. Reserve 2 MiB hugepages now and at boot, and lift the limit on locked memory
description:
  - Lowers no count but one that it raised. Returns C(pages), the numbers that the kernel granted.
"""


def act(check_mode: bool, pages: dict[str, int], lift_memlock: bool = False) -> dict[str, object]:
    ledger = Ledger(check_mode)
    granted = hugepages.reserve(ledger, pages)
    if lift_memlock:
        limits.lift(ledger)
    return {**ledger.result(), "pages": granted}


if __name__ == "__main__":
    run(act)
