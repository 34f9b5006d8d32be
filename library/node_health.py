#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.core.files import read_text
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import run_module
from ..module_utils.node import health, port_settings, rdma_drivers
from ..module_utils.rdma import agent
from ..module_utils.system import jobs, limits

DOCUMENTATION = r"""
module: node_health
short_description: Internal to Shorttail. Read what lies between a job and the wire
description:
  - Returns C(node), with PCIe links, the ports' errors and optics, the firewall, libraries, limits and running jobs.
  - It first ends any proof that an interrupted run left, which would be taken for a job.
"""


def act(plan: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    if not check_mode:
        agent.end_all()
    rails = {each["name"]: each["subnet"] for each in plan["rail_ports"]}
    # This run may have installed the driver since it made the plan.
    has_rdma_device = plan["has_rdma_device"] or rdma_drivers.devices()
    node = {
        "health": health.survey(rails, plan["libraries"], plan["prefix"]),
        "port_drift": port_settings.drift(plan["ports"]),
        "jobs": jobs.running(),
        "busy": jobs.runtime_is_running(read_text(Path("/proc/net/udp"))),
        "memlock": limits.measure(plan["users"][0]) if has_rdma_device else {},
    }
    return {"changed": False, "node": node}


def main() -> None:
    module = AnsibleModule({"plan": {"type": "dict", "required": True}}, supports_check_mode=True)
    run_module(module, lambda: act(module.params["plan"], module.check_mode))


if __name__ == "__main__":
    main()
