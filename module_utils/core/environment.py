"""The variables that hold a secret, such as a proxy's URL, on their way to a node's modules.

Ansible puts a task's environment on the command line, which sudo logs and every user can list.
These wait in a file instead, which only root reads and a reboot removes.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Mapping

from . import redaction
from .files import read_text, replacing

PATH = Path("/run/shorttail-environment.json")
_POINTER = "SHORTTAIL_ENVIRONMENT"


def hand_over(variables: Mapping[str, object], path: Path = PATH) -> dict[str, object]:
    """Returns the environment to give the later tasks."""
    secret = {
        name: str(value)
        for name, value in variables.items()
        if any(redaction.secrets_in(value, name, in_environment=True))
        or redaction.redact(str(value)) != str(value)
    }
    if not secret:
        path.unlink(missing_ok=True)
        return dict(variables)
    with replacing(path) as partial:
        partial.touch(0o600)
        partial.write_text(json.dumps(secret))
    harmless = {name: value for name, value in variables.items() if name not in secret}
    return {**harmless, _POINTER: str(path)}


def take_up() -> None:
    """The controller has no such file: its tasks that download are given the variables themselves."""
    if _POINTER in os.environ:
        given = json.loads(read_text(Path(os.environ[_POINTER]), "{}"))
        redaction.learn(given, "environment")
        os.environ.update(given)
    redaction.learn(os.environ)
