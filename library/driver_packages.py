#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.host import gpu_stack, limits, rdma_stack
from ..module_utils.host.ledger import Ledger
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: driver_packages
short_description: Internal to Shorttail. Install the RDMA stack, the GPU driver or the CUDA toolkit, as planned
description:
  - Each install is a transaction, and is written in the ledger.
"""

_PARTS = {
    "rdma": rdma_stack.converge,
    "driver": gpu_stack.converge_driver,
    "toolkit": gpu_stack.converge_toolkit,
}


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    _PARTS[params["part"]](ledger, params["wanted"], params["lock_timeout"])
    if params["lift_memlock"]:
        limits.lift(ledger)
    return ledger.result()


def main() -> None:
    options = {
        "part": {"type": "str", "choices": list(_PARTS), "required": True},
        "wanted": {"type": "dict", "required": True},
        "lift_memlock": {"type": "bool", "default": False},
        "lock_timeout": {"type": "int", "default": 600},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
