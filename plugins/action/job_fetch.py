"""Brings a node's part of a job to the controller. As root, Ansible's fetch would hold it all in memory."""

from __future__ import annotations

from ..module_utils.core.refusal import Refusal
from ..module_utils.core.text import some_of
from ..module_utils.jobs.unpacking import unpack
from ..plugin_utils.action import Action, Result


class ActionModule(Action):
    _requires_connection = True

    def _on_node(self, run: str, **more: str) -> Result:
        arguments = {"run": run, "work_dir": self.own["shorttail_work_dir"], **more}
        return dict(
            self._execute_module("shorttail.cluster.job", arguments, task_vars=self.own.raw)
        )

    def act(self, run: str) -> Result:
        # Not beside the report unless asked, since `make clean` removes that.
        top = self.own.report_dir if self.own["shorttail_report_dir"] else self.own.build_dir
        node = self.own.get("inventory_hostname")
        place = top / "jobs" / run / node
        if self._task.check_mode:
            return {"changed": True, "summary": f"{node}: would be fetched to {place}"}
        login = self._low_level_execute_command("id -u", sudoable=False)["stdout"].split()[-1]
        place.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            packed = self._on_node(run, state="packed", user=login)
            if packed.get("failed"):
                return packed
            self._connection.fetch_file(packed["archive"], str(place / ".tar"))
            left_out = unpack(place / ".tar", place)
        finally:
            (place / ".tar").unlink(missing_ok=True)
            self._on_node(run, state="fetched")
        if packed["unread"]:
            cause = f"Not all files could be read: {packed['unread']}"
            raise Refusal(cause, f"The others are in {place}")
        summary = f"{node}: {place}"
        if left_out:
            summary += f", without these special files and outward links: {some_of(left_out)}"
        return {"changed": True, "summary": summary}
