#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.builds import generations
from ..module_utils.builds.releases import Store
from ..module_utils.core.files import write_if_changed
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.node import capabilities

DOCUMENTATION = r"""
module: runtime_settings
short_description: Internal to Shorttail. Give jobs DPDK's capabilities, their settings and their launcher
description:
  - It is one module since Ansible's template takes two round trips for each file, on every deploy.
"""


def _grant(path: Path, names: list[str], check_mode: bool) -> bool:
    wanted = (path, Path("/usr/bin/setpriv"), "optireduce", names)
    changed = not capabilities.is_current(*wanted) if names else path.exists()
    if changed and not check_mode:
        if names:
            capabilities.install(*wanted)
        else:
            path.unlink()
    return changed


def act(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    prefix = Path(params["prefix"])
    granted = _grant(prefix / "libexec/setpriv", params["capabilities"], check_mode)
    diffs = [
        write_if_changed(
            Path(each["path"]), each["text"], check_mode, each.get("executable", False)
        )
        for each in params["files"]
    ]
    if params["ends_upgrade"]:
        generations.settle(Store(prefix), check_mode)
    return {"changed": granted or any(diffs), "diff": list(filter(None, diffs))}


def main() -> None:
    options = {
        "prefix": {"type": "path", "required": True},
        "capabilities": {"type": "list", "elements": "str", "required": True},
        "files": {"type": "list", "elements": "dict", "required": True},
        "ends_upgrade": {"type": "bool", "required": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, module.check_mode))


if __name__ == "__main__":
    main()
