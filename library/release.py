#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.builds.releases import Store
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module

DOCUMENTATION = r"""
module: release
short_description: Internal to Shorttail. Put a release into use
description:
  - Returns C(present), false if the node lacks the release and no I(archive) was given.
"""


def act(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    store, name, key = Store(Path(params["prefix"])), params["name"], params["key"]
    if params["archive"] and not check_mode:
        try:
            store.unpack(name, key, Path(params["archive"]), params["sha256"])
        finally:
            Path(params["archive"]).unlink(missing_ok=True)
    before = store.active().get(name, "none")
    diff = {"before": f"{name} {before}\n", "after": f"{name} {key}\n"}
    if not store.has(name, key):
        return {"changed": check_mode, "present": False, "diff": diff}
    return {"changed": store.activate(name, key, check_mode), "present": True, "diff": diff}


def main() -> None:
    options = {
        "prefix": {"type": "path", "required": True},
        "name": {"type": "str", "required": True},
        "key": {"type": "str", "required": True, "no_log": False},
        "archive": {"type": "path"},
        "sha256": {"type": "str"},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, module.check_mode))


if __name__ == "__main__":
    main()
