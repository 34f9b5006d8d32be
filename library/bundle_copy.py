#!/usr/bin/python
from __future__ import annotations

from pathlib import Path

from ..module_utils.core.module import run
from ..module_utils.system import offline

DOCUMENTATION = r"""
module: bundle_copy
short_description: Internal to Shorttail. Look for a node's copy of a bundle, or unpack it
description:
  - Returns C(present).
"""


def act(
    directory: Path, sha256: str, system: str = "", archive: Path | None = None
) -> dict[str, object]:
    if archive:
        try:
            offline.unpack(archive, directory, sha256, system)
        finally:
            archive.unlink(missing_ok=True)
    return {"changed": bool(archive), "present": offline.has(directory, sha256)}


if __name__ == "__main__":
    run(act)
