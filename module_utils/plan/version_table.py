"""The version table, with an inventory's additions."""

from __future__ import annotations

from typing import Any

from ..core.refusal import Refusal
from ..core.text import nearest

# Where entries of the user's own may be added, and the fields that each of them must have.
_OPEN: dict[str, tuple[str, ...]] = {
    "systems": ("family", "gcc"),
    "pytorch_for_gpus": ("lock", "version", "python", "cuda"),
    "cuda.chips": ("ids", "architecture"),
    "cuda.architectures": ("drivers", "toolkits", "modules"),
    "cuda.toolkits": ("driver", "gcc"),
    "series": ("ofed", "newest_kernel", "lacks"),
}
# Under these, any key goes.
_FREE = (
    "systems.",
    "sources.",
    "builds",
    "cards",
    "driver_floors",
    "takes_over",
    "optional_drivers",
)
_KINDS = {dict: "a mapping", list: "a list", str: "text, in quotes", int: "a whole number"}


def _merged(ours: Any, theirs: Any, path: str) -> Any:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        fields = _OPEN.get(path) or _OPEN.get(path.rpartition(".")[2])
        result = dict(ours)
        for key, value in theirs.items():
            below = f"{path}.{key}".lstrip(".")
            if key in ours:
                result[key] = _merged(ours[key], value, below)
                continue
            if not fields and not any(part in path for part in _FREE):
                raise Refusal(
                    f"shorttail_versions has {below}, which the table does not",
                    f"Use {nearest(key, ours)}",
                )
            if lacking := [
                each for each in fields or () if not isinstance(value, dict) or each not in value
            ]:
                raise Refusal(
                    f"shorttail_versions adds {below} without {', '.join(lacking)}",
                    "docs/versions.md has examples",
                )
            model = next(iter(ours.values())) if fields else {}
            for name in fields or ():
                _merged(model[name], value[name], f"{below}.{name}")
            result[key] = value
        return result
    if not isinstance(theirs, type(ours)):
        raise Refusal(
            f"shorttail_versions has {theirs!r} for {path or 'its value'}",
            f"Make it {_KINDS[type(ours)]}",
        )
    return theirs


def extended(table: dict[str, Any], additions: Any) -> dict[str, Any]:
    """Mappings are merged. Anything else, a list too, takes the place of ours."""
    merged: dict[str, Any] = _merged(table, additions or {}, "")
    for name, system in merged["systems"].items():
        if system["family"] not in merged["families"]:
            raise Refusal(
                f"shorttail_versions gives {name} the family {system['family']}", "Use deb or rpm"
            )
    return merged
