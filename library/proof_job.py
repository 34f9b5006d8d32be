#!/usr/bin/python
from __future__ import annotations

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.node import proofs

DOCUMENTATION = r"""
module: proof_job
short_description: Internal to Shorttail. Run this node's rank of a proof job as an ordinary user
description:
  - Run it on all nodes at once, with C(async). Returns C(evidence), with the runtime's counters.
"""


def main() -> None:
    options = {
        "program": {"type": "str", "required": True},
        "user": {"type": "str", "required": True},
        "torchrun_options": {"type": "list", "elements": "str", "default": []},
        "rails": {"type": "list", "elements": "str", "default": []},
        "timeout": {"type": "int", "default": 180},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=False)
    run_module(module, lambda: {"changed": False, "evidence": proofs.job(**module.params)})


if __name__ == "__main__":
    main()
