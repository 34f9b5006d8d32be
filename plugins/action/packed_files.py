"""Packs files on the controller, and texts by their names, into a tar archive. Returns its hash."""

from __future__ import annotations

from pathlib import Path

from ..plugin_utils.action import Action, Result
from ..plugin_utils.archives import pack
from ..plugin_utils.variables import absolute


class ActionModule(Action):
    def act(
        self, archive: str, paths: list[str], texts: dict[str, str] | None = None, root: str = ""
    ) -> Result:
        found = [Path(root, each) if root else absolute(each) for each in paths]
        return {"sha256": pack(Path(archive), found, texts or {})}
