#!/usr/bin/python
from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Any

from ..module_utils.core.files import write_if_changed
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.plan.node import ADDRESS_MAP

DOCUMENTATION = r"""
module: peer_settings
short_description: Internal to Shorttail. Tell a node outside the limit who is in the cluster
description:
  - Writes its C(dpdk.cfg), and its place in C(/etc/optireduce/env). Nothing else on it changes.
"""


def act(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    settings, addresses = Path("/etc/optireduce/env"), Path(ADDRESS_MAP)
    if not settings.is_file() or not addresses.is_file():  # its own deploy has not finished
        return {"changed": False}
    text = settings.read_text()
    for name, value in params["place"].items():
        text = re.sub(rf"(?m)^export {name}=.*", f"export {name}={shlex.quote(str(value))}", text)
    wanted = {addresses: params["address_map"], settings: text}
    diffs = [write_if_changed(path, each, check_mode) for path, each in wanted.items()]
    return {"changed": any(diffs), "diff": list(filter(None, diffs))}


def main() -> None:
    options = {
        "address_map": {"type": "str", "required": True},
        "place": {"type": "dict", "required": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, module.check_mode))


if __name__ == "__main__":
    main()
