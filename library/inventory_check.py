#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.module import AnsibleModule
from ..module_utils.plan import inventory
from ..module_utils.qos import written
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: inventory_check
short_description: Refuse an inventory that names no node
description:
  - Catches an empty or misspelt C(gpu_nodes) group, and a limit that matches none of it.
options:
  groups:
    description: Ansible's C(groups) variable.
    type: dict
    required: true
  sources:
    description: The inventory's files and directories.
    type: list
    elements: str
    default: []
  limit:
    description: The limit pattern, if any.
    type: str
  limited_to:
    description: The hosts that the limit matches.
    type: list
    elements: str
    default: []
  switches_suffice:
    description: Whether the run has something to do with switches alone.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Check the inventory
  shorttail.cluster.inventory_check:
    groups: "{{ groups }}"
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    inventory.check_marks(params["sources"])
    for source in (each for each in map(Path, params["sources"]) if each.exists()):
        written.check_inventory(source)
    inventory.check(
        params["groups"], params["limit"], params["limited_to"], params["switches_suffice"]
    )
    return {"changed": False}


def main() -> None:
    options = {
        "groups": {"type": "dict", "required": True},
        "sources": {"type": "list", "elements": "str", "default": []},
        "limit": {"type": "str"},
        "limited_to": {"type": "list", "elements": "str", "default": []},
        "switches_suffice": {"type": "bool", "default": False},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
