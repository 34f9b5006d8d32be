"""All switches together: checking their variables, auditing them, and changing them."""

from __future__ import annotations

import json

from ..module_utils.core.files import write_text
from ..module_utils.core.runs import new_run
from ..module_utils.core.shapes import checked
from ..module_utils.model.fabric import Announcement
from ..module_utils.switches import operations
from ..module_utils.switches.fabric import Fabric
from ..plugin_utils.action import Result
from ..plugin_utils.switches import SwitchAction


class ActionModule(SwitchAction):
    def act(self, state: str, **_: bool) -> Result:
        variables = self.switches()
        switches = operations.switches_of(self.options(variables), self.node_intents())
        holders = [own for own in (self.own, *variables.values()) if own["fabric_cabling"]]
        cabling = holders[0]["fabric_cabling"] if holders else {}
        if state == "checked":
            return {"summary": operations.check(switches, cabling)}

        is_on_nodes = "shorttail_plan" in self.own
        plans = self.of_hosts("shorttail_plan") if is_on_nodes else {}
        announced = self.of_hosts("__switch_qos_announced")
        fabric = Fabric(
            switches,
            self.controller["run"] if is_on_nodes else new_run(),
            {host: checked(Announcement, announced[host], f"{host}'s rails") for host in plans},
            set(self.in_play or self.in_limit),
            self.own["switch_qos_batch"],
            self._task.check_mode,
            any(plan["qos"]["is_busy"] for plan in plans.values()),
        )
        directory = self.own.report_dir / "switches"
        result = operations.converge(fabric, state == "present", cabling, str(directory))
        write_text(directory / "evidence.json", json.dumps({"schema": 1, **result.pop("evidence")}))
        return {**result, "stand_ins": [name for name, own in variables.items() if own["stand_in"]]}
