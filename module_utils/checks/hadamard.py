"""What `optireduce.hadamard.check` shows about one node's kernels."""

from __future__ import annotations

from typing import Iterator, TypedDict

from ..core.shapes import checked
from ..model.evidence import Check, Proof
from . import proof
from .cluster import Cluster
from .definition import ClusterCheck, Judgement, failed, not_applicable, passed, untested
from .drivers import AFTER_THE_RESTART

_WANTED = "the results of a plain reference"


class Kernel(TypedDict, total=False):
    name: str
    agreed: int
    error: str


class Kernels(Proof, total=False):
    cpu: list[Kernel]
    gpu: list[Kernel]


def _agreement(
    evidence: Kernels, results: list[Kernel] | None, kind: str, remedy: str
) -> Judgement:
    if "error" in evidence:
        return failed(evidence["error"].rstrip("."), "Run `make hadamard`")
    if not results:
        return failed(f"{kind}: no kernel was run", remedy)
    if wrong := [f"{each['name']}: {each['error']}" for each in results if "error" in each]:
        return failed("; ".join(wrong), remedy)
    if idle := [each["name"] for each in results if not each.get("agreed")]:
        return untested(f"no result was compared on {', '.join(idle)}", remedy)
    count, names = sum(each["agreed"] for each in results), (each["name"] for each in results)
    return passed(f"{count} results agree with the reference, on {', '.join(names)}")


def judge(evidence: Kernels, kind: str, gpu: str) -> Judgement:
    """`kind` is cpu or gpu, and `gpu` is the plan's `hadamard_gpu`."""
    if kind == "cpu":
        return _agreement(evidence, evidence.get("cpu"), kind, "Run `make hadamard`")
    if gpu != "required":
        why = "hadamard_gpu or cuda_gpus turns it off" if gpu == "off" else "there is no NVIDIA GPU"
        return not_applicable(why)
    remedy = "Check the driver with nvidia-smi, then run `make hadamard`"
    return _agreement(evidence, evidence.get("gpu"), kind, remedy)


def _checks(cluster: Cluster, kind: str) -> Iterator[Check]:
    not_run = proof.not_run(cluster)
    for node in cluster.nodes:
        plan, evidence = node["plan"], node.get("hadamard", {})
        judged = judge(checked(Kernels, evidence, "its proof"), kind, plan["hadamard_gpu"])
        if judged.status != "not_applicable":
            is_waiting = kind == "gpu" and plan["drivers"]["restart"]["reasons"]
            judged = AFTER_THE_RESTART if is_waiting else judged if evidence else not_run
        yield judged.at(node["name"], plan["port"])


cpu = ClusterCheck("hadamard.cpu", _WANTED)(lambda cluster: _checks(cluster, "cpu"))
gpu = ClusterCheck("hadamard.gpu", _WANTED)(lambda cluster: _checks(cluster, "gpu"))
