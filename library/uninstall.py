#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.host import uninstall
from ..module_utils.host.ledger import Ledger
from ..module_utils.module import AnsibleModule
from ..module_utils.plan.model import words
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: uninstall
short_description: Remove what Shorttail added to a node, and nothing else
description:
  - Returns C(staying), what it left and why.
options:
  prefix:
    description: Where releases are kept on the node.
    type: path
    required: true
  work_dir:
    description: Where builds and downloads go on the node.
    type: path
    required: true
  consents:
    description: The consents. C(busy_nodes) and C(firmware) matter here.
    type: list
    elements: raw
    default: []
  lock_timeout:
    description: Seconds to wait for the package lock.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Uninstall
  shorttail.cluster.uninstall:
    prefix: /opt/shorttail
    work_dir: /var/cache/shorttail
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    directories = Path(params["prefix"]), Path(params["work_dir"])
    staying = uninstall.uninstall(
        ledger, *directories, words(params["consents"]), params["lock_timeout"]
    )
    return {**ledger.result(), "staying": staying}


def main() -> None:
    options = {
        "prefix": {"type": "path", "required": True},
        "work_dir": {"type": "path", "required": True},
        "consents": {"type": "list", "elements": "raw", "default": []},
        "lock_timeout": {"type": "int", "default": 600},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
