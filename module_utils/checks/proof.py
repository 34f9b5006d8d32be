"""What the checks of the runtime's proof programs share."""

from __future__ import annotations

import math
import re
from typing import Mapping

from ..core.refusal import Refusal
from ..core.shapes import Shape, checked
from ..model.evidence import Proof
from .cluster import Cluster
from .definition import Judgement, failed, not_applicable, untested


def not_run(cluster: Cluster) -> Judgement:
    """For a proof that gave no evidence."""
    is_ours = any(
        node["plan"]["is_deployed"] or node["facts"]["releases"] for node in cluster.nodes
    )
    if cluster.probed.probes and not is_ours:  # someone else's RDMA cluster
        return not_applicable("OptiReduce is not installed on this cluster")
    earlier = "it was not run, as an earlier check failed", "Mend that one first"
    return untested(*cluster.obstacle or earlier)


def result(shape: type[Shape], evidence: Proof, *counts: str) -> Shape | Judgement:
    """What the program printed, or why that is of no use. One with any of `counts` at nothing did no work."""
    if "error" in evidence:
        where = f"Read {evidence['log']} on the node" if "log" in evidence else "Run `make deploy`"
        # Each bystander names another peer and port. In the same words, they are one finding.
        is_bystander = re.search("Connection (closed|reset) by peer", evidence["error"])
        cause = (
            "another node's rank ended, or its connection broke"
            if is_bystander
            else evidence["error"]
        )
        return failed(cause.rstrip("."), f"{where}, then run `make verify`")
    try:
        found = checked(shape, evidence, "its proof")
    except Refusal as refusal:
        return untested(refusal.cause, "Run `make deploy`")
    for name in (name for name in counts if not evidence.get(name)):
        return untested(f"its proof has nothing for {name}", "Run `make deploy`")
    return found


def numbers(evidence: Mapping[str, object]) -> dict[str, object]:
    """For a check's figures. JSON has no NaN."""
    return {
        name: value
        for name, value in evidence.items()
        if isinstance(value, (int, float)) and math.isfinite(value)
    }
