#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.builds import conda, pins
from ..module_utils.builds.releases import Store
from ..module_utils.core.commands import LOG_DIRECTORY
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.model.releases import LINKS

DOCUMENTATION = r"""
module: conda_environment
short_description: Internal to Shorttail. Create a locked conda environment, and put it into use
description:
  - Every package is checked against the hash in the lock file.
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    store, name = Store(Path(params["prefix"])), params["name"]
    with store.creating(name, params["key"]) as fresh:
        if fresh:
            directory, held_lock = fresh
            scratch, log = Path(params["scratch"]), LOG_DIRECTORY / f"{name}.log"
            conda.create(
                params["micromamba"],
                params["lock"],
                directory,
                scratch,
                log,
                params["channel"] or "",
                [held_lock],
                params["existing_conda"] and Path(params["existing_conda"]),
            )
            if compiled := params["compiled_pytorch"]:
                pins.adopt(directory, Path(compiled["path"]), compiled["version"])
            if name == "conda":
                conda.try_pytorch(directory, log)
                # Now, so that there is no moment in an upgrade without the runtime.
                packages = next(directory.glob("lib/python3.??/site-packages"))
                (packages / "optireduce.pth").write_text(f"{store.prefix}/runtime/python\n")
            if name == "models":
                conda.try_models(directory, store.prefix / LINKS["conda"], log)
    return {"changed": store.activate(name, params["key"], False)}


def main() -> None:
    options = {
        "name": {"type": "str", "choices": ["conda", "cuda", "models"], "default": "conda"},
        "existing_conda": {"type": "path"},
        "prefix": {"type": "path", "required": True},
        "key": {"type": "str", "required": True, "no_log": False},
        "lock": {"type": "str", "required": True},
        "micromamba": {"type": "path", "required": True},
        "scratch": {"type": "path", "required": True},
        "channel": {"type": "str", "no_log": True},
        "compiled_pytorch": {"type": "dict"},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=False)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
