#!/usr/bin/python
from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any, cast

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.jobs.node import Directory, Launch

DOCUMENTATION = r"""
module: job
short_description: Internal to Shorttail. Start, watch or stop this node's part of a torchrun job
description:
  - The role C(job) calls it. No rank starts until every node is ready, and any node's failure ends all.
"""


def act(params: dict[str, Any]) -> dict[str, object]:
    directory = Directory(Path(params["work_dir"]), params["run"])
    if params["state"] == "started":
        directory.start(cast(Launch, params))
        return {"changed": False}
    if params["state"] == "watched":
        return {"changed": False, **directory.watch()}
    outcome = directory.stop()
    if params["state"] == "absent" and directory.path.exists():
        shutil.rmtree(directory.path)
    return {"changed": False, **outcome}


def main() -> None:
    options = {
        "state": {
            "type": "str",
            "choices": ["started", "watched", "stopped", "absent"],
            "required": True,
        },
        "run": {"type": "str", "required": True},
        "work_dir": {"type": "path", "default": "/var/cache/shorttail"},
        "archive": {"type": "path"},
        "user": {"type": "str"},
        "arguments": {"type": "list", "elements": "str"},
        "check": {"type": "list", "elements": "str", "default": []},
        "environment": {"type": "dict", "default": {}},
        "name": {"type": "str"},
        "nodes": {"type": "list", "elements": "dict"},
        "token": {"type": "str", "no_log": True},
        "port": {"type": "int", "default": 29501},
        "patience": {"type": "int", "default": 120},
        "limit": {"type": "int", "default": 0},
        "beside_others": {"type": "bool", "default": False},
    }
    needed = ("archive", "user", "arguments", "name", "nodes", "token")
    module = AnsibleModule(argument_spec=options, required_if=[("state", "started", needed)])
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
