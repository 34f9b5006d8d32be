"""Whether what a job gets by default is as fast as stock Gloo, and as the other datapath."""

from __future__ import annotations

import math
from statistics import median
from typing import Iterator, TypedDict

from ..core.text import some_of
from ..model.evidence import Check, Node, Proof
from . import proof
from .cluster import Cluster
from .definition import ClusterCheck, Judgement, failed, passed, untested, warned

# The default loses only if it is the slower in every round, and in the median round by this factor.
_MARGIN, _LEAST_ROUNDS = 1.1, 4
_TITLES = {"gloo": "stock Gloo", "udp": "kernel sockets", "dpdk": "DPDK"}
_REMEDIES = {
    "gloo": "While the network loses no packets, start jobs with GLOO_ALGO=ring."
    " `make benchmark ALLOW=load_tests` shows which trains faster",
    "udp": "Set optireduce_datapath: udp, and run `make deploy`",
    "dpdk": "Start jobs with OPTIREDUCE_DATAPATH=prefer-dpdk. Or set optireduce_datapath: dpdk, and run `make deploy`",
}


class Scheme(TypedDict):
    datapaths: list[str]  # that its ranks really used
    milliseconds: list[float]  # the median of each round
    wrong_elements: int


class Timings(Proof):
    ranks: int
    bucket_bytes: int
    schemes: dict[str, Scheme]


def withheld(cluster: Cluster) -> Judgement | None:
    if busy := [node["name"] for node in cluster.nodes if proof.has_others_work(node)]:
        remedy = "Wait for it, leave that node out with LIMIT, or add ALLOW=busy_nodes"
        return untested(f"it would slow down the job on {some_of(busy)}", remedy)
    return None


def _is_whole(schemes: dict[str, Scheme]) -> bool:
    times = [each["milliseconds"] for each in schemes.values()]
    return (
        {"default", "gloo"} <= schemes.keys() <= {"default", *_TITLES}
        and all(len(each) == len(times[0]) >= _LEAST_ROUNDS for each in times)
        and all(0 < one < math.inf for each in times for one in each)
    )


def _rivals(job: Timings) -> dict[str, list[float]]:
    """One that fell back on any rank was not what its name says."""
    named = ((name, each) for name, each in job["schemes"].items() if name != "default")
    return {name: each["milliseconds"] for name, each in named if each["datapaths"] == [name]}


def _judged(job: Timings) -> Judgement:
    default, rivals = job["schemes"]["default"], _rivals(job)
    if wrong := [name for name, each in job["schemes"].items() if each["wrong_elements"]]:
        found = f"a timed sum was wrong, with {' and '.join(_TITLES.get(n, 'the default') for n in wrong)}"
        return failed(found, "Look for a faulty NIC, switch or memory")
    if "gloo" in default["datapaths"] or "gloo" not in rivals:
        return untested("a job does not get OptiReduce by default", "See optireduce.allreduce")
    own = default["milliseconds"]
    ours = " and ".join(_TITLES.get(each, each) for each in default["datapaths"])
    others = " and ".join(f"{median(each):.4g} on {_TITLES[name]}" for name, each in rivals.items())
    found = (
        f"{job['bucket_bytes'] / 2**20:g} MiB among {job['ranks']} nodes takes"
        f" {median(own):.4g} ms on {ours}, the default, against {others}"
    )
    ratios = {name: [a / b for a, b in zip(own, each)] for name, each in rivals.items()}
    slower = {name: median(each) for name, each in ratios.items() if median(each) > _MARGIN}
    if winners := [name for name in slower if min(ratios[name]) > 1]:
        best = max(winners, key=slower.__getitem__)
        return warned(f"the default is slower than {_TITLES[best]}: {found}", _REMEDIES[best])
    return passed(found + "; the rounds disagree on which is faster" * bool(slower))


def _figures(job: Timings) -> dict[str, object]:
    default = job["schemes"]["default"]
    times = {"default": default["milliseconds"], **_rivals(job)}
    return {
        "ranks": job["ranks"],
        "bucket_bytes": job["bucket_bytes"],
        "datapath": "+".join(default["datapaths"]),
        **{f"{name}_ms": round(median(each), 3) for name, each in times.items()},
        "rounds_ms": times,
    }


def _result(node: Node) -> Timings | Judgement:
    if "No module named optireduce.proof.speed" in node["speed"].get("error", ""):
        return untested("its runtime is too old to be timed", "Run `make deploy`")
    job = proof.result(Timings, node["speed"], "bucket_bytes")
    if isinstance(job, Judgement) or _is_whole(job["schemes"]):
        return job
    return untested("its proof did not time every round", "Run `make deploy`")


@ClusterCheck("optireduce.speed", "a default that is no slower than stock Gloo or another datapath")
def speed(cluster: Cluster) -> Iterator[Check]:
    not_run = proof.not_run(cluster)
    if not cluster.obstacle:
        not_run = withheld(cluster) or not_run
    for node in cluster.nodes:
        job = _result(node) if node.get("speed") else not_run
        judged, figures = (job, {}) if isinstance(job, Judgement) else (_judged(job), _figures(job))
        yield judged.at(node["name"], node["plan"]["port"], figures)
