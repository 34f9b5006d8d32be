"""What a maintainer would ask for. The switches' configurations and the inventory may hold secrets, and stay out."""

from __future__ import annotations

from ..plugin_utils.action import Action, Result
from ..plugin_utils.archives import pack


class ActionModule(Action):
    def act(self) -> Result:
        directory, notes = self.own.report_dir, self.of_hosts("__support_notes")
        pack(
            directory / "support.tar",
            sorted([*directory.glob("*.json"), *directory.glob("*.jsonl")]),
            {f"{host}.txt": each.get("text", "It did not answer.") for host, each in notes.items()},
        )
        return {"archive": str(directory / "support.tar")}
