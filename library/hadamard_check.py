#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import Refusal, run_module
from ..module_utils.node import proofs
from ..module_utils.report import hadamard

DOCUMENTATION = r"""
module: hadamard_check
short_description: Internal to Shorttail. Compare this node's Hadamard kernels with a plain reference
description:
  - Returns C(evidence), and C(found) with one line for the CPU and one for the GPUs.
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    evidence = proofs.hadamard(params["gpu"] == "required", params["timeout"])
    judged = hadamard.judge(evidence, params["gpu"], ("fail", "it printed nothing", None))
    for kind, (status, found, remedy) in judged.items():
        if status == "fail" and params["strict"]:
            cause = f"The {kind.upper()} Hadamard kernel does not work: {found}"
            raise Refusal(cause, remedy or "Run the same command again", evidence.get("log"))
    lines = [f"{kind.upper()}: {found}" for kind, (_, found, _) in judged.items()]
    return {"changed": False, "evidence": evidence, "found": lines}


def main() -> None:
    options = {
        "gpu": {"type": "str", "choices": ["required", "off", "absent"], "required": True},
        "strict": {"type": "bool", "default": False},
        "timeout": {"type": "int", "default": 180},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=False)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
