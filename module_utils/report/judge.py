"""From each node's evidence to checks. What is missing is never taken for a pass."""

from __future__ import annotations

from typing import Any, Sequence

from ..core.text import some_of
from ..plan.tables import STEERING
from ..qos import verdict
from . import evidence, hadamard, health, host, load, rails, rdma
from .evidence import Judgement, Node
from .model import Check, report

NOT_COVERED = ["training on GPUs"]
_NO_SWITCHES = "PFC and ECN on the switches"


def obstacle(nodes: list[Node]) -> Judgement | None:
    """Why no traffic may be sent at all."""
    if bare := [
        node["name"]
        for node in nodes
        if not {"dpdk", "conda", "runtime"} <= set(node["facts"]["releases"])
    ]:
        return "untested", f"the runtime is not installed on {some_of(bare)}", "Run `make deploy`"
    if len(nodes) < 2:
        return (
            "untested",
            "it takes two nodes to send packets",
            "Add a node to the inventory or to LIMIT",
        )
    if busy := [node["name"] for node in nodes if node["facts"]["busy"]]:
        return (
            "untested",
            f"a job is running on {some_of(busy)}",
            "Wait for it, or leave that node out with LIMIT",
        )
    return None


def _qos_checks(node: Node) -> list[Check]:
    plan, wanted = node["plan"], "the settings of fabric_qos"
    judged: dict[str | None, Judgement] = {
        name: verdict.judge(port) for name, port in (node.get("qos") or {}).items()
    }
    if not plan["qos"]["applies"]:
        judged = {None: ("not_applicable", "the fabric has no RDMA", None)}
    note = f" ({plan['stand_in_note']})" if plan["stand_in_note"] else ""
    return [
        Check("qos.nic", node["name"], port, status, found + note, wanted, remedy)
        for port, (status, found, remedy) in (
            judged or {None: ("untested", "its NICs were not read", "Run `make verify`")}
        ).items()
    ]


def _node_checks(
    node: Node, sender: Node, target: Node, ranks: int, models: set[str], blocked: Judgement | None
) -> list[Check]:
    plan = node["plan"]
    datapath = "udp" if plan["steering"] == "socket" else "dpdk"
    not_run = blocked or (
        "untested",
        "it was not run, as an earlier check failed",
        "Mend that one first",
    )
    split, summed, trained = (node.get(name) for name in ("bifurcation", "allreduce", "training"))

    def check(
        name: str, judgement: Judgement, wanted: str, shown: dict[str, Any] | None = None
    ) -> Check:
        status, found, remedy = judgement
        return Check(
            name, node["name"], plan["port"], status, found, wanted, remedy, evidence.figures(shown)
        )

    if not_run[0] == "not_applicable":
        bifurcation: Judgement = not_run
    elif datapath == "udp":
        bifurcation = ("not_applicable", "the inventory asks for kernel sockets", None)
    elif sender is node and not blocked:
        bifurcation = (
            "untested",
            "no other node runs DPDK to send to this one",
            "Put two nodes on DPDK",
        )
    else:
        bifurcation = evidence.bifurcation(node, sender, target) if split else not_run
    checks = [
        check(
            "dpdk.bifurcation",
            bifurcation,
            f"only our UDP port taken from the kernel ({STEERING[plan['steering']]})",
            split,
        ),
        check(
            "optireduce.allreduce",
            evidence.allreduce(summed, datapath, ranks) if summed else not_run,
            f"the exact sum over {datapath}",
            summed,
        ),
        check(
            "optireduce.training",
            evidence.training(trained, datapath, models) if trained else not_run,
            f"a falling loss over {datapath}",
            trained,
        ),
    ]
    checks[1].figures = {"datapath": None, "operations": 0, **checks[1].figures}
    checks[:0] = [
        check(name, judged, wanted) for name, (wanted, judged) in host.judge(node).items()
    ]
    kernels = node.get("hadamard")
    by_kind = hadamard.judge(kernels, plan["hadamard_gpu"], not_run)
    if plan["hadamard_gpu"] == "required" and plan["drivers"]["restart"]["reasons"]:
        by_kind["gpu"] = host.AFTER_THE_RESTART
    for kind, judgement in by_kind.items():
        checks.append(check(f"hadamard.{kind}", judgement, "the results of a plain reference"))
    checks += _qos_checks(node)
    return checks


def proven(
    nodes: list[Node],
    fabric: Sequence[dict[str, Any]] = (),
    stand_ins: Sequence[str] = (),
    probed: rdma.Result | None = None,
    lost: Sequence[dict[str, Any]] = (),
) -> dict[str, Any]:
    """`fabric` are the checks of the switches and links, and `stand_ins` those of the switches.

    `lost` are the nodes that dropped out, each with its name, cause and remedy.
    """
    blocked, probed = obstacle(nodes), probed or rdma.judge(nodes, {}, {})
    is_only_verified = not any(
        node["plan"]["is_deployed"] or node["facts"]["releases"] for node in nodes
    )
    if is_only_verified and probed.probes:  # someone else's RDMA cluster
        blocked = ("not_applicable", "OptiReduce is not installed on this cluster", None)
    models = {
        node["training"]["weights"] for node in nodes if "weights" in (node.get("training") or {})
    }
    senders = {
        node["plan"]["probe_target"]["address"]: node
        for node in nodes
        if node["plan"]["probe_target"]
    }
    targets = {
        senders[each["plan"]["address"]]["name"]: each
        for each in nodes
        if each["plan"]["address"] in senders
    }
    checks = [
        Check(
            "host.reachable",
            each["name"],
            None,
            "fail",
            each["cause"],
            "a node that answers",
            each["remedy"],
        )
        for each in lost
        if not each.get("rail_findings")
    ]
    for each in (each for each in lost if each.get("rail_findings")):
        checks += rails.checks(each["name"], [], each["rail_findings"])
    for node in nodes:
        sender, target = senders.get(node["plan"]["address"], node), targets.get(node["name"], node)
        checks += rails.checks(node["name"], node["plan"]["rails"], node["plan"]["rail_findings"])
        checks += _node_checks(node, sender, target, len(nodes), models, blocked)
    checks += health.checks(nodes)
    unlisted = [
        Check(
            name,
            None,
            None,
            "not_applicable",
            "the inventory lists no switch",
            "the settings of fabric_qos",
        )
        for name in ("qos.switch", "qos.link")
    ]
    checks += probed.checks + load.checks(nodes, rdma.load_withheld(nodes))
    checks += [Check(**each) for each in fabric] or unlisted
    models_of = [*(node["name"] for node in nodes if node["plan"]["stand_in"]), *stand_ins]
    return report(
        checks, models_of, [*NOT_COVERED, *[_NO_SWITCHES] * (not fabric)], probed.findings
    )


def refused(problems: list[dict[str, Any]]) -> dict[str, Any]:
    checks = [
        Check(
            "preflight",
            host,
            None,
            "fail",
            problem["cause"],
            "a node that can take the plan",
            problem["remedy"],
        )
        for problem in problems
        for host in problem["hosts"]
    ]
    return report(checks, [], NOT_COVERED)


def unfinished(remedy: str = "Run the same command again") -> dict[str, Any]:
    """Written as a run starts, so that an earlier pass cannot outlive a run that broke off."""
    check = Check(
        "run",
        None,
        None,
        "untested",
        "the run has not finished",
        "a finished run",
        remedy,
    )
    return report([check], [], NOT_COVERED)
