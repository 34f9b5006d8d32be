"""The shared libraries that RDMA, the GPUs and the runtime load."""

from __future__ import annotations

import re
from pathlib import Path

from ..core import commands
from ..core.text import some_of
from ..model.evidence import Node
from ..model.plan import Plan
from .definition import Judgement, NodeCheck, failed, passed, reads

_OURS = ("runtime/python/optireduce/*.so", "dpdk/lib/dpdk/pmds-*/*.so")


@reads("libraries")
def missing(plan: Plan, root: Path) -> list[str]:
    wanted, remedy = plan["libraries"], "Run it on the node"
    known = commands.must(remedy, "ldconfig", "--print-cache").split() if wanted else []
    ours = [str(path) for pattern in _OURS for path in Path(plan["prefix"]).glob(pattern)]
    linked = commands.system("ldd", *ours) if ours else commands.Outcome(0, "")
    lost = re.findall(r"(\S+) => not found", linked.output)
    lost += re.findall(r"version `(\S+)' not found", linked.output)
    if linked.status != 0 and not lost:
        raise commands.failure("`ldd` on the runtime", linked, "Run `make deploy`", None)
    return sorted({*lost, *(name for name in wanted if name not in known)})


@NodeCheck("host.libraries", "every library in its place")
def libraries(node: Node) -> Judgement:
    if names := missing.of(node):
        remedy = "Install the package that has it; `make deploy` does"
        return failed(f"the loader does not find {some_of(names)}", remedy)
    return passed("the loader finds what RDMA, the GPUs and the runtime need")
