#!/usr/bin/python
from __future__ import annotations

from pathlib import Path

from ..module_utils.bundle import packages
from ..module_utils.core.module import run
from ..module_utils.model.plan import PackageRequest

DOCUMENTATION = r"""
module: bundle_packages
short_description: Internal to Shorttail. Download a node's packages for a bundle
description:
  - Takes all that the package requests need on a machine with nothing installed. Uses copies of the package tool's settings, and installs nothing.
"""


def act(requests: list[PackageRequest], archive: Path) -> dict[str, object]:
    packages.collect(requests, archive)
    return {"changed": False}


if __name__ == "__main__":
    run(act)
