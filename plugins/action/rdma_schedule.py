"""Who sends to whom: for the light probes, for the rates, and for the second tries of slow pairs."""

from __future__ import annotations

from ..module_utils.rdma import repeats, schedule
from ..plugin_utils.action import Action, Result

_TRIES = ["rates", "rates_2", "rates_3"]


class ActionModule(Action):
    def act(self, state: str) -> Result:
        """`state` is `probes`, or the name of a try."""
        listening = self.of_hosts("__verify_listening").items()
        ports = schedule.ports_of(
            {host: each["evidence"] for host, each in listening if "evidence" in each}
        )
        ways = schedule.ways(ports, self.own["verify_rdma_peers"], self.own["fabric_rails_routed"])
        if state == "probes":
            return {"work": schedule.work(ways)}
        nodes = {
            host: each for host, each in self.of_hosts("__verify_node").items() if "rdma" in each
        }
        sent, heard = (
            {host: each["rdma"][name] for host, each in nodes.items()} for name in ("sent", "heard")
        )
        failing = {
            (each["from"], each["to"])
            for each in schedule.probes(ways, sent, heard)
            if not each["ok"]
        }
        work = schedule.rounds(ports, failing)
        if earlier := _TRIES[: _TRIES.index(state)]:
            rates = [node.get(name, []) for name in earlier for node in nodes.values()]
            work = repeats.steps(work, rates, self.own["verify_slow_below"] / 100)
        return {"work": work}
