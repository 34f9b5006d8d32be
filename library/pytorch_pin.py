#!/usr/bin/python
from __future__ import annotations

from pathlib import Path

from ..module_utils.builds import pins, python_packages
from ..module_utils.core.module import run

DOCUMENTATION = r"""
module: pytorch_pin
short_description: Internal to Shorttail. Keep pip and conda from replacing an environment's PyTorch
description:
  - Pins the version that is installed, and keeps the user's pins of other packages.
  - Returns C(has_packages), so that a deploy with no C(optireduce_packages) need not look for any to remove.
"""


def act(check_mode: bool, environment: Path) -> dict[str, object]:
    changed = pins.hold(environment.resolve(), check_mode)
    return {
        "changed": bool(changed),
        "diff": {"prepared": "\n".join(changed)},
        "has_packages": (environment / python_packages.FOLDER).exists(),
    }


if __name__ == "__main__":
    run(act)
