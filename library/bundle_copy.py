#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.bundle import node
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: bundle_copy
short_description: Look for a node's copy of a bundle, or unpack it
description:
  - Returns C(present).
options:
  directory:
    description: Where the copy is kept.
    type: path
    required: true
  sha256:
    description: The bundle's hash.
    type: str
    required: true
  system:
    description: Whose packages to unpack, such as C(debian 12).
    type: str
  archive:
    description: The bundle, on the node. It is removed afterwards.
    type: path
"""

EXAMPLES = r"""
- name: See whether the node has the bundle with this hash
  shorttail.cluster.bundle_copy:
    directory: /var/cache/shorttail/bundle
    sha256: 0f1e2d3c4b5a69788796a5b4c3d2e1f00f1e2d3c4b5a69788796a5b4c3d2e1f0
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    place = Path(params["directory"])
    if params["archive"]:
        try:
            node.unpack(Path(params["archive"]), place, params["sha256"], params["system"])
        finally:
            Path(params["archive"]).unlink(missing_ok=True)
    return {"changed": bool(params["archive"]), "present": node.has(place, params["sha256"])}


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
