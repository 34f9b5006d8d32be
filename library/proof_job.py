#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.host import proofs
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: proof_job
short_description: Run this node's rank of a proof job as an ordinary user
description:
  - Run it on all nodes at once, with C(async). Returns C(evidence), with the runtime's counters.
options:
  program:
    description: C(allreduce), C(train) or C(nccl).
    type: str
    required: true
  user:
    description: Who runs the job.
    type: str
    required: true
  torchrun_options:
    description: Passed to optireduce-run.
    type: list
    elements: str
    default: []
  rails:
    description: Ports whose counters are read before and after.
    type: list
    elements: str
    default: []
  timeout:
    description: Seconds after which the job is ended.
    type: int
    default: 180
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: All-reduce, on all nodes at once
  shorttail.cluster.proof_job:
    program: allreduce
    user: "{{ shorttail_plan.users | first }}"
    torchrun_options: "{{ shorttail_plan.torchrun_options }}"
  async: 300
  poll: 0
  register: started

- name: Wait for the evidence
  shorttail.cluster.proof_result:
    record: "{{ started.results_file }}"
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    evidence = proofs.job(
        params["program"],
        params["user"],
        params["torchrun_options"],
        params["timeout"],
        params["rails"],
    )
    return {"changed": False, "evidence": evidence}


def main() -> None:
    options = {
        "program": {"type": "str", "required": True},
        "user": {"type": "str", "required": True},
        "torchrun_options": {"type": "list", "elements": "str", "default": []},
        "rails": {"type": "list", "elements": "str", "default": []},
        "timeout": {"type": "int", "default": 180},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=False)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
