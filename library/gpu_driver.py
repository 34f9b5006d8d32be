#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.host import gpu_stack
from ..module_utils.host.ledger import Ledger
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: gpu_driver
short_description: Install NVIDIA's driver, and have it start at boot
description:
  - An install that fails is taken back. No module is loaded or unloaded here.
options:
  wanted:
    description: The plan's C(stack.driver).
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

- name: Install the GPU driver, where the plan has one
  shorttail.cluster.gpu_driver:
    wanted: "{{ shorttail_plan.stack.driver }}"
  when: shorttail_plan.stack.driver.action not in ['none', 'withheld']
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    gpu_stack.converge_driver(ledger, params["wanted"], params["lock_timeout"])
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
