#!/usr/bin/python
from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..module_utils.benchmark import plan
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: benchmark_plan
short_description: Work out what the benchmark runs, or refuse
description:
  - Runs on the controller. Returns the C(plan), its C(environment), the folders to be C(copied) to the nodes, and what is C(left_out).
options:
  wishes:
    description: The variables C(benchmark_*), without that prefix.
    type: dict
    default: {}
  nodes:
    description: Each node's C(name), C(address), C(consents) and C(trains_on_gpus).
    type: list
    elements: dict
    required: true
  project:
    description: The root of the checkout or collection.
    type: path
    required: true
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: See what a benchmark of two nodes would run
  shorttail.cluster.benchmark_plan:
    wishes: {preset: small}
    nodes:
      - {name: node1, address: 192.0.2.1, consents: [load_tests], trains_on_gpus: false}
      - {name: node2, address: 192.0.2.2, consents: [load_tests], trains_on_gpus: false}
    project: "{{ shorttail_controller.project }}"
  delegate_to: localhost
  become: false
  run_once: true
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    catalog = Path(params["project"], "runtime/benchmark/optireduce_bench/catalog.json")
    return {
        "changed": False,
        **plan.make(params["wishes"], params["nodes"], json.loads(catalog.read_text())),
    }


def main() -> None:
    options = {
        "wishes": {"type": "dict", "default": {}},
        "nodes": {"type": "list", "elements": "dict", "required": True},
        "project": {"type": "path", "required": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
