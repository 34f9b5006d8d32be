"""Sends the checks to a node. Ansible packs only what a module imports by name, and a new check is named nowhere."""

from __future__ import annotations

import base64
import io
import zipfile

from ..plugin_utils.action import Action, Result
from ..plugin_utils.specs import PROJECT


class ActionModule(Action):
    _requires_connection = True

    def act(self, plan: object) -> Result:
        packed = io.BytesIO()
        with zipfile.ZipFile(
            packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            for path in (PROJECT / "module_utils").rglob("[!.]*.py"):
                archive.write(path, path.relative_to(PROJECT))
        arguments = {"plan": plan, "package": base64.b64encode(packed.getvalue()).decode()}
        return dict(
            self._execute_module("shorttail.cluster.node_health", arguments, task_vars=self.own.raw)
        )
