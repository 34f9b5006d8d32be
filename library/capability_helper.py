#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.host import capabilities
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: capability_helper
short_description: Let one group start programs with a few capabilities
description:
  - Keeps a copy of the node's setpriv that only the group may run, and that holds only these.
options:
  path:
    description: Where the copy goes.
    type: path
    required: true
  group:
    description: Who may run it.
    type: str
    required: true
  capabilities:
    description: Names without C(cap_). With none, the copy is removed.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: Give the group what DPDK needs here
  shorttail.cluster.capability_helper:
    path: /opt/shorttail/libexec/setpriv
    group: optireduce
    capabilities: "{{ shorttail_plan.capabilities }}"
"""


def act(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    path, names = Path(params["path"]), params["capabilities"]
    wanted = (path, Path("/usr/bin/setpriv"), params["group"], names)
    changed = not capabilities.is_current(*wanted) if names else path.exists()
    if changed and not check_mode:
        if names:
            capabilities.install(*wanted)
        else:
            path.unlink()
    return {"changed": changed}


def main() -> None:
    options = {
        "path": {"type": "path", "required": True},
        "group": {"type": "str", "required": True},
        "capabilities": {"type": "list", "elements": "str", "required": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, module.check_mode))


if __name__ == "__main__":
    main()
