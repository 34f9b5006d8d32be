#!/usr/bin/python
from __future__ import annotations

import os
from pathlib import Path

from ..module_utils.core.environment import hand_over
from ..module_utils.core.module import run
from ..module_utils.core.text import words
from ..module_utils.node import facts

DOCUMENTATION = r"""
module: node_facts
short_description: Internal to Shorttail. Read what the plan needs to know about a node
description:
  - Returns C(node), with the system, ports, NUMA nodes, hugepages, disks and installed releases.
"""


def act(
    check_mode: bool,
    prefix: Path,
    work_dir: Path,
    users: list[str] | None = None,
    environment: dict[str, str] | None = None,
    firmware: bool = False,
    conda_dir: str = "",
) -> dict[str, object]:
    conda_dir = os.path.expanduser(os.path.expandvars(conda_dir))  # noqa: PTH111 (it may be empty)
    node = facts.gather(str(prefix), str(work_dir), words(users), firmware, conda_dir)
    handed = hand_over(environment) if environment else {}
    return {"changed": False, "node": node, "environment": handed}


if __name__ == "__main__":
    run(act)
