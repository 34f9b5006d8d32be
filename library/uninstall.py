#!/usr/bin/python
from __future__ import annotations

from pathlib import Path

from ..module_utils.core.module import run
from ..module_utils.core.text import words
from ..module_utils.node import uninstall
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: uninstall
short_description: Internal to Shorttail. Remove what Shorttail added to a node, and nothing else
description:
  - Returns C(staying), what it left and why.
"""


def act(
    check_mode: bool,
    prefix: Path = Path("/opt/shorttail"),
    work_dir: Path = Path("/var/cache/shorttail"),
    consents: list[object] | None = None,
    lock_timeout: int = 600,
) -> dict[str, object]:
    ledger = Ledger(check_mode)
    staying = uninstall.uninstall(ledger, prefix, work_dir, words(consents), lock_timeout)
    return {**ledger.result(), "staying": staying}


if __name__ == "__main__":
    run(act)
