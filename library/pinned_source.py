#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module
from ..module_utils.stack import mirrors, sources

DOCUMENTATION = r"""
module: pinned_source
short_description: Fetch a pinned download to the controller
description:
  - Tries upstream, then the mirrors, and keeps only a file whose hash matches. Returns C(path).
options:
  name:
    description: The source's name.
    type: str
    required: true
  pin:
    description: Its entry in the version table.
    type: dict
    required: true
  cache:
    description: The cache directory on the controller.
    type: path
    required: true
  debian_mirror:
    description: Tried before the mirrors that the controller is configured with.
    type: str
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: Fetch DPDK
  shorttail.cluster.pinned_source:
    name: dpdk
    pin: "{{ shorttail_plan.releases.dpdk.source }}"
    cache: "{{ shorttail_controller.cache }}"
  delegate_to: localhost
  become: false
  run_once: true
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    candidates = [*filter(None, [params["debian_mirror"]]), *mirrors.debian_mirrors()]
    path, origin = sources.fetch(params["name"], params["pin"], Path(params["cache"]), candidates)
    return {"changed": origin is not None, "path": str(path), "origin": origin}


def main() -> None:
    options = {
        "name": {"type": "str", "required": True},
        "pin": {"type": "dict", "required": True},
        "cache": {"type": "path", "required": True},
        "debian_mirror": {"type": "str"},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=False)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
