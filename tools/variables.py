"""python -m tools.variables: writes docs/variables.md from the roles' argument specs."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import yaml

PROJECT = Path(__file__).resolve().parent.parent
PAGE = PROJECT / "docs/variables.md"
_START = """\
# Variables

This page is made from the roles' argument specs, by `python -m tools.variables`. Set a variable for the group or for
one host. A name that is nearly one of these is reported by preflight.
"""


def is_internal(spec: dict[str, Any]) -> bool:
    return str(spec["short_description"]).startswith("Internal")


def public_options(spec: dict[str, Any]) -> dict[str, Any]:
    options = {} if is_internal(spec) else spec["options"]
    return {name: each for name, each in options.items() if not name.startswith("preflight_")}


def _row(name: str, option: dict[str, Any]) -> str:
    meaning = re.sub(r"[CIM]\((.*?)\)", r"`\1`", " ".join(option["description"].split()))
    choices = [f"`{each}`" for each in option.get("choices", []) if isinstance(each, str)]
    default = option.get("default", "")
    shown = (
        ""
        if default in ("", [], {})
        else f"`{default if isinstance(default, str) else json.dumps(default)}`"
    )
    return f"| `{name}` | {shown} | {meaning}{' One of ' + ', '.join(choices) + '.' if choices else ''} |\n"


def text() -> str:
    parts, seen = [_START], set[str]()
    for role in sorted(
        (PROJECT / "roles").iterdir(), key=lambda each: (each.name != "preflight", each.name)
    ):
        spec = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"][
            "main"
        ]
        if rows := [
            _row(name, option) for name, option in public_options(spec).items() if name not in seen
        ]:
            parts.append(
                f"## `{role.name}`\n\n{spec['short_description']}.\n\n| Variable | Default | Meaning |\n|---|---|---|\n{''.join(rows)}"
            )
        seen.update(spec["options"])
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(text())
