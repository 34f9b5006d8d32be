#!/usr/bin/python
from __future__ import annotations

import socket

from ansible.module_utils.common.warnings import warn

from ..module_utils.core.module import run
from ..module_utils.model.facts import VfioBinding
from ..module_utils.node import access
from ..module_utils.node.second_nic import converge as converge_second_nic
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: job_access
short_description: Internal to Shorttail. Give the users what a job on DPDK needs
description:
  - A group, its members, and the second NIC on vfio-pci, now and at boot.
"""


def act(
    check_mode: bool, group: str, users: list[str], second_nic: VfioBinding | None = None
) -> dict[str, object]:
    ledger = Ledger(check_mode)
    for user in access.converge(ledger, group, users):
        warn(
            f"{user} is taken out of {group} on {socket.gethostname()}, but its running processes"
            f" keep the group. `loginctl terminate-user {user}` ends them."
        )
    converge_second_nic(ledger, second_nic)
    return ledger.result()


if __name__ == "__main__":
    run(act)
