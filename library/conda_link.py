#!/usr/bin/python
from __future__ import annotations

from pathlib import Path

from ..module_utils.core.module import run
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: conda_link
short_description: Internal to Shorttail. Show the environment to an existing conda
description:
  - An environment of that name which is there already is left alone.
"""


def act(check_mode: bool, conda_dir: Path, environment: Path) -> dict[str, object]:
    ledger, link = Ledger(check_mode), conda_dir / "envs" / environment.name
    if link.is_symlink() or not link.exists():
        ledger.link(str(link), str(environment))
    return ledger.result()


if __name__ == "__main__":
    run(act)
