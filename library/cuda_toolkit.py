#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.host import gpu_stack
from ..module_utils.host.ledger import Ledger
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: cuda_toolkit
short_description: Install the CUDA toolkit's packages, and put nvcc on the path
description:
  - It never brings a driver along.
options:
  wanted:
    description: The plan's C(stack.toolkit).
    type: dict
    required: true
  lock_timeout:
    description: Seconds to wait for the package lock.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: Install the toolkit, where the plan has one
  shorttail.cluster.cuda_toolkit:
    wanted: "{{ shorttail_plan.stack.toolkit }}"
  when: shorttail_plan.stack.toolkit.source != ''
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    gpu_stack.converge_toolkit(ledger, params["wanted"], params["lock_timeout"])
    return ledger.result()


def main() -> None:
    options = {
        "wanted": {"type": "dict", "required": True},
        "lock_timeout": {"type": "int", "default": 600},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
