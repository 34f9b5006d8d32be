"""Chooses the versions of `optireduce_packages` for all nodes: those that one has already, or else this one's answer."""

from __future__ import annotations

from ..plugin_utils.action import Action, Result
from ..plugin_utils.python_packages import on_node
from ..plugin_utils.variables import plain


class ActionModule(Action):
    _requires_connection = True

    def act(self) -> Result:
        found = list(self.of_hosts("__conda_found").values())
        if known := [each for each in found if each["answer"] is not None]:
            return {"answer": known[0]["answer"]}
        # A peer may still have another environment, so its answer is only a preference.
        peers = plain(self.own.raw["__conda_peers"].get("results", []))
        hints = [each.get("answer") for each in peers] + [each["earlier"] for each in found]
        return on_node(self, self.own, "resolved", next(filter(None, hints), []))
