"""A process that outlives the module which started it."""

from __future__ import annotations

import os


def detach() -> None:
    """For a child that has just been forked. Ansible waits until the module's output is closed."""
    os.setsid()
    for each in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), each)
    os.chdir("/")
