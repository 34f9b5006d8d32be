"""The jobs that the nodes hold, as one list."""

from __future__ import annotations

import time
from typing import Mapping, TypedDict

from ..core.refusal import Refusal
from ..core.text import aligned, some_of

_MUCH = 10 << 30


class Part(TypedDict):
    """One node's part of a job."""

    name: str
    script: str
    started: float
    state: str
    size: int | None  # None if it could not be measured in time


class Held(TypedDict):
    jobs: list[Part]
    free: int


def size_text(size: int | None) -> str:
    if size is None:
        return "unknown"
    return f"{size / (1 << 30):.1f} GiB" if size >= 1 << 30 else f"{size / (1 << 20):.1f} MiB"


def _total(parts: list[Part]) -> int | None:
    sizes = [each["size"] for each in parts]
    return None if None in sizes else sum(filter(None, sizes))


def _room(node: str, held: Held) -> str:
    taken, free = size_text(_total(held["jobs"])), size_text(held["free"])
    return f"On {node}, the jobs' folders take {taken}, and {free} are free."


def crowding(nodes: Mapping[str, Held]) -> str:
    """Empty unless the folders are large, or large beside what is left."""
    for node, held in sorted(nodes.items(), key=lambda each: each[1]["free"]):
        total = _total(held["jobs"])
        if total is None or total > min(_MUCH, held["free"] // 4):
            return f"{_room(node, held)} `make jobs` lists them, and `make jobs REMOVE=name` removes one."
    return ""


def by_job(nodes: Mapping[str, Held]) -> dict[str, dict[str, Part]]:
    """Each job's parts by node. The latest job comes last."""
    jobs: dict[str, dict[str, Part]] = {}
    for node, held in nodes.items():
        for part in held["jobs"]:
            jobs.setdefault(part["name"], {})[node] = part
    order = sorted((max(p["started"] for p in jobs[name].values()), name) for name in jobs)
    return {name: jobs[name] for _, name in order}


def state_of(parts: Mapping[str, Part]) -> str:
    states = [each["state"] for each in parts.values()]
    return "running" if "running" in states else max(states, key=lambda each: each != "finished")


def chosen(jobs: Mapping[str, object], name: str) -> str:
    """The latest, if none is named."""
    if not jobs:
        raise Refusal("There is no job on these nodes", "`make run` starts one")
    if name and name not in jobs:
        raise Refusal(f"There is no job {name!r}", f"Use {some_of(list(jobs)[::-1], 3, ' or ')}")
    return name or list(jobs)[-1]


def table(nodes: Mapping[str, Held]) -> list[str]:
    rows = [["job", "script", "started", "nodes", "size", "state"]]
    for name, parts in by_job(nodes).items():
        first = next(iter(parts.values()))
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(first["started"]))
        size = size_text(_total(list(parts.values())))
        rows.append([name, first["script"], started, some_of([*parts], 3), size, state_of(parts)])
    if not rows[1:]:
        return ["There is no job on these nodes."]
    fullest = min((each for each in nodes if nodes[each]["jobs"]), key=lambda n: nodes[n]["free"])
    return [*aligned(rows), _room(fullest, nodes[fullest])]
