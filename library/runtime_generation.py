#!/usr/bin/python
from __future__ import annotations

from pathlib import Path

from ..module_utils.builds import generations
from ..module_utils.builds.releases import Store
from ..module_utils.core.module import run

DOCUMENTATION = r"""
module: runtime_generation
short_description: Internal to Shorttail. Note the releases in use, or go back to the earlier ones
description:
  - A generation is the DPDK, runtime, Hadamard kernels, environment and PyTorch that a deploy ended with. A running job keeps its files.
"""


def act(
    check_mode: bool, prefix: Path = Path("/opt/shorttail"), roll_back: bool = False
) -> dict[str, object]:
    if not roll_back:
        generations.settle(Store(prefix), check_mode)
        return {"changed": False}
    changes = generations.roll_back(Store(prefix), check_mode)
    return {"changed": bool(changes), "changes": changes, "diff": {"prepared": "\n".join(changes)}}


if __name__ == "__main__":
    run(act)
