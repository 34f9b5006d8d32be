"""What one proof's evidence shows about one node."""

from __future__ import annotations

import math
import re
from statistics import mean
from typing import Any

_STEPS_AVERAGED = 5
_LOSS_MUST_FALL_TO = 0.9
_OF_A_BIFURCATION = (
    "sent",
    "steering",
    "chosen_in_dpdk",
    "chosen_in_kernel",
    "other_in_kernel",
    "tcp_in_kernel",
    "arp_in_kernel",
)
_OF_THE_COUNTERS = (
    "datapath",
    "fallback_reason",
    "operations",
    "operations_inexact",
    "ring_operations",
    "bytes_lost",
    "packets_leaked_to_kernel",
)

Node = dict[str, Any]  # name, plan, facts, and the evidence of each proof that ran
# status, what was found, the remedy
Judgement = tuple[str, str, "str | None"]


def failed_to_run(evidence: dict[str, Any]) -> Judgement:
    where = f"Read {evidence['log']} on the node" if "log" in evidence else "Run `make deploy`"
    # Each bystander names another peer and port. In the same words, they are one finding.
    is_bystander = re.search("Connection (closed|reset) by peer", evidence["error"])
    cause = (
        "another node's rank ended, or its connection broke" if is_bystander else evidence["error"]
    )
    return "fail", cause.rstrip("."), f"{where}, then run `make verify`"


def unusable(evidence: dict[str, Any], *needed: str) -> Judgement | None:
    """The proof failed, or did not give all of `needed`, or did no work: the first of them is nothing."""
    if "error" in evidence:
        return failed_to_run(evidence)
    if lacking := [name for name in needed if name not in evidence]:
        return "untested", f"its proof did not report {', '.join(lacking)}", "Run `make deploy`"
    if not evidence[needed[0]]:
        return "untested", f"its proof has nothing for {needed[0]}", "Run `make deploy`"
    return None


def swallows(node: Node) -> bool:
    """DPDK got frames that were not for it, and the kernel went without. A NIC of its own gets all."""
    evidence = node.get("bifurcation") or {}
    starved = not evidence.get("tcp_in_kernel") or evidence.get(
        "other_in_kernel", 0
    ) < evidence.get("sent", 0)
    return bool(starved and evidence.get("others_in_dpdk") and not node["plan"]["vfio"])


def bifurcation(node: Node, sender: Node, target: Node) -> Judgement:
    evidence, steering = node["bifurcation"], node["plan"]["steering"]
    if judged := unusable(evidence, *_OF_A_BIFURCATION):
        return judged
    if swallows(node):
        return (
            "fail",
            f"DPDK swallows the kernel's traffic: it took {evidence['others_in_dpdk']} frames that are not its own",
            "Look for a catch-all flow rule or XDP program, and at OPTIREDUCE_DEVICE; `make deploy` restores that",
        )
    if greedy := next(filter(swallows, (sender, target)), None):
        return (
            "untested",
            f"its neighbour {greedy['name']} could not take part",
            f"Mend {greedy['name']} first",
        )
    theirs = sender.get("bifurcation") or {"error": "no evidence"}
    if unusable(theirs, *_OF_A_BIFURCATION):
        return (
            "untested",
            f"{sender['name']}, which sends to this node, could not start",
            f"Mend {sender['name']} first",
        )
    sent = evidence["sent"]
    path = f"Check this node's firewall and the path from {sender['name']}"
    if evidence["steering"] != steering:
        return (
            "fail",
            f"DPDK is steering by {evidence['steering']}, not {steering}",
            "Run `make deploy`",
        )
    if not evidence["tcp_in_kernel"]:
        return (
            "fail",
            f"TCP from {sender['name']} did not reach the kernel",
            f"{path}, for TCP port 11100",
        )
    if not evidence["arp_in_kernel"]:
        return (
            "fail",
            "no answer to ARP reached the kernel",
            "Check the switch, and that the next node is up",
        )
    if not theirs["arp_in_kernel"]:
        return (
            "untested",
            f"{sender['name']} could not send, as ARP failed there",
            f"Mend {sender['name']} first",
        )
    if evidence["chosen_in_kernel"]:
        return (
            "fail",
            f"{evidence['chosen_in_kernel']} of {sent} chosen packets went to the kernel",
            "Look for another XDP program or flow rule on this port",
        )
    if evidence["chosen_in_dpdk"] != sent:
        return (
            "fail",
            f"{evidence['chosen_in_dpdk']} of {sent} chosen packets reached DPDK",
            f"Check the path from {sender['name']} for loss, and for filters on UDP port 11000",
        )
    if evidence["other_in_kernel"] != sent:
        return (
            "fail",
            f"{evidence['other_in_kernel']} of {sent} other UDP packets reached the kernel",
            f"{path}, for UDP port 11100",
        )
    if not evidence.get("queues") or "queues_reached" not in evidence:
        return "untested", "this runtime does not count by receive queue", "Run `make deploy`"
    if evidence["queues_reached"] < evidence["queues"]:
        return (
            "warn",
            f"the {sent} flows came in on only {evidence['queues_reached']} of {evidence['queues']} receive queues",
            "The rest are unproven; `ethtool -N PORT rx-flow-hash udp4 sdfn` spreads flows by port",
        )
    return (
        "pass",
        f"all {sent} chosen packets in DPDK, on every receive queue, and none in the kernel; TCP, ARP and other UDP in the kernel",
        None,
    )


def _fell_back(counters: dict[str, Any] | None, datapath: str, operations: int) -> Judgement | None:
    if not counters:
        return "fail", "the job ran on stock Gloo: the runtime was not loaded", "Run `make deploy`"
    if lacking := [name for name in _OF_THE_COUNTERS if name not in counters]:
        return "untested", f"the runtime's counters lack {', '.join(lacking)}", "Run `make deploy`"
    if counters["datapath"] != datapath:
        reason = counters["fallback_reason"] or "OPTIREDUCE_DATAPATH or GLOO_ALGO was changed"
        return (
            "fail",
            f"it ran over {counters['datapath'] or 'TCP'}, not {datapath}: {reason}",
            "Mend that, then run `make verify`",
        )
    if counters["operations"] < operations or counters["ring_operations"]:
        return (
            "fail",
            f"only {counters['operations']} of {operations} all-reduces went through OptiReduce",
            "Run `make deploy`",
        )
    if counters["packets_leaked_to_kernel"]:
        return (
            "fail",
            f"{counters['packets_leaked_to_kernel']} packets went to the kernel, not to DPDK",
            "See the dpdk.bifurcation check",
        )
    return None


def allreduce(evidence: dict[str, Any], datapath: str, ranks: int) -> Judgement:
    if judged := unusable(evidence, "buckets", "ranks", "wrong_elements", "counters"):
        return judged
    if evidence["ranks"] != ranks:
        return (
            "fail",
            f"the job had {evidence['ranks']} ranks, not {ranks}",
            "Run `make deploy` on all nodes",
        )
    if fallback := _fell_back(evidence["counters"], datapath, evidence["buckets"]):
        return fallback
    if evidence["wrong_elements"]:
        lost = evidence["counters"]["bytes_lost"]
        return (
            "fail",
            f"{evidence['wrong_elements']} elements are wrong; {lost} bytes missed their deadline here",
            "Look for heavy loss, a stalled node, or a GLOO_DPDK_TIMEOUT that is too short",
        )
    return (
        "pass",
        f"the exact sum across {ranks} nodes over {datapath}, {evidence['buckets']} times",
        None,
    )


def _loss_ends(losses: list[float]) -> tuple[float, float]:
    return round(mean(losses[:_STEPS_AVERAGED]), 3), round(mean(losses[-_STEPS_AVERAGED:]), 3)


def training(evidence: dict[str, Any], datapath: str, models: set[str]) -> Judgement:
    if judged := unusable(evidence, "losses", "weights", "counters"):
        return judged
    losses = evidence["losses"]
    if fallback := _fell_back(evidence["counters"], datapath, len(losses)):
        return fallback
    if not all(map(math.isfinite, losses)):
        return "fail", "the loss is not a finite number", f"Read {evidence['log']} on the node"
    first, last = _loss_ends(losses)
    if last > first * _LOSS_MUST_FALL_TO:
        return (
            "fail",
            f"the loss did not fall: {first} to {last}",
            f"Read {evidence['log']} on the node",
        )
    if len(models) > 1:
        # Unlike CPUs round the optimiser's step differently, with any all-reduce.
        return (
            "warn",
            f"the loss fell from {first} to {last}, but the nodes' weights are not bit for bit the same",
            "Expect that with mixed CPU models; otherwise see bytes_lost in the report",
        )
    fell = f"the loss fell from {first} to {last} in {len(losses)} steps"
    if late := evidence["counters"]["operations_inexact"]:
        fell += f" ({late} of its sums missed their deadline)"
    return "pass", f"{fell} over {datapath}, as {evidence['user']}", None


def figures(evidence: dict[str, Any] | None) -> dict[str, Any]:
    evidence = evidence or {}
    numbers = {
        name: value
        for name, value in evidence.items()
        if isinstance(value, (int, float)) and math.isfinite(value)  # JSON has no NaN
    }
    if evidence.get("losses") and all(map(math.isfinite, evidence["losses"])):
        numbers["first_loss"], numbers["last_loss"] = _loss_ends(evidence["losses"])
    return {**numbers, **(evidence.get("counters") or {})}
