#!/usr/bin/python
from __future__ import annotations

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.node import proofs

DOCUMENTATION = r"""
module: flow_bifurcation
short_description: Internal to Shorttail. Show which traffic reaches DPDK and which the kernel
description:
  - Opens DPDK as a job would, sends chosen UDP, other UDP, TCP and ARP to I(peer), and counts what
    another node sends here. Run it on all nodes of a ring at once, with C(async).
  - Returns C(evidence), with C(sent), C(chosen_in_dpdk), C(chosen_in_kernel), C(other_in_kernel),
    C(tcp_in_kernel), C(arp_in_kernel) and C(steering), or else with C(error).
  - Leaves nothing running or attached, and refuses a port that a job is using.
"""


def main() -> None:
    options = {
        "interface": {"type": "str", "required": True},
        "address": {"type": "str", "required": True},
        "peer": {"type": "str", "required": True},
        "peer_mac": {"type": "str", "required": True},
        "timeout": {"type": "int", "default": 45},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=False)
    run_module(module, lambda: {"changed": False, "evidence": proofs.bifurcation(**module.params)})


if __name__ == "__main__":
    main()
