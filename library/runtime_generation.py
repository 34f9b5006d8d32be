#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.builds import generations
from ..module_utils.builds.releases import Store
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module

DOCUMENTATION = r"""
module: runtime_generation
short_description: Internal to Shorttail. Note the releases in use, or go back to the earlier ones
description:
  - A generation is the DPDK, runtime, Hadamard kernels, environment and PyTorch that a deploy ended with. A running job keeps its files.
"""


def act(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    store = Store(Path(params["prefix"]))
    if params["state"] == "settled":
        generations.settle(store, check_mode)
        return {"changed": False}
    changes = generations.roll_back(store, check_mode)
    return {"changed": bool(changes), "changes": changes, "diff": {"prepared": "\n".join(changes)}}


def main() -> None:
    options = {
        "state": {"type": "str", "choices": ["settled", "rolled_back"], "required": True},
        "prefix": {"type": "path", "default": "/opt/shorttail"},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, module.check_mode))


if __name__ == "__main__":
    main()
