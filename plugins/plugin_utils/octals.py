"""`fabric_qos` as it stands in a file, since YAML reads 026 as 22 and leaves no trace of that."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ..module_utils.core.refusal import Refusal
from .variable_files import beside

_NAME = "fabric_qos"
_OCTAL = re.compile(r"0+[1-7][0-7]+")  # one digit is the same in either base
_INI = re.compile(rf"""(?m)^[^#;\n]*\b{_NAME}\s*=\s*['"]?(\{{.*\}})""")


def _octals(text: str, is_the_value: bool) -> Iterator[tuple[int, str, str]]:
    """Each with its line, counted from 0, and its key."""
    waiting: list[tuple[Any, str]] = []
    with contextlib.suppress(yaml.YAMLError, RecursionError):  # Ansible reports those itself
        waiting = [(yaml.compose(text, yaml.SafeLoader), _NAME * is_the_value)]
    seen = set()  # an alias can lead in a circle
    while waiting:
        node, path = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            if path and not node.style and _OCTAL.fullmatch(node.value):
                yield node.start_mark.line, path, node.value
        elif isinstance(node, yaml.MappingNode) and (id(node), bool(path)) not in seen:
            seen.add((id(node), bool(path)))
            for key, value in reversed(node.value):
                below = f"{path}.{key.value}" if path else _NAME * (key.value == _NAME)
                waiting.append((value, below))


def _refusal(where: str, path: str, number: str) -> Refusal:
    return Refusal(
        f"{where}: {path} is {number}, which YAML reads as the octal for {int(number, 8)}",
        f"Write {int(number)}, or {int(number, 8)} if you mean that",
    )


def check_value(text: str, where: str) -> None:
    """The variable as text, the way that an INI file or a command line gives it."""
    for _, path, number in _octals(text, True):
        raise _refusal(where, path, number)


def check_file(path: Path) -> None:
    text = path.read_text("utf-8", "replace")
    if _NAME not in text:
        return
    for line, key, number in _octals(text, False):
        raise _refusal(f"{path}:{line + 1}", key, number)
    for found in _INI.finditer(text):
        line = text.count("\n", 0, found.start())
        check_value(found[1], f"{path}:{line + 1}")


def check_extra_variables(given: str) -> None:
    """One value of --extra-vars."""
    if given.startswith("@"):
        check_file(Path(given[1:]).expanduser())
    for _, path, number in _octals(given, False):
        raise _refusal("The command line", path, number)


def check_inventory(source: Path) -> None:
    """Its own files, and those of its groups and hosts."""
    directory = source if source.is_dir() else source.parent
    own = directory.iterdir() if source.is_dir() else [source]
    authors = beside(directory)
    for path in sorted(
        {
            *own,
            *(authors.rglob("*") if authors else []),
            *directory.glob("group_vars/**/*"),
            *directory.glob("host_vars/**/*"),
        }
    ):
        if path.is_file() and path.suffix in ("", ".yml", ".yaml", ".json", ".ini"):
            check_file(path)
