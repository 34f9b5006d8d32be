"""Puts the nodes' lists of jobs together, and chooses those that a command is for."""

from __future__ import annotations

from ..module_utils.core.refusal import Refusal
from ..module_utils.core.text import words
from ..module_utils.jobs import listing
from ..plugin_utils.action import Action, Result


class ActionModule(Action):
    def act(self, purpose: str) -> Result:
        listed = self.of_hosts("__job_held")
        nodes = {name: each["held"] for name, each in listed.items() if "held" in each}
        jobs = listing.by_job(nodes)
        if purpose == "warn":
            if crowding := listing.crowding(nodes):
                self._display.warning(crowding)
            return {}
        if purpose == "choose":
            name = listing.chosen(jobs, self.own["job_name"].strip())
            return {"name": name, "nodes": list(jobs[name]), "state": listing.state_of(jobs[name])}
        unwanted = [listing.chosen(jobs, name) for name in words(self.own["job_remove"])]
        if running := [name for name in unwanted if listing.state_of(jobs[name]) == "running"]:
            cause = f"{running[0]} is running, so nothing was removed"
            raise Refusal(cause, f"Run `make stop JOB={running[0]}` first")
        for held in nodes.values():
            held["free"] += sum(e["size"] or 0 for e in held["jobs"] if e["name"] in unwanted)
            held["jobs"] = [each for each in held["jobs"] if each["name"] not in unwanted]
        return {"unwanted": unwanted, "table": "\n".join(listing.table(nodes))}
