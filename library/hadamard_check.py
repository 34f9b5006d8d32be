#!/usr/bin/python
from __future__ import annotations

from typing import cast

from ..module_utils.checks import hadamard
from ..module_utils.core.module import run
from ..module_utils.core.refusal import Refusal
from ..module_utils.node import proofs

DOCUMENTATION = r"""
module: hadamard_check
short_description: Internal to Shorttail. Compare this node's Hadamard kernels with a plain reference
description:
  - Returns C(evidence), and C(found) with one line for the CPU and one for the GPUs.
"""


def act(gpu: str, strict: bool = False, timeout: int = 180) -> dict[str, object]:
    evidence = cast(hadamard.Kernels, proofs.hadamard(gpu == "required", timeout))
    judged = {kind: hadamard.judge(evidence, kind, gpu) for kind in ("cpu", "gpu")}
    for kind, (status, found, remedy) in judged.items():
        if status == "fail" and strict:
            cause = f"The {kind.upper()} Hadamard kernel does not work: {found}"
            raise Refusal(cause, remedy or "Run the same command again", evidence.get("log"))
    lines = [f"{kind.upper()}: {found}" for kind, (_, found, _) in judged.items()]
    return {"changed": False, "evidence": evidence, "found": lines}


if __name__ == "__main__":
    run(act)
