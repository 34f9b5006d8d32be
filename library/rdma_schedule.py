#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.module import AnsibleModule
from ..module_utils.rdma import repeats, schedule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: rdma_schedule
short_description: Say which ports send to which
description:
  - Runs on the controller. Returns each host's C(work) for M(rdma_reachability).
  - With I(sent) and I(heard), that is the rounds of perftest, between the pairs that work.
  - With I(rates) too, it is only the pairs that were slow in every try.
options:
  ports:
    description: For each host, the evidence of C(listening).
    type: dict
    required: true
  sent:
    description: For each host, the evidence of C(sent).
    type: dict
  heard:
    description: For each host, the evidence of C(collected).
    type: dict
  rates:
    description: The evidence of each C(measured) so far, of all hosts.
    type: list
    elements: raw
  slow_below:
    description: As the variable C(verify_slow_below).
    type: int
    default: 90
  peers:
    description: The most that a port is tried with on its rail. Beyond that, they are a sample.
    type: int
    default: 32
  routed:
    description: Whether the rails reach each other.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: Listen
  shorttail.cluster.rdma_reachability:
    state: listening
    run: first
    ports: "{{ shorttail_plan.rail_ports }}"
  register: listening

- name: Plan the probes
  shorttail.cluster.rdma_schedule:
    ports: "{{ dict(ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, ['listening', 'evidence']))) }}"
  delegate_to: localhost
  become: false
  run_once: true
  register: probes

- name: Send
  shorttail.cluster.rdma_reachability:
    state: sent
    run: first
    work: "{{ probes.work[inventory_hostname] | default({}) }}"

- name: Collect what arrived
  shorttail.cluster.rdma_reachability:
    state: collected
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    ports = schedule.ports_of(params["ports"])
    ways = schedule.ways(ports, params["peers"], params["routed"])
    if params["sent"] is None:
        return {"changed": False, "work": schedule.work(ways)}
    failing = {
        (each["from"], each["to"])
        for each in schedule.probes(ways, params["sent"], params["heard"])
        if not each["ok"]
    }
    work = schedule.rounds(ports, failing)
    if params["rates"] is not None:
        work = repeats.steps(work, params["rates"], params["slow_below"] / 100)
    return {"changed": False, "work": work}


def main() -> None:
    options = {
        "ports": {"type": "dict", "required": True},
        "sent": {"type": "dict"},
        "heard": {"type": "dict"},
        "rates": {"type": "list", "elements": "raw"},
        "slow_below": {"type": "int", "default": 90},
        "peers": {"type": "int", "default": 32},
        "routed": {"type": "bool", "default": False},
    }
    module = AnsibleModule(
        argument_spec=options, required_together=[("sent", "heard")], supports_check_mode=True
    )
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
