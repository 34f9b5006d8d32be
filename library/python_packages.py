#!/usr/bin/python
from __future__ import annotations

import os
from pathlib import Path

from ..module_utils.builds.python_packages import Packages
from ..module_utils.core.module import run
from ..module_utils.core.refusal import Refusal
from ..module_utils.model.releases import LINKS

DOCUMENTATION = r"""
module: python_packages
short_description: Internal to Shorttail. Find, resolve or install the versions of optireduce_packages
description:
  - One node resolves them, and every node installs its answer.
"""


def act(
    check_mode: bool,
    state: str,
    prefix: Path,
    requirements: list[str],
    pins: list[str],
    environment: dict[str, str],
    bundle: Path | None = None,
) -> dict[str, object]:
    os.environ.update({name: str(value) for name, value in environment.items()})
    if not (prefix / LINKS["conda"]).exists():  # in check mode, or on a peer that is still bare
        return {"answer": None, "earlier": []}
    packages = Packages(prefix / LINKS["conda"], requirements, bundle)
    if state == "found":
        return {"answer": packages.answer(), "earlier": packages.earlier()}
    if state == "resolved" and bundle:
        if check_mode:  # which copies no bundle
            return {"answer": None}
        cause = "This node's copy of the bundle lacks this list of optireduce_packages"
        raise Refusal(cause, "Run `make deploy` with a bundle that has it")
    if state == "resolved":
        return {"answer": packages.resolve(pins)}
    return packages.install(pins, check_mode)


if __name__ == "__main__":
    run(act)
