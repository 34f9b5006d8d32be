"""What `optireduce.hadamard.check` shows about one node's kernels."""

from __future__ import annotations

from typing import Any

from .evidence import Judgement

_REMEDIES = {
    "cpu": "Run `make hadamard`",
    "gpu": "Check the driver with nvidia-smi, then run `make hadamard`",
}
_NOT_ASKED_FOR = {
    "absent": "there is no NVIDIA GPU",
    "off": "hadamard_gpu or cuda_gpus turns it off",
}


def _kernels(evidence: dict[str, Any], kind: str) -> Judgement:
    if "error" in evidence:
        return "fail", evidence["error"].rstrip("."), "Run `make hadamard`"
    results = evidence.get(kind) or [{"name": kind, "error": "no kernel was run"}]
    if wrong := [f"{each['name']}: {each['error']}" for each in results if "error" in each]:
        return "fail", "; ".join(wrong), _REMEDIES[kind]
    if idle := [each["name"] for each in results if not each.get("agreed")]:
        return "untested", f"no result was compared on {', '.join(idle)}", _REMEDIES[kind]
    count, names = sum(each["agreed"] for each in results), (each["name"] for each in results)
    return "pass", f"{count} results agree with the reference, on {', '.join(names)}", None


def judge(evidence: dict[str, Any] | None, gpu: str, not_run: Judgement) -> dict[str, Judgement]:
    """`gpu` is the plan's `hadamard_gpu`."""
    judged = {kind: _kernels(evidence, kind) if evidence else not_run for kind in _REMEDIES}
    if gpu != "required":
        judged["gpu"] = "not_applicable", _NOT_ASKED_FOR[gpu], None
    return judged
