#!/usr/bin/python
from __future__ import annotations

from pathlib import Path

from ..module_utils.builds import conda
from ..module_utils.builds.releases import Store
from ..module_utils.core.commands import LOG_DIRECTORY
from ..module_utils.core.files import replacing
from ..module_utils.core.module import run

DOCUMENTATION = r"""
module: build_tools
short_description: Internal to Shorttail. Install a build's locked compiler and libraries, as C(tools) in its directory
description:
  - Every package is checked against the hash in the lock file.
"""


def act(directory: Path, lock: str, micromamba: str, channel: str = "") -> dict[str, object]:
    store = Store(directory)
    scratch = directory / "downloads"
    log = LOG_DIRECTORY / "build-tools.log"
    with store.creating("tools", "locked") as fresh:
        if fresh:
            conda.create(micromamba, lock, fresh[0], scratch, log, channel, [fresh[1]])
    with replacing(directory / "tools") as link:
        link.symlink_to(store.directory("tools", "locked"))
    return {"changed": bool(fresh)}


if __name__ == "__main__":
    run(act, secret="channel")
