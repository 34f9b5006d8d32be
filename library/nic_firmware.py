#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.node import firmware
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: nic_firmware
short_description: Internal to Shorttail. Store settings in ConnectX cards
description:
  - Changes only those that differ, and reads them back. They take effect at the next reset.
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    firmware.converge(ledger, params["cards"])
    return ledger.result()


def main() -> None:
    options = {
        "cards": {"type": "dict", "required": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
