"""Brings a pinned download into the controller's cache, and returns its path."""

from __future__ import annotations

from ..module_utils.builds import sources
from ..module_utils.model.version_table import Pin
from ..plugin_utils.action import Action, Result


class ActionModule(Action):
    def act(self, name: str, pin: Pin) -> Result:
        path, origin = sources.fetch(name, pin, self.cache, self.go_online())
        return {"changed": origin is not None, "path": str(path)}
