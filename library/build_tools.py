#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.builds import conda
from ..module_utils.builds.releases import Store
from ..module_utils.core.commands import LOG_DIRECTORY
from ..module_utils.core.files import replacing
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module

DOCUMENTATION = r"""
module: build_tools
short_description: Internal to Shorttail. Install a build's locked compiler and libraries, as C(tools) in its directory
description:
  - Every package is checked against the hash in the lock file.
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    build = Path(params["directory"])
    store = Store(build)
    with store.creating("tools", "locked") as fresh:
        if fresh:
            conda.create(
                params["micromamba"],
                params["lock"],
                fresh[0],
                build / "downloads",
                LOG_DIRECTORY / "build-tools.log",
                params["channel"] or "",
                [fresh[1]],
            )
    with replacing(build / "tools") as link:
        link.symlink_to(store.directory("tools", "locked"))
    return {"changed": bool(fresh)}


def main() -> None:
    options = {
        "directory": {"type": "path", "required": True},
        "lock": {"type": "str", "required": True},
        "micromamba": {"type": "path", "required": True},
        "channel": {"type": "str", "no_log": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=False)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
