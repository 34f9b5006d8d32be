#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.node import ports
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: fabric_ports
short_description: Internal to Shorttail. Set the fabric ports' addresses, MTU, ARP policy and routes, now and at boot
description:
  - A setting of ours that is no longer listed goes back to what it was. So does all of this run's work if any of it fails.
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    ports.converge(ledger, params["ports"])
    return ledger.result()


def main() -> None:
    options = {
        "ports": {"type": "list", "elements": "dict", "required": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
