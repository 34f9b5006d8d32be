#!/usr/bin/python
from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from ..module_utils.job.node import Directory
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: job
short_description: Start, watch or stop this node's part of a torchrun job
description:
  - The role C(job) calls it. No rank starts until every node is ready, and any node's failure ends all.
options:
  state:
    description:
      - C(watched) is for the first node. It waits a little, returns C(done) and C(progress), and keeps the job alive for a minute more.
      - C(stopped) returns the C(reason) for which the job ended, unless it ended well. C(absent) also removes its files.
    type: str
    choices: [started, watched, stopped, absent]
    required: true
  run:
    description: The job's name, which all nodes share.
    type: str
    required: true
  work_dir:
    description: The job gets a directory under it.
    type: path
    default: /var/cache/shorttail
  archive:
    description: The job's files, on the node. It is removed afterwards.
    type: path
  user:
    description: Who runs the job.
    type: str
  arguments:
    description: For optireduce-run.
    type: list
    elements: str
  check:
    description: A command that must succeed first.
    type: list
    elements: str
    default: []
  environment:
    description: Variables for both.
    type: dict
    default: {}
  name:
    description: This node's name.
    type: str
  nodes:
    description: Each node's C(name) and fabric C(address), in the order of their ranks.
    type: list
    elements: dict
  token:
    description: A secret that the nodes know each other by.
    type: str
  port:
    description: The TCP port on the first node at which they meet.
    type: int
    default: 29501
  patience:
    description: Seconds to wait for the other nodes.
    type: int
    default: 120
  limit:
    description: Seconds after which the job is ended. With 0, it is not.
    type: int
    default: 0
  beside_others:
    description: Start even if another job is running.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: End a job
  shorttail.cluster.job:
    state: stopped
    run: 20260101-120000
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    directory = Directory(Path(params["work_dir"]), params["run"])
    if params["state"] == "started":
        directory.start(params)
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
