"""The sets of releases that a node has run whole, so that an upgrade can be undone."""

from __future__ import annotations

import json
from typing import Dict

from ..core.files import read_text, write_text
from ..core.refusal import Refusal
from ..model.releases import LINKS
from .releases import Store

FILE = "store/.generations.json"
SCHEMA = 1
# The runtime goes last: it is what a job loads first, and it names its own DPDK.
_NAMES = ("dpdk", "hadamard", "pytorch", "conda", "runtime")
_KEPT = 10
Generation = Dict[str, str]


def _read(store: Store) -> list[Generation]:
    stored = json.loads(
        read_text(store.prefix / FILE) or f'{{"schema": {SCHEMA}, "generations": []}}'
    )
    if stored["schema"] != SCHEMA:
        raise Refusal(f"{store.prefix / FILE} was written by a later Shorttail", "Use that version")
    return list(stored["generations"])


def _write(store: Store, generations: list[Generation]) -> None:
    write_text(
        store.prefix / FILE, json.dumps({"schema": SCHEMA, "generations": generations[-_KEPT:]})
    )


def _active(store: Store) -> Generation:
    return {name: key for name, key in store.active().items() if name in _NAMES}


def settle(store: Store, check_mode: bool) -> None:
    known, active = _read(store), _active(store)
    if "runtime" in active and known[-1:] != [active] and not check_mode:
        _write(store, [*known, active])


def roll_back(store: Store, check_mode: bool) -> list[str]:
    """After an upgrade that broke off, that is to the last whole set. Returns what changes."""
    known, active = _read(store), _active(store)
    known = known[:-1] if known[-1:] == [active] else known
    if not known:
        raise Refusal("There is no earlier runtime to go back to", "Nothing was changed")
    wanted = known[-1]
    if gone := [f"{name}-{key}" for name, key in wanted.items() if not store.has(name, key)]:
        cause = f"{', '.join(gone)} has been removed from {store.prefix}/store"
        raise Refusal(cause, "Deploy the earlier Shorttail again")
    changes = []
    if not check_mode:
        _write(store, known)  # first, so that a rerun after an interruption has the same aim
    for name in (name for name in _NAMES if active.get(name) != wanted.get(name)):
        changes.append(f"{name} {active.get(name, 'none')} -> {wanted.get(name, 'none')}")
        if name in wanted:
            store.activate(name, wanted[name], check_mode)
        elif not check_mode:
            (store.prefix / LINKS[name]).unlink()
    return changes
