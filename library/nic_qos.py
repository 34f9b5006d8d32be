#!/usr/bin/python
from __future__ import annotations

from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.core.runs import new_run
from ..module_utils.model import intent
from ..module_utils.qos import history, host, mlnx_qos, settings, verdict
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: nic_qos
short_description: PFC, ETS, ECN and DCB on NICs, from the fabric's intent
description:
  - Reads each port, applies only the difference, reads back, and restores all ports if one refuses.
  - The settings return by themselves at boot, and after a driver reload.
  - Returns C(ports), with each one's differences, C(summary), the same in words, and C(unsettled), those of its lines that need action.
options:
  state:
    description:
      - C(absent) gives every port back what it had before, and C(rolled_back) undoes one I(run).
      - C(gathered) returns each port's settings, and C(parsed) those in I(running_config).
    type: str
    choices: [present, absent, rolled_back, gathered, parsed]
    default: present
  interfaces:
    description: The ports. A bond or a VLAN stands for its physical ports.
    type: list
    elements: str
    aliases: [interface]
  intent:
    description: As the variable C(fabric_qos). What is left out keeps its default.
    type: dict
    default: {}
  switches_ready:
    description: Whether the switches agree with the intent. Without that, flow control is left alone.
    type: bool
    default: false
  allow_link_flap:
    description: Whether flow control may change, which bounces the link.
    type: bool
    default: false
  allow_busy_nodes:
    description: Whether C(rolled_back) may bounce a link while a job is running.
    type: bool
    default: false
  revert_after:
    description:
      - A change on the port that carries SSH returns C(needs_confirmation), and undoes itself after
        this many seconds unless a call with I(confirm) arrives.
    type: int
    default: 120
  confirm:
    description: Keep that change. Send it over a new connection, with the same other options.
    type: bool
    default: false
  run:
    description: The name under which a change is noted. By default a new one, or for C(rolled_back) the last, which is returned as C(run).
    type: str
  running_config:
    description: For C(parsed), the output of C(mlnx_qos -i).
    type: str
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: Make RoCE lossless, where the rails have RDMA
  shorttail.cluster.nic_qos:
    interfaces: "{{ shorttail_plan.rails }}"
    intent: {roce: {dscp: AF31}}
    switches_ready: true
    allow_link_flap: true
  when: shorttail_plan.qos.applies

- name: Read the rails' settings
  shorttail.cluster.nic_qos:
    state: gathered
    interfaces: "{{ shorttail_plan.rails }}"
"""


def act(params: dict[str, Any], check_mode: bool) -> dict[str, object]:
    if params["state"] == "parsed":
        found = mlnx_qos.parse(params["running_config"])
        return {"changed": False, "parsed": settings.summary(found)}
    if params["state"] == "gathered":
        return {"changed": False, "gathered": host.gathered(params["interfaces"])}
    ledger = Ledger(check_mode)
    if params["state"] == "absent":
        history.absent(ledger)
        return ledger.result()
    intent.parse(params["intent"])
    may_flap, seconds = params["allow_link_flap"], params["revert_after"]
    if params["state"] == "rolled_back":
        run, may_disturb = params["run"] or history.last_run(ledger), params["allow_busy_nodes"]
        waits = history.roll_back(ledger, run, may_flap, may_disturb, seconds, params["confirm"])
        return {**ledger.result(), "needs_confirmation": waits, "run": run}
    run, is_ready = params["run"] or new_run(), params["switches_ready"]
    request = host.Request(params["interfaces"], params["intent"], is_ready, may_flap, seconds, run)
    result = (host.confirm if params["confirm"] else host.present)(ledger, request)
    summary = verdict.lines(result["ports"], not check_mode)
    unsettled = verdict.lines(result["ports"], not check_mode, ("fail", "untested"))
    return {**ledger.result(), **result, "summary": summary, "unsettled": unsettled}


def main() -> None:
    states = ["present", "absent", "rolled_back", "gathered", "parsed"]
    options = {
        "state": {"type": "str", "choices": states, "default": "present"},
        "interfaces": {"type": "list", "elements": "str", "aliases": ["interface"]},
        "intent": {"type": "dict", "default": {}},
        "switches_ready": {"type": "bool", "default": False},
        "allow_link_flap": {"type": "bool", "default": False},
        "allow_busy_nodes": {"type": "bool", "default": False},
        "revert_after": {"type": "int", "default": 120},
        "confirm": {"type": "bool", "default": False},
        "run": {"type": "str"},
        "running_config": {"type": "str"},
    }
    needs = [
        ("state", "parsed", ["running_config"]),
        *(("state", each, ["interfaces"]) for each in ("present", "gathered")),
    ]
    module = AnsibleModule(argument_spec=options, required_if=needs, supports_check_mode=True)
    run_module(module, lambda: act(module.params, module.check_mode))


if __name__ == "__main__":
    main()
