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


def result_of(action: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The action's result, or a failure with one plain message."""
    os.umask(0o022)  # a hardened root's 077 would hide what we install from the users
    try:
        return action()
    except Refusal as refusal:
        return {"failed": True, "msg": str(refusal), "log": refusal.log}
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        return {
            "failed": True,
            "msg": f"The disk is full ({error}). {FREE_SPACE}." if is_full else str(error),
        }


def run_module(module: Any, action: Callable[[], dict[str, Any]]) -> None:
    result = result_of(action)
    (module.fail_json if result.get("failed") else module.exit_json)(**result)
