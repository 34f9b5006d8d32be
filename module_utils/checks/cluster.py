"""All the evidence of a run, and what it allows to be sent next."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Sequence

from ..core.text import some_of
from ..model import intent
from ..model.evidence import Check, Node
from ..model.plan import DeadNode
from ..rdma.analysis import Analysis


@dataclass
class Cluster:
    nodes: list[Node]
    lost: Sequence[DeadNode] = ()
    fabric: Sequence[Check] = ()  # of the switches and links, which their own role compares
    probed: Analysis = field(default_factory=Analysis)

    @functools.cached_property
    def roce(self) -> intent.TrafficClass:
        return intent.parse(self.nodes[0]["plan"]["qos"]["arguments"]["intent"])["roce"]

    @functools.cached_property
    def obstacle(self) -> tuple[str, str] | None:
        """Why no job may run at all, and the remedy."""
        facts = {each["name"]: each["facts"] for each in self.nodes}
        needed = {"dpdk", "conda", "runtime"}
        if bare := [name for name, own in facts.items() if not needed <= set(own["releases"])]:
            return f"the runtime is not installed on {some_of(bare)}", "Run `make deploy`"
        if len(facts) < 2:
            return "it takes two nodes to send packets", "Add a node to the inventory or to LIMIT"
        if busy := [name for name, own in facts.items() if own["busy"]]:
            remedy = "Wait for it, or leave that node out with LIMIT"
            return f"a job is running on {some_of(busy)}", remedy
        return None

    @functools.cached_property
    def load_withheld(self) -> str:
        """What it would take to run the tests that could disturb others. Empty if they may run."""
        has_consent = all("load_tests" in node["plan"]["consents"] for node in self.nodes)
        spared = (node for node in self.nodes if "busy_nodes" not in node["plan"]["consents"])
        busy = [node["name"] for node in spared if node["facts"]["jobs"]]
        if busy:
            return f"Wait for the job on {some_of(busy)}, or add ALLOW={'' if has_consent else 'load_tests,'}busy_nodes"
        return "" if has_consent else "Add ALLOW=load_tests"
