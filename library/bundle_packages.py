#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.bundle import packages
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.packages.model import Order

DOCUMENTATION = r"""
module: bundle_packages
short_description: Internal to Shorttail. Download a node's packages for a bundle
description:
  - Takes all that the orders need on a machine with nothing installed. Uses copies of the package tool's settings, and installs nothing.
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    packages.collect([Order(**each) for each in params["orders"]], Path(params["archive"]))
    return {"changed": False}


def main() -> None:
    options = {
        "orders": {"type": "list", "elements": "dict", "required": True},
        "archive": {"type": "path", "required": True},
    }
    module = AnsibleModule(argument_spec=options)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
