#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.core import environment
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.core.text import words
from ..module_utils.node import facts

DOCUMENTATION = r"""
module: node_facts
short_description: Internal to Shorttail. Read what the plan needs to know about a node
description:
  - Returns C(node), with the system, ports, NUMA nodes, hugepages, disks and installed releases.
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    users = words(params["users"])
    node = facts.gather(
        params["prefix"], params["work_dir"], users, params["firmware"], params["conda_dir"]
    )
    given = params["environment"]
    return {
        "changed": False,
        "node": node,
        "environment": environment.hand_over(given) if given else {},
    }


def main() -> None:
    options = {
        "prefix": {"type": "path", "required": True},
        "work_dir": {"type": "path", "required": True},
        "users": {"type": "list", "elements": "str", "default": []},
        "environment": {"type": "dict", "default": {}},
        "firmware": {"type": "bool", "default": False},
        "conda_dir": {"type": "path", "default": ""},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
