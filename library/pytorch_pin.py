#!/usr/bin/python
from __future__ import annotations

from pathlib import Path

from ..module_utils.builds import pins
from ..module_utils.core.module import run

DOCUMENTATION = r"""
module: pytorch_pin
short_description: Internal to Shorttail. Keep pip and conda from replacing an environment's PyTorch
description:
  - Pins the version that is installed, and keeps the user's pins of other packages.
"""


def act(check_mode: bool, environment: Path) -> dict[str, object]:
    changed = pins.hold(environment.resolve(), check_mode)
    return {"changed": bool(changed), "diff": {"prepared": "\n".join(changed)}}


if __name__ == "__main__":
    run(act)
