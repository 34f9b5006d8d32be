#!/usr/bin/python
from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Any

from ..module_utils.files import write_text
from ..module_utils.module import AnsibleModule
from ..module_utils.plan.node import ADDRESS_MAP
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: peer_settings
short_description: Tell a node outside the limit who is in the cluster
description:
  - Writes its C(dpdk.cfg), and its place in C(/etc/optireduce/env). Nothing else on it changes.
options:
  address_map:
    description: The text of C(dpdk.cfg).
    type: str
    required: true
  place:
    description: The variables that say its rank, the number of nodes and the first one's address.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: Show what a cluster of one would change here
  shorttail.cluster.peer_settings:
    address_map: "{{ shorttail_plan.address }}={{ shorttail_plan.mac }}\n"
    place: {OPTIREDUCE_NNODES: 1}
  check_mode: true
  diff: true
"""


def act(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    settings, addresses = Path("/etc/optireduce/env"), Path(ADDRESS_MAP)
    if not settings.is_file() or not addresses.is_file():  # its own deploy has not finished
        return {"changed": False}
    text = settings.read_text()
    for name, value in params["place"].items():
        text = re.sub(rf"(?m)^export {name}=.*", f"export {name}={shlex.quote(str(value))}", text)
    diff = []
    for path, wanted in ((addresses, params["address_map"]), (settings, text)):
        if path.read_text() != wanted:
            diff.append({"before": path.read_text(), "after": wanted, "after_header": str(path)})
            if not check_mode:
                write_text(path, wanted)
    return {"changed": bool(diff), "diff": diff}


def main() -> None:
    options = {
        "address_map": {"type": "str", "required": True},
        "place": {"type": "dict", "required": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, module.check_mode))


if __name__ == "__main__":
    main()
