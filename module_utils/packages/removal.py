"""Putting packages back as they were, without taking anything from anyone else."""

from __future__ import annotations

from ..model.plan import empty_request
from ..system import kernel
from .model import Changes, Tool

_RESTORING = empty_request("restore")


def _removable(
    packages: Tool, wanted: dict[str, str], names: list[str], ours: set[str]
) -> list[str]:
    """Those that nothing else has come to depend on. Halving finds the others in few tries."""
    if not names or ours.issuperset(packages.simulate(_RESTORING, wanted, names).remove):
        return names
    if len(names) == 1:
        return []
    halves = names[: len(names) // 2], names[len(names) // 2 :]
    return [name for half in halves for name in _removable(packages, wanted, half, ours)]


def restore(packages: Tool, before: dict[str, str | None], exactly: bool) -> list[str]:
    """`before` has None for a package that was not there. Returns those of them that must stay.

    Unless `exactly`, an update from the distribution stands: it may have been a security fix.
    """
    installed = packages.installed()
    differing = {name: was for name, was in before.items() if installed.get(name) != was}
    if not differing:
        return []
    packages.refresh(empty_request())
    wanted = {}
    for name, was in differing.items():
        offered = packages.available(name) if was else []
        if was in offered and (exactly or installed.get(name) not in offered):
            wanted[name] = str(was)
        elif offered and installed.get(name) not in offered:
            wanted[name] = offered[0]
    if not exactly:  # the repositories may have moved on since the install
        wanted.update(packages.companions(Changes(wanted)))
    booted = [f"linux-image-{kernel.release()}"]
    added = sorted(name for name, was in differing.items() if not was and name not in booted)
    going = _removable(packages, wanted, added, set(added))
    if wanted or going:
        packages.apply(_RESTORING, wanted, going)
    return sorted(set(added) & set(packages.installed()))
