#!/usr/bin/python
from __future__ import annotations

import hashlib
from typing import Any

from ..module_utils.host import lease
from ..module_utils.module import AnsibleModule
from ..module_utils.qos import intent
from ..module_utils.rdma import agent, rates
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: rdma_reachability
short_description: Send real RDMA between the nodes, in the intent's traffic class
description:
  - The role C(verify) calls it in turn with each state, and M(rdma_schedule) in between. It installs nothing.
  - Each call returns C(evidence).
options:
  state:
    description:
      - C(listening) finds each port's device and GID, and leaves a listener. C(collected) ends it, and returns what it got.
      - C(sent) sends datagrams of two sizes on several flows, then writes each peer's memory and reads it back.
      - C(measured) runs perftest at full rate, in pairs and then as an incast. Start it on all nodes at once, with C(async).
    type: str
    choices: [listening, sent, collected, measured]
    required: true
  run:
    description: A name that all nodes share. Packets of any other run are ignored.
    type: str
    default: ""
  ports:
    description: For C(listening), each rail's port and its IPv4 or IPv6 address.
    type: list
    elements: dict
    default: []
  number:
    description: For C(listening), a number that no other node has. It lets the run go on if a node drops out.
    type: int
  gpudirect:
    description: For C(listening), how GPU memory reaches the NIC, if it is to be measured too.
    type: str
    choices: [peermem, dmabuf, "off"]
    default: "off"
  peers:
    description: For C(listening), how many ports may send to one.
    type: int
    default: 48
  work:
    description: For C(sent) and C(measured), this node's part of what M(rdma_schedule) returned.
    type: raw
  intent:
    description: As the variable C(fabric_qos).
    type: dict
    default: {}
  seconds:
    description: How long each rate is measured.
    type: int
    default: 2
  timeout:
    description: Seconds after which a listener ends by itself, or a peer is given up.
    type: int
    default: 120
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


def _evidence(params: dict[str, Any]) -> Any:
    wanted = intent.parse(params["intent"])
    run = agent.Run(
        hashlib.sha256(params["run"].encode()).digest()[:8], wanted.tos, wanted["roce"].priority
    )
    if params["state"] == "listening":
        found = agent.listen(
            run,
            {each["name"]: each["address"] for each in params["ports"]},
            params["peers"],
            params["timeout"],
        )
        for rail, (name, own) in enumerate(found.items()):
            found[name] = {"name": name, "rail": params["ports"][rail].get("rail", rail), **own}
            if params["number"] is not None:
                found[name]["id"] = params["number"] << 8 | rail
            if params["gpudirect"] != "off":
                found[name]["gpu_options"] = rates.gpu_options(name, params["gpudirect"])
        return list(found.values())
    if params["state"] == "sent":
        return agent.send(run, params["work"] or {}, params["timeout"])
    if params["state"] == "collected":
        return agent.collect()
    with lease.held():
        return rates.measure(params["work"] or [], run.tos, params["seconds"], params["timeout"])


def main() -> None:
    options = {
        "state": {
            "type": "str",
            "choices": ["listening", "sent", "collected", "measured"],
            "required": True,
        },
        "run": {"type": "str", "default": ""},
        "ports": {"type": "list", "elements": "dict", "default": []},
        "number": {"type": "int"},
        "gpudirect": {"type": "str", "choices": ["peermem", "dmabuf", "off"], "default": "off"},
        "peers": {"type": "int", "default": 48},
        "work": {"type": "raw"},
        "intent": {"type": "dict", "default": {}},
        "seconds": {"type": "int", "default": 2},
        "timeout": {"type": "int", "default": 120},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=False)
    run_module(module, lambda: {"changed": False, "evidence": _evidence(module.params)})


if __name__ == "__main__":
    main()
