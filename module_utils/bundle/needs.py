"""What a set of plans downloads, and whether a bundle has it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Iterable

from ..core.refusal import Refusal
from ..core.text import some_of
from ..system.offline import packages_of

CONTROLLER_LOCK = "files/conda/python.lock"
_INDEXES = {"deb": "Packages", "rpm": "repodata/repomd.xml"}


def sources(plans: Iterable[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """By its name in the cache, each one's name and pin."""
    found = []
    for plan in plans:
        for release in plan["releases"].values():
            if release.get("source"):
                found.append((release.get("source_name") or "micromamba", release["source"]))
            found += release.get("submodules", {}).items()
        if tarball := plan["drivers"]["rdma"]["tarball"]:
            found.append(("mlnx_ofed", tarball["pin"]))
    return {f"{name}-{pin['version']}": {"name": name, "pin": pin} for name, pin in found}


def conda_packages(plans: Iterable[dict[str, Any]], project: Path) -> dict[str, str]:
    """By its path in a channel, each one's hash."""
    locks = {
        release.get(kind)
        for plan in plans
        for release in plan["releases"].values()
        for kind in ("lock", "tools")
    }
    texts = [(project / lock).read_text() for lock in (CONTROLLER_LOCK, *filter(None, locks))]
    return dict(re.findall(r"(?m)^([^#\s]+) (\w+)$", "\n".join(texts)))


def orders(plan: dict[str, Any]) -> list[dict[str, Any]]:
    """The drivers', and one for all else that any role may ask the distribution for."""
    names = [
        name
        for purpose, each in plan["packages"].items()
        if purpose != "components"
        for name in each
    ]
    return [
        *plan["drivers"]["orders"],
        {
            "components": plan["packages"]["components"],
            "support": list(
                dict.fromkeys(
                    [
                        *plan["drivers"]["rdma"]["packages"],
                        *names,
                        *plan["drivers"]["firmware_tool"],
                    ]
                )
            ),
        },
    ]


def vendors(plans: Iterable[dict[str, Any]]) -> dict[str, dict[str, str]]:
    """For each system, the label of each repository that an order adds, by its name."""
    found: dict[str, dict[str, str]] = {}
    urls: dict[tuple[str, str], str] = {}
    for plan in plans:
        own = found.setdefault(plan["os"], {})
        for each in (each for order in orders(plan) for each in order.get("repositories", [])):
            own[each["name"]] = each.get("label", each["name"])
            if urls.setdefault((plan["os"], each["name"]), each["url"]) != each["url"]:
                raise Refusal(
                    f"The nodes with {plan['os']} take {each['name']} from two repositories, and a bundle holds one",
                    "Make a bundle for each, with LIMIT",
                )
    return found


def check(hashes: dict[str, str], plans: dict[str, dict[str, Any]], project: Path) -> None:
    """The distribution's packages are left to each node's own rehearsal."""
    wanted = [f"sources/{each}" for each in sources(plans.values())]
    wanted += [packages_of(plan["os"]) + _INDEXES[plan["family"]] for plan in plans.values()]
    lacking = [name for name in dict.fromkeys(wanted) if name not in hashes]
    lacking += [
        f"conda/{name}"
        for name, digest in conda_packages(plans.values(), project).items()
        if hashes.get(f"conda/{name}") != digest
    ]
    if lacking:
        raise Refusal(
            f"The bundle lacks what this inventory needs, so nothing was changed: {some_of(lacking, len(lacking))}",
            "Make one with this Shorttail, from nodes like these",
        )
