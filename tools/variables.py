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

Most clusters need few of these variables. Set one in the inventory, for a group or for one host, or give it for one run:

```sh
make deploy ARGS='-e fabric_mtu=9000'
```

Preflight reports a name that looks like a misspelling of one of these. The first sections apply to every run, and
the later ones each belong to one role. `python -m tools.variables` writes this page from the roles' argument specs.
"""
# Preflight takes the settings of the whole cluster. Each goes under the first topic whose prefix it has.
_TOPICS = {
    "The fabric": ("fabric_",),
    "Consents": ("cluster_allow", "shorttail_also_allow"),
    "The RDMA stack": ("mlnx_ofed_",),
    "GPUs": ("cuda_", "hadamard_"),
    "OptiReduce, DPDK and PyTorch": ("optireduce_", "dpdk_", "hugepages_", "conda_"),
    "Paths, downloads and other settings": ("",),
}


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
    return f"| `{name}` | {shown} | {meaning}{' The choices are ' + ', '.join(choices) + '.' if choices else ''} |\n"


def _section(start: str, options: dict[str, Any]) -> str:
    rows = "".join(_row(name, option) for name, option in options.items())
    return f"## {start}\n\n| Variable | Default | Meaning |\n|---|---|---|\n{rows}"


def text() -> str:
    specs = {
        path.parts[-3]: yaml.safe_load(path.read_text())["argument_specs"]["main"]
        for path in sorted(PROJECT.glob("roles/*/meta/argument_specs.yml"))
    }
    shared = public_options(specs.pop("preflight"))
    parts, left = [_START], dict(shared)
    for topic, prefixes in _TOPICS.items():
        names = [name for name in left if name.startswith(prefixes)]
        parts.append(_section(topic, {name: left.pop(name) for name in names}))
    for role, spec in specs.items():
        if own := {name: each for name, each in public_options(spec).items() if name not in shared}:
            parts.append(_section(f"`{role}`\n\n{spec['short_description']}.", own))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(text())
