#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.builds import pins
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module

DOCUMENTATION = r"""
module: pytorch_pin
short_description: Internal to Shorttail. Keep pip and conda from replacing an environment's PyTorch
description:
  - Pins the version that is installed, and keeps the user's pins of other packages.
"""


def act(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    changed = pins.hold(Path(params["environment"]).resolve(), check_mode)
    return {"changed": bool(changed), "diff": {"prepared": "\n".join(changed)}}


def main() -> None:
    options = {"environment": {"type": "path", "required": True}}
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, module.check_mode))


if __name__ == "__main__":
    main()
