"""Mistakes in an inventory that would otherwise mean "nothing to do"."""

from __future__ import annotations

import difflib

from ..refusal import Refusal
from .model import some_of

GROUP = "gpu_nodes"


def _looks_like(name: str, ours: str) -> bool:
    return name != ours and difflib.SequenceMatcher(None, name.lower(), ours).ratio() >= 0.85


def check(
    groups: dict[str, list[str]],
    limit: str | None,
    limited_to: list[str],
    switches_suffice: bool = False,
) -> None:
    nodes, switches = groups.get(GROUP, []), groups.get("switches", [])
    if both := [name for name in nodes if name in switches]:
        raise Refusal(f"{some_of(both)} is in both '{GROUP}' and 'switches'", "Keep it in one")
    for name, members in groups.items():
        # One like `ib_switches` is a user's own.
        if (
            members
            and not switches
            and name[0] in "sS"
            and "_" not in name
            and _looks_like(name, "switches")
        ):
            raise Refusal(f"The inventory has a group named '{name}'", "Name it 'switches'")
    enough = [*nodes, *(switches if switches_suffice else [])]
    for name, members in groups.items():
        strays = [host for host in members if host not in nodes]
        # Beside a real group, one like `cpu_nodes` or `gpu_nodes2` is a user's own.
        deliberate = nodes and (not name.lower().startswith("g") or name.startswith(GROUP))
        if strays and _looks_like(name, GROUP) and not deliberate:
            raise Refusal(
                f"The inventory has {some_of(strays)} in a group named '{name}'",
                f"Name the group '{GROUP}'",
            )
    if not enough:
        others = [name for name, members in groups.items() if members and name != "all"]
        found = f" (its hosts are in: {some_of(others)})" if others else ""
        raise Refusal(
            f"The inventory has no host in the group '{GROUP}'{found}",
            f"List your servers under [{GROUP}], with or without GPUs; inventories/ has examples",
        )
    if limit and not set(limited_to) & set(enough):
        raise Refusal(
            f"The limit '{limit}' matches no host in '{GROUP}'",
            f"Choose from {some_of(enough)}",
        )
