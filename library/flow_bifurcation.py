#!/usr/bin/python
from __future__ import annotations

from ..module_utils.core.module import run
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


def act(
    interface: str, address: str, peer: str, peer_mac: str, timeout: int = 45
) -> dict[str, object]:
    evidence = proofs.bifurcation(interface, address, peer, peer_mac, timeout)
    return {"changed": False, "evidence": evidence}


if __name__ == "__main__":
    run(act)
