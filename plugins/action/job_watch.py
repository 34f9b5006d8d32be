"""Shows a node's output as the job prints it, whatever the callback, and keeps a copy on the controller."""

from __future__ import annotations

import contextlib
import os
import shlex
from pathlib import Path

from ansible.errors import AnsibleError

from ..module_utils.core.files import replacing, write_text
from ..module_utils.jobs import output
from ..plugin_utils.action import Action, Result

_FETCH = "`make fetch` brings the whole log."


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

        def keep(data: bytes) -> None:
            try:
                with log.open("ab") as copy:
                    copy.write(data)
            except OSError as error:  # a full disk here must not end the job
                self._display.warning(f"{log} is not whole: {error.strerror}. {_FETCH}")

        log = Path(logs, f"{node}.log")
        with contextlib.suppress(OSError):  # keep() says so
            write_text(log, "")
            _link_as_latest(log)
        if not output.relay(ask, keep, show):
            silence = f"{node} has not answered for {output.SECONDS_TO_GIVE_UP} s"
            self._display.warning(f"{silence}, so the rest of its output is not shown. {_FETCH}")
        return {}
