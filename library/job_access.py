#!/usr/bin/python
from __future__ import annotations

import socket
from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.node import access, second_nic
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: job_access
short_description: Internal to Shorttail. Give the users what a job on DPDK needs
description:
  - A group, its members, and the second NIC on vfio-pci, now and at boot.
"""


def act(module: Any, ledger: Ledger) -> dict[str, Any]:
    params = module.params
    for user in access.converge(ledger, params["group"], params["users"]):
        module.warn(
            f"{user} is taken out of {params['group']} on {socket.gethostname()}, but its running processes"
            f" keep the group. `loginctl terminate-user {user}` ends them."
        )
    second_nic.converge(ledger, params["second_nic"])
    return ledger.result()


def main() -> None:
    options = {
        "group": {"type": "str", "required": True},
        "users": {"type": "list", "elements": "str", "required": True},
        "second_nic": {"type": "dict"},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
