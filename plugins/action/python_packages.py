"""Gives the module `optireduce_packages` as read on the controller, and has one node choose the versions for all."""

from __future__ import annotations

from ..plugin_utils import settings
from ..plugin_utils.action import Action, Result
from ..plugin_utils.variables import Variables, plain


class ActionModule(Action):
    _requires_connection = True

    def _on_node(self, own: Variables, state: str, pins: list[str]) -> Result:
        arguments = {
            "state": state,
            "prefix": own["shorttail_prefix"],
            "requirements": settings.requirements(self.own),
            "pins": pins,
            "environment": own["shorttail_environment"],
        }
        if own["shorttail_bundle"]:
            arguments["bundle"] = f"{own['shorttail_work_dir']}/bundle"
        name = "shorttail.cluster.python_packages"
        return dict(self._execute_module(name, arguments, task_vars=self.own.raw))

    def _agreed(self) -> Result:
        found = list(self.of_hosts("__conda_found").values())
        peers = plain(self.own.raw["__conda_peers"].get("results", []))
        if known := [each for each in found if each["answer"] is not None]:
            return {"answer": known[0]["answer"]}
        # A peer may still have another environment, so its answer is only a preference.
        hints = [each.get("answer") for each in peers] + [each["earlier"] for each in found]
        return self._on_node(self.own, "resolved", next(filter(None, hints), []))

    def act(self, state: str, peer: str = "", pins: list[str] | None = None) -> Result:
        if state == "resolved":
            return self._agreed()
        if state == "present" and pins is None:  # check mode could not choose them
            return {"changed": True}
        if state == "found" and not peer and not settings.requirements(self.own):
            return {"answer": [], "earlier": []}
        return self._on_node(self.variables_of(peer) if peer else self.own, state, pins or [])
