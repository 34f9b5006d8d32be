#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.node import gpu_drivers, rdma_drivers
from ..module_utils.system import limits
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: driver_packages
short_description: Internal to Shorttail. Install the RDMA stack, the GPU driver or the CUDA toolkit, as planned
description:
  - Each install is a transaction, and is written in the ledger.
"""

_PARTS = {
    "rdma": rdma_drivers.converge,
    "driver": gpu_drivers.converge_driver,
    "toolkit": gpu_drivers.converge_toolkit,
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
