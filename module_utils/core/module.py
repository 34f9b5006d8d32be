"""Ansible's module, which keeps the secrets in its arguments out of the system's log and its result."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any, Callable, Mapping

from ansible.module_utils import basic

from . import environment, redaction
from .refusal import run_module

_TYPES = {"Path": "path", "str": "str", "int": "int", "bool": "bool", "list": "list"}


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


def run(act: Callable[..., Mapping[str, object]], secret: str = "") -> None:
    """Runs a module whose arguments are `act`'s own. It has a check mode if it takes `check_mode`.

    An argument of a type that Ansible does not know is a mapping: a part of the plan.
    """
    parameters = dict(inspect.signature(act).parameters)
    has_check_mode = parameters.pop("check_mode", None) is not None
    spec = {
        name: {
            "type": _TYPES.get(each.annotation.split()[0].partition("[")[0], "dict"),
            "required": each.default is each.empty,
            "no_log": name == secret,
            **({"elements": "str"} if each.annotation.startswith("list[str]") else {}),
        }
        for name, each in parameters.items()
    }
    module = AnsibleModule(argument_spec=spec, supports_check_mode=has_check_mode)
    given = {
        name: Path(value) if spec[name]["type"] == "path" else value
        for name, value in module.params.items()
        if value is not None
    }
    given.update({"check_mode": module.check_mode} if has_check_mode else {})
    run_module(module, lambda: dict(act(**given)))
