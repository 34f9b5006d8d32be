"""The switches' way back: the last run that changed any, undoing it, and what stays after an uninstall."""

from __future__ import annotations

from ..module_utils.core.runs import new_run
from ..module_utils.switches import operations
from ..module_utils.switches.fabric import Fabric
from ..plugin_utils.action import Result
from ..plugin_utils.switches import SwitchAction


class ActionModule(SwitchAction):
    def act(self, state: str, run: str = "") -> Result:
        # The way back must be open whatever has become of the intent.
        given = [{**each, "intent": None} for each in self.options(self.switches())]
        fabric = Fabric(
            operations.switches_of(given, []),
            run or new_run(),
            selected=set(self.in_limit),
            batch=self.own["switch_qos_batch"],
            check_mode=self._task.check_mode,
        )
        if state == "last_run":
            return {"run": fabric.last_run()}
        return dict(
            {"rolled_back": operations.roll_back, "staying": operations.staying}[state](fabric)
        )
