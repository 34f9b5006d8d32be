#!/usr/bin/python
from __future__ import annotations

from pathlib import Path

from ..module_utils.builds.builder import Build
from ..module_utils.core.commands import LOG_DIRECTORY
from ..module_utils.core.module import run
from ..module_utils.model.releases import USUAL_SECONDS

DOCUMENTATION = r"""
module: source_build
short_description: Internal to Shorttail. Start or rejoin a compile, and wait a while for it
description:
  - Repeat the task until C(done). Returns C(progress) before that, and C(archive) and C(sha256) after.
"""


def act(
    name: str, directory: Path, script: str, wait: int = 20, limit: int = USUAL_SECONDS
) -> dict[str, object]:
    build = Build(name, directory, LOG_DIRECTORY / f"build-{name}.log", limit)
    return {"changed": True, **build.advance(script, wait)}


if __name__ == "__main__":
    run(act)
