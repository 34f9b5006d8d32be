#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.node import hugepages
from ..module_utils.system import limits
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: hugepages
short_description: Internal to Shorttail. Reserve 2 MiB hugepages now and at boot, and lift the limit on locked memory
description:
  - Lowers no count but one that it raised. Returns C(pages), the numbers that the kernel granted.
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    granted = hugepages.reserve(
        ledger, {str(node): int(count) for node, count in params["pages"].items()}
    )
    if params["lift_memlock"]:
        limits.lift(ledger)
    return {**ledger.result(), "pages": granted}


def main() -> None:
    options = {
        "pages": {"type": "dict", "required": True},
        "lift_memlock": {"type": "bool", "default": False},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
