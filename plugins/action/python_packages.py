"""Finds or installs one node's versions of `optireduce_packages`."""

from __future__ import annotations

from ..plugin_utils import settings
from ..plugin_utils.action import Action, Result
from ..plugin_utils.python_packages import on_node


class ActionModule(Action):
    _requires_connection = True

    def act(self, state: str, peer: str = "", pins: list[str] | None = None) -> Result:
        if state == "present" and pins is None:  # check mode could not choose them
            return {"changed": True}
        if state == "found" and not settings.requirements(self.own):
            return {"answer": [], "earlier": []}
        return on_node(self, self.variables_of(peer) if peer else self.own, state, pins or [])
