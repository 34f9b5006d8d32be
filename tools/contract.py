"""python -m tools.contract: adds today's public names to those that every later release must keep."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from .variables import is_internal, public_options

PROJECT = Path(__file__).resolve().parent.parent
RELEASED = PROJECT / "tests/released/contract.txt"


def _words() -> Iterator[str]:
    shown = re.findall(r"(?m)^  ([a-z][a-z, -]*?)  ", (PROJECT / "docs/make.txt").read_text())
    yield "make " + " ".join(shown).replace(",", " ")
    playbooks = {path.stem for path in PROJECT.glob("playbooks/[!_]*.yml")}
    yield "playbook " + " ".join(playbooks)
    for path in sorted(PROJECT.glob("roles/*/meta/argument_specs.yml")):
        spec = yaml.safe_load(path.read_text())["argument_specs"]["main"]
        yield from _described(f"role:{path.parts[-3]}", spec)
    for path in sorted(PROJECT.glob("library/[!_]*.py")):
        text = re.findall(r'(?s)DOCUMENTATION = r"""(.*?)"""', path.read_text())[0]
        yield from _described(f"module:{path.stem}", yaml.safe_load(text))
    manual = "".join(path.read_text() for path in PROJECT.glob("docs/*.md"))
    yield "environment " + " ".join(re.findall(r"`((?:GLOO|OPTIREDUCE)_[A-Z_]+)\b", manual))
    for path in sorted(PROJECT.glob("runtime/python/**/*.py")):
        for names in re.findall(r"(?ms)^__all__ = (\[.*?\])", path.read_text()):
            module = str(path.relative_to(PROJECT / "runtime/python").with_suffix(""))
            yield " ".join([f"python:{module}", *ast.literal_eval(names)])


def _described(owner: str, spec: dict[str, Any]) -> Iterator[str]:
    if is_internal(spec):
        return
    options = public_options(spec)
    yield " ".join(
        [owner, *options, *(name for each in options.values() for name in each.get("aliases", []))]
    )
    for name, option in options.items():
        if "choices" in option:
            yield " ".join([f"{owner}:{name}", *map(str, option["choices"])])


def parse(lines: list[str]) -> dict[str, set[str]]:
    """Each line has an owner, and then its names."""
    return {owner: set(names) for owner, *names in map(str.split, lines)}


def today() -> dict[str, set[str]]:
    return parse(list(_words()))


def released() -> dict[str, set[str]]:
    return parse(RELEASED.read_text().splitlines())


if __name__ == "__main__":
    old, new = released(), today()
    RELEASED.write_text(
        "".join(
            " ".join([owner, *sorted(old.get(owner, set()) | new.get(owner, set()))]) + "\n"
            for owner in sorted({*old, *new})
        )
    )
