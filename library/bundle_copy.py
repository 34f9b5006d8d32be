#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.system import offline

DOCUMENTATION = r"""
module: bundle_copy
short_description: Internal to Shorttail. Look for a node's copy of a bundle, or unpack it
description:
  - Returns C(present).
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    place = Path(params["directory"])
    if params["archive"]:
        try:
            offline.unpack(Path(params["archive"]), place, params["sha256"], params["system"])
        finally:
            Path(params["archive"]).unlink(missing_ok=True)
    return {"changed": bool(params["archive"]), "present": offline.has(place, params["sha256"])}


def main() -> None:
    options = {
        "directory": {"type": "path", "required": True},
        "sha256": {"type": "str", "required": True},
        "system": {"type": "str"},
        "archive": {"type": "path"},
    }
    module = AnsibleModule(argument_spec=options, required_together=[("archive", "system")])
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
