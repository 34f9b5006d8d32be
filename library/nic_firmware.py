#!/usr/bin/python
from __future__ import annotations

from ..module_utils.core.module import run
from ..module_utils.node import firmware
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: nic_firmware
short_description: Internal to Shorttail. Store settings in ConnectX cards
description:
  - Changes only those that differ, and reads them back. They take effect at the next reset.
"""


def act(check_mode: bool, cards: dict[str, dict[str, int]]) -> dict[str, object]:
    ledger = Ledger(check_mode)
    firmware.converge(ledger, cards)
    return ledger.result()


if __name__ == "__main__":
    run(act)
