#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any, cast

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.jobs.node import Directory, Launch, held

DOCUMENTATION = r"""
module: job
short_description: Internal to Shorttail. Start, stop, list, pack or remove this node's part of a torchrun job
description:
  - The role C(job) calls it. No rank starts until every node is ready, and any node's failure ends all.
"""


def act(params: dict[str, Any]) -> dict[str, object]:
    state, work_dir = params["state"], Path(params["work_dir"])
    if state == "listed":
        return {"held": held(work_dir, params["patience"])}
    directory = Directory(work_dir, params["run"])
    if state == "started":
        return {"follower": directory.start(cast(Launch, params))}
    if state == "packed":
        return {"unread": directory.pack(int(params["user"])), "archive": str(directory.archive)}
    if state == "fetched":
        directory.archive.unlink(missing_ok=True)
        return {}
    outcome = directory.stop()
    return {"changed": directory.remove()} if state == "absent" else outcome


def main() -> None:
    options = {
        "state": {
            "type": "str",
            "choices": ["started", "stopped", "listed", "packed", "fetched", "absent"],
            "required": True,
        },
        "run": {"type": "str", "default": ""},
        "work_dir": {"type": "path", "default": "/var/cache/shorttail"},
        "archive": {"type": "path"},
        "script": {"type": "str", "default": ""},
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
