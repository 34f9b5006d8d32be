#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.builds.builder import Build
from ..module_utils.core.commands import LOG_DIRECTORY
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.model.releases import USUAL_SECONDS

DOCUMENTATION = r"""
module: source_build
short_description: Internal to Shorttail. Start or rejoin a compile, and wait a while for it
description:
  - Repeat the task until C(done). Returns C(progress) before that, and C(archive) and C(sha256) after.
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    log = LOG_DIRECTORY / f"build-{params['name']}.log"
    build = Build(params["name"], Path(params["directory"]), log, params["limit"])
    return {"changed": True, **build.advance(params["script"], params["wait"])}


def main() -> None:
    options = {
        "name": {"type": "str", "required": True},
        "directory": {"type": "path", "required": True},
        "script": {"type": "str", "required": True},
        "wait": {"type": "int", "default": 20},
        "limit": {"type": "int", "default": USUAL_SECONDS},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=False)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
