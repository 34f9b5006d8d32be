#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.packages import orders
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: os_packages
short_description: Internal to Shorttail. Install packages from the distribution
description:
  - Never removes a package or restarts a service. Waits for another package tool's lock.
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    orders.ensure(ledger, params["names"], params["components"], params["lock_timeout"])
    return ledger.result()


def main() -> None:
    options = {
        "names": {"type": "list", "elements": "str", "required": True},
        "components": {"type": "list", "elements": "str", "default": []},
        "lock_timeout": {"type": "int", "default": 600},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
