"""Judges the evidence, and writes the report."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.core.text import some_of
from ..module_utils.report import judge, rdma, render
from ..plugin_utils.action import Result
from ..plugin_utils.proof import ProofAction

_DROPPED_OUT = {
    "cause": "it failed or stopped answering during the run",
    "remedy": "Run the same command once it is back",
}


class ActionModule(ProofAction):
    def act(self, fabric: list[dict[str, Any]], stand_ins: list[str]) -> Result:
        nodes, run, in_play = self.nodes(), self.controller, self.own.raw["ansible_play_hosts_all"]
        lost = [
            run["dead"].get(name, {"name": name, **_DROPPED_OUT})
            for name in sorted(set(in_play) - set(self.active))
        ]
        cabling = {
            f"{each['host']}/{each['port']}": each["figures"]["peer"].partition("/")[0]
            for each in fabric
            if "peer" in each["figures"]
        }
        settings = {
            "peers": self.own["verify_rdma_peers"],
            "routed": self.own["fabric_rails_routed"],
            "slow_below": self.own["verify_slow_below"],
        }
        probed = rdma.judge(nodes, settings, cabling)
        report = judge.proven(nodes, fabric, stand_ins, probed, list(map(dict, lost)))
        if outside := sorted(set(self.group("gpu_nodes")) - set(in_play)):
            report["not_covered"].append(f"the nodes outside the limit ({some_of(outside)})")
        directory = run["report_dir"]
        render.write(
            report, Path(directory), probed.probes, settings["slow_below"] / 100, probed.cabling
        )
        return {"verdict": report["verdict"], "summary": render.summary(report, directory)}
