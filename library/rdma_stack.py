#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.host import limits, rdma_stack
from ..module_utils.host.ledger import Ledger
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: rdma_stack
short_description: Install the planned RDMA stack
description:
  - An install that fails is taken back. No driver is reloaded here.
options:
  wanted:
    description: The plan's C(stack.rdma).
    type: dict
    required: true
  lift_memlock:
    description: Let every user lock any amount of memory, which RDMA needs for each buffer.
    type: bool
    default: false
  lock_timeout:
    description: Seconds to wait for the package lock.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: Install the RDMA stack
  shorttail.cluster.rdma_stack:
    wanted: "{{ shorttail_plan.stack.rdma }}"
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    rdma_stack.converge(ledger, params["wanted"], params["lock_timeout"])
    if params["lift_memlock"]:
        limits.lift(ledger)
    return ledger.result()


def main() -> None:
    options = {
        "wanted": {"type": "dict", "required": True},
        "lift_memlock": {"type": "bool", "default": False},
        "lock_timeout": {"type": "int", "default": 600},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
