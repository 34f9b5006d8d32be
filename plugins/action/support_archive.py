"""What a maintainer would ask for. The switches' configurations and the inventory may hold secrets, and stay out."""

from __future__ import annotations

from ..module_utils.core.files import read_text
from ..module_utils.core.redaction import redact
from ..plugin_utils.action import Action, Result
from ..plugin_utils.archives import pack


class ActionModule(Action):
    def act(self) -> Result:
        directory, notes = self.own.report_dir, self.of_hosts("__support_notes")
        # A report may be an earlier version's, and a node knows fewer of the secrets than we do.
        texts = {each.name: read_text(each) for each in sorted(directory.glob("*.json"))}
        for host, each in notes.items():
            texts[f"{host}.txt"] = each.get("text", "It did not answer.")
        pack(
            directory / "support.tar",
            sorted(directory.glob("*.jsonl")),
            {name: redact(text) for name, text in texts.items()},
        )
        return {"archive": str(directory / "support.tar")}
