"""Mistakes in an inventory that would otherwise mean "nothing to do"."""

from __future__ import annotations

import difflib
from typing import Iterable

from ..core.refusal import Refusal
from ..core.text import some_of

GROUP = "gpu_nodes"
MOST_NODES, MOST_RAILS = 4096, 32


def _looks_like(name: str, ours: str) -> bool:
    return name != ours and difflib.SequenceMatcher(None, name.lower(), ours).ratio() >= 0.85


def misspelt(names: Iterable[str], known: set[str]) -> dict[str, str]:
    """Those that are nearly one of our variables, each with that one. The rest are the user's own."""
    near = {
        name: difflib.get_close_matches(name.lower(), known, 1, 0.88) for name in set(names) - known
    }
    return {name: found[0] for name, found in sorted(near.items()) if found}


def check(
    groups: dict[str, list[str]],
    limit: str | None,
    limited_to: list[str],
    switches_suffice: bool = False,
) -> None:
    nodes, switches = groups.get(GROUP, []), groups.get("switches", [])
    if len(nodes) > MOST_NODES:
        cause = f"'{GROUP}' has {len(nodes)} hosts, and the limit is {MOST_NODES}"
        raise Refusal(cause, "Check its ranges, or split the inventory")
    if both := [name for name in nodes if name in switches]:
        raise Refusal(f"{some_of(both)} is in both '{GROUP}' and 'switches'", "Keep it in one")
    for name, members in groups.items():
        # One like `ib_switches` is a user's own.
        is_suspect = name[0] in "sS" and "_" not in name and _looks_like(name, "switches")
        if members and not switches and is_suspect:
            raise Refusal(f"The inventory has a group named '{name}'", "Name it 'switches'")
    enough = [*nodes, *(switches if switches_suffice else [])]
    for name, members in groups.items():
        strays = [host for host in members if host not in nodes]
        # Beside a real group, one like `cpu_nodes` or `gpu_nodes2` is a user's own.
        deliberate = nodes and (not name.lower().startswith("g") or name.startswith(GROUP))
        if strays and _looks_like(name, GROUP) and not deliberate:
            cause = f"The inventory has {some_of(strays)} in a group named '{name}'"
            raise Refusal(cause, f"Name the group '{GROUP}'")
    if not enough:
        others = [name for name, members in groups.items() if members and name != "all"]
        found = f" (its hosts are in: {some_of(others)})" if others else ""
        raise Refusal(
            f"The inventory has no host in the group '{GROUP}'{found}",
            f"List your servers under [{GROUP}], with or without GPUs; inventories/ has examples",
        )
    if limit and not set(limited_to) & set(enough):
        cause = f"The limit '{limit}' matches no host in '{GROUP}'"
        raise Refusal(cause, f"Choose from {some_of(enough)}")
