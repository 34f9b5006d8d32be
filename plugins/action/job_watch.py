"""Shows a node's output as the job prints it, whatever the callback, and keeps a copy on the controller."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from ansible.errors import AnsibleError

from ..module_utils.core.files import replacing
from ..module_utils.jobs import output
from ..plugin_utils.action import Action, Result


def _link_as_latest(log: Path) -> None:
    latest = log.parent.with_name(log.name)
    if latest.is_file() and not latest.is_symlink():  # as 0.1.0 kept them
        os.renames(latest, latest.parent / "earlier" / log.name)
    with replacing(latest) as link:
        link.symlink_to(log.relative_to(latest.parent))


class ActionModule(Action):
    _requires_connection = True

    def act(self, follower: list[str], logs: str, parent: int, hides_records: bool) -> Result:
        node = self.own.get("inventory_hostname")

        def ask(offset: int, most: int) -> str:
            if os.getppid() != parent:
                os._exit(1)  # Ansible was killed, and we would keep the job alive for ever
            command = shlex.join([*follower, str(offset), str(most)])
            try:
                return str(self._low_level_execute_command(command)["stdout"])
            except AnsibleError:
                return ""

        def show(text: str) -> None:
            if lines := output.labelled(text, node, hides_records):
                self._display.display(lines)

        log = Path(logs, f"{node}.log")
        log.parent.mkdir(parents=True, exist_ok=True)
        _link_as_latest(log)
        with log.open("wb") as copy:
            if not output.relay(ask, copy, show):
                self._display.warning(
                    f"{node} has not answered for {output.SECONDS_TO_GIVE_UP} s, so the rest of"
                    " its output is not shown. `make fetch` brings its whole log."
                )
        return {}
