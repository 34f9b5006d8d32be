"""The files under group_vars/ and host_vars/: those that cannot be read, and those that Ansible would pass over."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils.core.refusal import Refusal
from ..module_utils.core.text import some_of
from .specs import OPTIONS

_KEPT_ASIDE = re.compile(r"^\.|(~|\.(bak|old|orig|example|sample|dist|disabled|swp|md))$")


def beside(directory: Path) -> Path | None:
    """The OptiReduce authors keep group_vars/ beside inventory/, where their playbook is."""
    found = directory.parent / "group_vars"
    return found if directory.name == "inventory" and found.is_dir() else None


def text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8")
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8", "Save it as UTF-8") from None


def load(loader: Any, path: Path) -> Mapping[str, Any]:
    """As Ansible loads it, whose own error names neither the file nor the line."""
    text_of(path)
    try:
        found = loader.load_from_file(str(path), cache="all", unsafe=True, trusted_as_template=True)
    except AnsibleError as error:
        line = getattr(error.obj, "line_num", None)
        raise Refusal(
            f"{path}{f':{line}' if line else ''} cannot be read. {str(error).rstrip('.')}",
            "Correct the file",
        ) from None
    if found and not isinstance(found, Mapping):
        raise Refusal(f"{path} holds no variables", "Write a line `name: value` for each")
    return found or {}


def _ours_in(loader: Any, path: Path) -> list[str]:
    try:
        return [name for name in load(loader, path) if name in OPTIONS]
    except Refusal:  # as far as we can tell, it is no file of variables
        return []


def _unread(loader: Any, directory: Path, names: list[str]) -> Iterator[tuple[Path, str, str]]:
    """Each such file that sets a variable of ours, with whom it is named for and what it sets."""
    files = [each for each in sorted(directory.rglob("*")) if each.is_file()]
    tops = {each.relative_to(directory).parts[0] for each in files}
    present = {*tops, *(Path(each).stem for each in tops)}.intersection(names)
    read = {each for name in present for each in loader.find_vars_files(str(directory), name)}
    for path in (each for each in files if str(each) not in read):
        parts = path.relative_to(directory).parts
        if not any(map(_KEPT_ASIDE.search, parts)) and (ours := _ours_in(loader, path)):
            yield path, re.sub(r"(?i)(\.(ya?ml|json|txt|ini))+$", "", parts[0]), some_of(ours, 3)


def _rename(name: str, names: list[str]) -> str:
    return " or ".join(f"{each}.yml" for each in difflib.get_close_matches(name.lower(), names, 1))


def check(loader: Any, directory: Path, groups: list[str], hosts: list[str]) -> list[str]:
    """Refuses a file whose settings would be dropped. Returns warnings of hosts that have left."""
    for each in directory.iterdir():
        for kind in difflib.get_close_matches(
            each.name.lower(), ["group_vars", "host_vars"], 1, 0.85
        ):
            if each.is_dir() and each.name != kind and any(_unread(loader, each, [])):
                raise Refusal(f"Ansible does not read {each}", f"Name the folder {kind}")
    for folder in filter(None, [directory / "group_vars", beside(directory)]):
        for path, name, ours in _unread(loader, folder, groups):
            if name != "switches" or name in groups:  # they may be commented out for now
                raise Refusal(
                    f"{path} sets {ours}, but Ansible reads it for no group of this inventory",
                    f"Keep these settings in one file named {_rename(name, groups) or 'gpu_nodes.yml'}, or remove it",
                )
    warnings = []
    short = {host.lower().partition(".")[0]: host for host in hosts if not host[0].isdigit()}
    for path, name, ours in _unread(loader, directory / "host_vars", hosts):
        cause = f"{path} sets {ours}, but Ansible reads it for no host of this inventory"
        if host := name if name in hosts else short.get(name.lower().partition(".")[0]):
            raise Refusal(cause, f"Keep these settings in one file named {host}.yml")
        warnings.append(f"{cause}.")
    return warnings
