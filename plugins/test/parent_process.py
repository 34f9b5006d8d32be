"""The test `parent_process`."""

from __future__ import annotations

import os
from collections.abc import Callable

DOCUMENTATION = r"""
name: parent_process
short_description: Internal to Shorttail. Whether the task's process is still the child of this one
description: A task outlives an Ansible that is killed, and a loop in it would go on for ever.
"""


class TestModule:
    def tests(self) -> dict[str, Callable[[int], bool]]:
        return {"parent_process": lambda process: os.getppid() == process}
