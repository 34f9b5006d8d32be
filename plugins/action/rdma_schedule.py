"""Who sends to whom: for the light probes, for the rates, and for the second tries of slow pairs."""

from __future__ import annotations

from ..module_utils.rdma import repeats, schedule
from ..plugin_utils.action import Result
from ..plugin_utils.proof import ProofAction


class ActionModule(ProofAction):
    def act(self, state: str) -> Result:
        """`state` is `probes`, or the name of a try."""
        listening = self.of_hosts("__verify_listening").items()
        ports = schedule.ports_of(
            {host: each["evidence"] for host, each in listening if "evidence" in each}
        )
        ways = schedule.ways(ports, self.own["verify_rdma_peers"], self.own["fabric_rails_routed"])
        if state == "probes":
            return {"work": schedule.work(ways)}
        nodes = [node for node in self.nodes() if "rdma" in node]
        probes = schedule.probes(ways, {node["name"]: node["rdma"] for node in nodes})
        work = schedule.rounds(
            ports, {(each["from"], each["to"]) for each in probes if not each["ok"]}
        )
        if state != "rates":
            work = repeats.steps(work, nodes, self.own["verify_slow_below"] / 100)
        return {"work": work}
