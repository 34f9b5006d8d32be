#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: conda_link
short_description: Internal to Shorttail. Show the environment to an existing conda
description:
  - An environment of that name which is there already is left alone.
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    link = Path(params["conda_dir"], "envs", Path(params["environment"]).name)
    if link.is_symlink() or not link.exists():
        ledger.link(str(link), params["environment"])
    return ledger.result()


def main() -> None:
    options = {
        "conda_dir": {"type": "path", "required": True},
        "environment": {"type": "path", "required": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
