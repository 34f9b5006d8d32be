"""Ansible's module, which keeps the secrets in its arguments out of the system's log and its result."""

from __future__ import annotations

from typing import Any

from ansible.module_utils import basic

from . import environment, redaction


class AnsibleModule(basic.AnsibleModule):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        environment.take_up()
        redaction.learn(self.params)

    def log(self, msg: str, log_args: dict[str, Any] | None = None) -> None:
        """Ansible's own would write each argument to the node's journal, and a plan may hold a signed URL."""
        super().log("Invoked" if log_args else redaction.redact(msg))

    def _told(self, result: dict[str, Any]) -> dict[str, Any]:
        """The rest is data for later tasks, and must stay whole."""
        redaction.learn(self.params)  # bad arguments end a module before __init__ does
        prose = {name: result[name] for name in ("msg", "progress", "cause") if name in result}
        return {
            **result,
            **redaction.redacted({**prose, "invocation": {"module_args": self.params}}),
        }

    def exit_json(self, **result: Any) -> None:
        super().exit_json(**self._told(result))

    def fail_json(self, msg: str, **result: Any) -> None:
        super().fail_json(**self._told({"msg": msg, **result}))
