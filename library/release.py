#!/usr/bin/python
from __future__ import annotations

from pathlib import Path

from ..module_utils.builds.releases import Store
from ..module_utils.core.module import run

DOCUMENTATION = r"""
module: release
short_description: Internal to Shorttail. Put a release into use
description:
  - Returns C(present), false if the node lacks the release and no I(archive) was given.
"""


def act(
    check_mode: bool,
    prefix: Path,
    name: str,
    key: str,
    archive: Path | None = None,
    sha256: str = "",
) -> dict[str, object]:
    store = Store(prefix)
    if archive and not check_mode:
        try:
            store.unpack(name, key, archive, sha256)
        finally:
            archive.unlink(missing_ok=True)
    before = store.active().get(name, "none")
    diff = {"before": f"{name} {before}\n", "after": f"{name} {key}\n"}
    if not store.has(name, key):
        return {"changed": check_mode, "present": False, "diff": diff}
    return {"changed": store.activate(name, key, check_mode), "present": True, "diff": diff}


if __name__ == "__main__":
    run(act)
