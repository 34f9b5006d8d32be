"""One host's variables, checked against the argument specs. A mistake names the file that it is in."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import yaml
from ansible._internal._datatag._tags import Origin
from ansible.errors import AnsibleError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils.core.refusal import Refusal
from . import octals
from .specs import OPTIONS, PROJECT


def absolute(path: str) -> Path:
    return Path(path).expanduser().resolve()


def plain(value: Any) -> Any:
    """Without Ansible's tags, so that none of it is taken for a template later."""
    return json.loads(json.dumps(value, default=str))


class Variables:
    def __init__(self, templar: Any) -> None:
        self._templar = templar
        self.raw = templar.available_variables
        self._checked: dict[str, Any] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.raw

    def place(self, name: str) -> str:
        """The file and line that set it, if a file did."""
        origin = Origin.get_tag(self.raw.get(name))
        if (
            not origin
            or not origin.path
            or Path(origin.path).resolve().is_relative_to(PROJECT / "roles")
        ):
            return ""
        return f"{origin.path}:{origin.line_num}" if origin.line_num else str(origin.path)

    def _refusal(self, name: str, fault: object) -> Refusal:
        where = f" in {place}" if (place := self.place(name)) else ""
        return Refusal(f"{name}{where} cannot be used: {str(fault).rstrip('.')}", "Correct it")

    def get(self, name: str, default: Any = None) -> Any:
        """Any variable, as plain data."""
        if name not in self.raw:
            return default
        try:
            value = self._templar.template(self.raw[name])
        except AnsibleError as error:
            raise self._refusal(name, error) from None
        return default if value is None else plain(value)

    def __getitem__(self, name: str) -> Any:
        """One of ours, in its type, or else its default."""
        if name not in self._checked:
            self._checked[name] = self._check(name)
        return self._checked[name]

    def _check(self, name: str) -> Any:
        option, value = OPTIONS[name], self.get(name)
        if value is None or value == option.get("default"):
            return option.get("default")
        # An INI inventory or a command line gives a mapping as text.
        if isinstance(value, str) and isinstance(option.get("default"), dict):
            if name == "fabric_qos":
                octals.check_value(value, self.place(name) or "The command line")
            try:
                value = yaml.safe_load(value) or {}
            except yaml.YAMLError:
                raise self._refusal(name, "it is neither YAML nor JSON") from None
        spec = {key: option[key] for key in ("type", "elements", "choices") if key in option}
        result = ArgumentSpecValidator({name: spec}).validate({name: value})
        if result.error_messages:
            raise self._refusal(name, result.error_messages[0])
        return result.validated_parameters[name]

    @property
    def build_dir(self) -> Path:
        return absolute(self["shorttail_build_dir"] or "build")

    @property
    def report_dir(self) -> Path:
        given = self["shorttail_report_dir"]
        return absolute(given) if given else self.build_dir / "report"
