#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.host import facts
from ..module_utils.module import AnsibleModule
from ..module_utils.plan.model import words
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: node_facts
short_description: Read what the plan needs to know about a node
description:
  - Returns C(node), with the system, ports, NUMA nodes, hugepages, disks and installed releases.
options:
  prefix:
    description: Where releases are kept on the node.
    type: path
    required: true
  work_dir:
    description: Where builds and downloads go on the node.
    type: path
    required: true
  users:
    description: Accounts to look for.
    type: list
    elements: str
    default: []
  firmware:
    description: Whether to read the ConnectX cards' stored settings, which takes seconds for each.
    type: bool
    default: false
  conda_dir:
    description: Where an existing conda may be.
    type: path
    default: ""
"""

EXAMPLES = r"""
- name: Read the node
  shorttail.cluster.node_facts:
    prefix: /opt/shorttail
    work_dir: /var/cache/shorttail
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    users = words(params["users"])
    node = facts.gather(
        params["prefix"], params["work_dir"], users, params["firmware"], params["conda_dir"]
    )
    return {"changed": False, "node": node}


def main() -> None:
    options = {
        "prefix": {"type": "path", "required": True},
        "work_dir": {"type": "path", "required": True},
        "users": {"type": "list", "elements": "str", "default": []},
        "firmware": {"type": "bool", "default": False},
        "conda_dir": {"type": "path", "default": ""},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
