#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import TypedDict

from ..module_utils.builds import generations
from ..module_utils.builds.releases import Store
from ..module_utils.core.files import write_if_changed
from ..module_utils.core.module import run
from ..module_utils.node import capabilities

DOCUMENTATION = r"""
module: runtime_settings
short_description: Internal to Shorttail. Give jobs DPDK's capabilities, their settings and their launcher
description:
  - It is one module since Ansible's template takes two round trips for each file, on every deploy.
"""


class File(TypedDict, total=False):
    path: str
    text: str
    executable: bool


def _grant(path: Path, names: list[str], check_mode: bool) -> bool:
    wanted = (path, Path("/usr/bin/setpriv"), "optireduce", names)
    changed = not capabilities.is_current(*wanted) if names else path.exists()
    if changed and not check_mode:
        if names:
            capabilities.install(*wanted)
        else:
            path.unlink()
    return changed


def act(
    check_mode: bool, prefix: Path, capabilities: list[str], files: list[File], ends_upgrade: bool
) -> dict[str, object]:
    granted = _grant(prefix / "libexec/setpriv", capabilities, check_mode)
    diffs = [
        write_if_changed(
            Path(each["path"]), each["text"], check_mode, each.get("executable", False)
        )
        for each in files
    ]
    if ends_upgrade:
        generations.settle(Store(prefix), check_mode)
    return {"changed": granted or any(diffs), "diff": list(filter(None, diffs))}


if __name__ == "__main__":
    run(act)
