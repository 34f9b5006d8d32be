#!/usr/bin/python
from __future__ import annotations

from ..module_utils.core.module import run
from ..module_utils.model.plan import BasePlan
from ..module_utils.node import driver_state
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: driver_state
short_description: Internal to Shorttail. Put the installed drivers into use, as far as that takes no reboot
description:
  - Returns C(reasons) why they are not in use yet, C(how) to mend that, and the fabric's C(addresses).
  - C(how) is C(none), C(reboot), C(reload), or C(wait) with a C(remedy).
"""


def act(
    check_mode: bool,
    plan: BasePlan,
    reload: bool = False,
    restarted_from: driver_state.State | None = None,
) -> dict[str, object]:
    ledger = Ledger(check_mode)
    if restarted_from:
        state = driver_state.confirm(ledger, plan, restarted_from)
    else:
        state = driver_state.advance(ledger, plan, reload)
    return {**ledger.result(), **state}


if __name__ == "__main__":
    run(act)
