#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.node import driver_state
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: driver_state
short_description: Internal to Shorttail. Put the installed drivers into use, as far as that takes no reboot
description:
  - Returns C(reasons) why they are not in use yet, C(how) to mend that, and the fabric's C(addresses).
  - C(how) is C(none), C(reboot), C(reload), or C(wait) with a C(remedy).
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    if params["restarted_from"]:
        state = driver_state.confirm(ledger, params["plan"], params["restarted_from"])
    else:
        state = driver_state.advance(ledger, params["plan"], params["reload"])
    return {**ledger.result(), **state}


def main() -> None:
    options = {
        "plan": {"type": "dict", "required": True},
        "reload": {"type": "bool", "default": False},
        "restarted_from": {"type": "dict"},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
