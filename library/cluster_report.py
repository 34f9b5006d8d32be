#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module
from ..module_utils.report import judge, load, rdma, render

DOCUMENTATION = r"""
module: cluster_report
short_description: Judge the evidence, and write the report
description:
  - Runs on the controller. Returns C(verdict), C(summary), and C(blocked) if no traffic may be sent.
  - With neither I(nodes) nor I(problems), the report says that the run has not finished.
options:
  directory:
    description: Where the report goes. Without it, nothing is written.
    type: path
  nodes:
    description: For each node, its name, plan, facts and evidence.
    type: list
    elements: dict
    default: []
  fabric:
    description: The checks from M(fabric_links).
    type: list
    elements: dict
    default: []
  stand_ins:
    description: The switches that are models of the real thing.
    type: list
    elements: str
    default: []
  rdma:
    description: How the RDMA probes were planned, as C(peers), C(routed) and C(slow_below).
    type: dict
    default: {}
  lost:
    description: The nodes that dropped out, each with its C(name), C(cause) and C(remedy).
    type: list
    elements: dict
    default: []
  problems:
    description: The plan's reasons to refuse.
    type: list
    elements: dict
    default: []
"""

EXAMPLES = r"""
- name: Write a report that says that the run has not finished
  shorttail.cluster.cluster_report:
    directory: build/next-report
  delegate_to: localhost
  become: false
  run_once: true
"""


def act(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    nodes, directory, probed = params["nodes"], params["directory"], rdma.Result()
    if params["problems"]:
        report = judge.refused(params["problems"])
    elif nodes:
        links = (each for each in params["fabric"] if "peer" in each["figures"])
        cabling = {
            f"{each['host']}/{each['port']}": each["figures"]["peer"].partition("/")[0]
            for each in links
        }
        probed = rdma.judge(nodes, params["rdma"], cabling)
        report = judge.proven(nodes, params["fabric"], params["stand_ins"], probed, params["lost"])
    else:
        report = judge.unfinished()
    if directory and not check_mode:
        render.write(
            report,
            Path(directory),
            probed.probes,
            params["rdma"].get("slow_below", 90) / 100,
            probed.cabling,
        )
    return {
        "changed": False,
        "verdict": report["verdict"],
        "summary": render.summary(report, directory),
        "blocked": judge.obstacle(nodes) is not None,
        "has_rdma": any(
            node["plan"]["qos"]["applies"] or node["plan"]["rdma_required"] for node in nodes
        ),
        "load_withheld": rdma.load_withheld(nodes),
        "runs_nccl": all(map(load.can_run_nccl, nodes)) and not rdma.load_withheld(nodes),
    }


def main() -> None:
    options = {
        "directory": {"type": "path"},
        "nodes": {"type": "list", "elements": "dict", "default": []},
        "fabric": {"type": "list", "elements": "dict", "default": []},
        "stand_ins": {"type": "list", "elements": "str", "default": []},
        "rdma": {"type": "dict", "default": {}},
        "lost": {"type": "list", "elements": "dict", "default": []},
        "problems": {"type": "list", "elements": "dict", "default": []},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, module.check_mode))


if __name__ == "__main__":
    main()
