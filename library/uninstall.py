#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.core.text import words
from ..module_utils.node import uninstall
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: uninstall
short_description: Internal to Shorttail. Remove what Shorttail added to a node, and nothing else
description:
  - Returns C(staying), what it left and why.
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    directories = Path(params["prefix"]), Path(params["work_dir"])
    staying = uninstall.uninstall(
        ledger, *directories, words(params["consents"]), params["lock_timeout"]
    )
    return {**ledger.result(), "staying": staying}


def main() -> None:
    options = {
        "prefix": {"type": "path", "default": "/opt/shorttail"},
        "work_dir": {"type": "path", "default": "/var/cache/shorttail"},
        "consents": {"type": "list", "elements": "raw", "default": []},
        "lock_timeout": {"type": "int", "default": 600},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
