#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import Refusal, run_module
from ..module_utils.packages import orders
from ..module_utils.packages.model import Order
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: package_rehearsal
short_description: Internal to Shorttail. Try the plan's package orders on paper
description:
  - Uses copies of the package tool's settings, so the node does not change.
  - Returns C(outcomes), with each order's packages or the reason why it would fail.
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    outcomes = {}
    for order in (Order(**each) for each in params["orders"]):
        try:
            outcomes[order.name] = vars(orders.rehearse(ledger, order))
        except Refusal as refusal:
            outcomes[order.name] = {"cause": refusal.cause, "remedy": refusal.remedy}
    return {"changed": False, "outcomes": outcomes}


def main() -> None:
    options = {
        "orders": {"type": "list", "elements": "dict", "required": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
