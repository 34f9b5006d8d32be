"""Failures that a user can act on."""

from __future__ import annotations

import errno
import os
from typing import Any, Callable

from .redaction import redact


class Refusal(Exception):
    """What was found, and what to do about it."""

    def __init__(self, cause: str, remedy: str, log: str | None = None) -> None:
        self.cause = redact(cause)
        self.remedy = redact(remedy)
        super().__init__(f"{self.cause}. {self.remedy}.")
        self.log = log


FREE_SPACE = "Free some space, or point shorttail_prefix and shorttail_work_dir at a larger disk"


def run_module(module: Any, action: Callable[[], dict[str, Any]]) -> None:
    """End an Ansible module with the action's result, or with one plain message."""
    os.umask(0o022)  # a hardened root's 077 would hide what we install from the users
    try:
        result = action()
    except Refusal as refusal:
        module.fail_json(msg=str(refusal), log=refusal.log)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            module.fail_json(msg=f"The disk is full ({error}). {FREE_SPACE}.")
        module.fail_json(msg=str(error))
    else:
        module.exit_json(**result)
