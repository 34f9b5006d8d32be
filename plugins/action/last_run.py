"""The last run that changed a NIC or a switch, which a rollback undoes."""

from __future__ import annotations

from ..plugin_utils import settings
from ..plugin_utils.action import Action, Result


class ActionModule(Action):
    def act(self, switches: str) -> Result:
        """`switches` is the last run in their journals."""
        answers = self.of_hosts("shorttail_last_run", also_dropped=True)
        return {
            "run": max(switches, *(each.get("run") or "" for each in answers.values()), ""),
            "unread": [host for host, each in answers.items() if "run" not in each],
            "consents": {host: settings.consents(self.variables_of(host)) for host in answers},
        }
