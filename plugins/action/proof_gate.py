"""Which of the proof's steps may run, by what the earlier ones have found."""

from __future__ import annotations

from typing import Any

from ..module_utils.report import judge, load, rdma
from ..plugin_utils.action import Result
from ..plugin_utils.proof import ProofAction


def _would_hang_a_job(node: dict[str, Any]) -> bool:
    split = node.get("bifurcation", {})
    is_cut_off = split.get("others_in_dpdk") and not split["tcp_in_kernel"]
    return bool(is_cut_off) or "error" in node.get("allreduce", {})


class ActionModule(ProofAction):
    def act(self) -> Result:
        nodes = self.nodes()
        plans, withheld = [node["plan"] for node in nodes], rdma.load_withheld(nodes)
        return {
            "blocked": judge.obstacle(nodes) is not None,
            "has_rdma": any(plan["qos"]["applies"] or plan["rdma_required"] for plan in plans),
            "load_withheld": withheld,
            "runs_nccl": all(map(load.can_run_nccl, nodes)) and not withheld,
            "jobs_can_run": not any(map(_would_hang_a_job, nodes)),
        }
