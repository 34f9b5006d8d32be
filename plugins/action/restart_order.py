"""The batches in which nodes restart, and whether the plan must then be made again."""

from __future__ import annotations

from ..plugin_utils.action import Action, Result


class ActionModule(Action):
    def act(self) -> Result:
        states, plans = self.of_hosts("__restart_first"), self.plans
        hosts = [host for host, state in states.items() if state.get("how") in ("reboot", "reload")]
        size = max(self.own["restart_batch"] or len(hosts) // 4, 1)
        # One host first: if it does not come back whole, no other is touched.
        batches = [hosts[:1], *(hosts[at : at + size] for at in range(1, len(hosts), size))]
        return {
            "batches": batches if hosts else [],
            "plans_again": bool(hosts)
            or any(plan["drivers"]["has_steps"] for plan in plans.values()),
        }
