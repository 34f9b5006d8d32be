"""What the counters show of an incast and of NCCL, and whether GPU memory crossed the wire."""

from __future__ import annotations

from typing import Any

from ..core.text import some_of
from ..model import intent
from ..rdma.counters import Counters, meaning
from .evidence import Judgement, Node, figures, unusable
from .model import Check

_MOST = 0.9
_ASK_THE_SWITCH = "Read the switch's counters during a job"
_NCCL_WARNS_UNDER = 0.8  # tuned fabrics reach 0.94


def _unread(cause: str) -> Judgement:
    return (
        "untested",
        f"the counters show nothing: {cause}",
        "Check `ethtool -S` and `rdma statistic` on the node",
    )


def _missed_class(seen: Counters, priority: int) -> Judgement | None:
    if seen.get("all_bytes") and seen.get("class_bytes", 0) < _MOST * seen["all_bytes"]:
        share = seen.get("class_bytes", 0) / seen["all_bytes"]
        found = f"only {share:.0%} of its traffic was in priority {priority}"
        return "fail", found, "Run `make qos`, and look for a switch that rewrites the DSCP"
    return None


def incast(step: dict[str, Any], roce: intent.TrafficClass, is_ethernet: bool) -> Judgement:
    if "error" in step:
        return (
            "untested" if "no answer" in step["error"] else "fail",
            step["error"],
            "Run ib_write_bw -R between the two by hand",
        )
    if step.get("unread"):
        return _unread(step["unread"])
    seen = meaning(step["counters"], roce.priority)
    if is_ethernet and (missed := _missed_class(seen, roce.priority)):
        return missed
    losses = {name: seen[name] for name in ("drops", "retransmissions") if name in seen}
    lost = " and ".join(f"{count} {name}" for name, count in losses.items())
    # A driver with none of these, such as Soft-RoCE's, has no flow control to blame for a loss.
    has_flow_control = not is_ethernet or {"all_bytes", "pauses", "drops"} & set(seen)
    if any(losses.values()) and has_flow_control and (roce.lossless or not is_ethernet):
        return "fail", f"the lossless class had {lost}", "Check PFC and its headroom on every hop"
    if not losses:
        return _unread("its driver counts neither drops nor retransmissions")
    if is_ethernet and seen.get("all_bytes") == 0:
        return _unread("those for each priority did not move")
    if is_ethernet and "all_bytes" not in seen:
        found = "its driver counts no bytes by priority, so the class in use is not shown"
        return "warn", found + "; it retransmitted" * any(losses.values()), _ASK_THE_SWITCH
    if seen.get("global_pauses"):
        return "warn", "the whole port was paused, not one priority", "Run `make qos`"
    signs = [
        f"{seen[name]} {title}"
        for name, title in (("pauses", "pauses"), ("ecn_marks", "ECN marks"), ("cnps", "CNPs"))
        if seen.get(name)
    ]
    if is_ethernet and not signs:
        remedy = "It takes three nodes to fill a port; if there are, check ECN on the switch"
        return (
            "warn",
            f"it was in priority {roce.priority}, but met no pause, ECN mark or CNP",
            remedy,
        )
    return "pass", f"{', '.join([*signs, lost])}", None


def nccl(evidence: dict[str, Any], node: Node, priority: int) -> tuple[Judgement, dict[str, Any]]:
    needed = ("bucket_bytes", "local_ranks", "bus_gbps", "wrong_elements", "transports", "rails")
    if unfit := unusable(evidence, *needed):
        return unfit, {}
    ports = {each["name"]: each for each in node["rdma"]["ports"]}
    seen = {name: meaning(each, priority) for name, each in evidence["rails"].items()}
    # With fewer GPUs than rails, NCCL rightly leaves the others idle.
    wanted = min(len(seen), evidence["local_ranks"])
    line = sum(sorted(each.get("line_gbps") or 0 for each in ports.values())[-wanted:])
    share = evidence["bus_gbps"] / line if line else None
    shown = {**figures(evidence), "line_gbps": line, "share_of_line_rate": share}
    least = evidence["bucket_bytes"] / max(len(seen), 1)  # a tenth of what its rounds send
    idle = [name for name, each in seen.items() if each.get("rdma_bytes", 0) < least]
    rate = f"{evidence['bus_gbps']:.4g} Gbit/s of bus bandwidth" + (
        f", {share:.0%} of line rate" if share else ""
    )
    uncounted = any("rdma_bytes" not in each for each in seen.values())
    classless = [
        name
        for name, each in seen.items()
        if name not in idle and ports.get(name, {}).get("is_ethernet") and not each.get("all_bytes")
    ]
    missed = (_missed_class(seen[name], priority) for name in seen if name not in idle)
    judged: Judgement = ("pass", f"{rate}, by RDMA on {len(seen) - len(idle)} rails", None)
    if evidence["wrong_elements"]:
        judged = (
            "fail",
            f"{evidence['wrong_elements']} elements are wrong",
            "Check ACS and the IOMMU",
        )
    elif "Socket" in evidence["transports"]:
        judged = (
            "fail",
            "NCCL used TCP, not RDMA",
            f"Read {evidence['log']}; see rdma.stack and host.memlock",
        )
    elif evidence.get("unread") or not seen:
        judged = _unread(evidence.get("unread") or "no rail was watched")
    elif uncounted and not evidence["transports"]:
        judged = _unread("the driver counts no RDMA bytes, and NCCL's log names no network")
    elif uncounted:
        judged = ("warn", f"{rate}, but the driver counts no RDMA bytes", _ASK_THE_SWITCH)
    elif len(seen) - len(idle) < wanted:
        judged = (
            "fail",
            f"NCCL sent no RDMA on {some_of(idle)}",
            "Check NCCL_IB_HCA in /etc/nccl.conf",
        )
    elif first := next(filter(None, missed), None):
        judged = first
    elif share is None:
        judged = (
            "untested",
            f"{rate}, but its rails' line rate is not known",
            "See rdma.reachability",
        )
    elif share < _NCCL_WARNS_UNDER:
        judged = ("warn", rate, "Tuned fabrics reach 94%; see host.gpu_paths and rdma.gpu_memory")
    elif classless:
        found = f"{rate}, but the class in use on {some_of(classless)} is not shown"
        judged = ("warn", found, _ASK_THE_SWITCH)
    return judged, shown


def gpu_memory(port: dict[str, Any], steps: list[dict[str, Any]], node: Node) -> Judgement:
    if errors := [each["gpu_error"] for each in steps if "gpu_error" in each]:
        return "fail", errors[0], "See cuda.gpudirect and host.gpu_paths"
    if rates := [(each["gpu_gbps"], each["gbps"]) for each in steps if "gpu_gbps" in each]:
        gpu, host = min(rates)
        found = f"{gpu:.3g} Gbit/s between GPUs, and {host:.3g} between hosts"
        return (
            ("pass", found, None) if gpu >= _MOST * host else ("warn", found, "See host.gpu_paths")
        )
    job = node.get("nccl") or {}
    if job.get("used_gpudirect") and not port.get("gpu_options"):
        moved = meaning(job["rails"].get(port["name"], {}), 0).get("rdma_bytes", 0)
        if moved < job["bucket_bytes"] / max(len(job["rails"]), 1):
            found = "NCCL sent from GPU memory, but is not shown to have used this rail"
            return "warn", found, "Install the perftest of MLNX_OFED or DOCA, which tries each"
        return "pass", "NCCL sent from GPU memory; this perftest has no CUDA to give a rate", None
    cause = (
        "its peer could not take part"
        if port.get("gpu_options")
        else "perftest has no CUDA support"
    )
    return "untested", cause, "Install the perftest of MLNX_OFED or DOCA on all nodes"


def can_run_nccl(node: Node) -> bool:
    plan = node["plan"]
    return bool(
        plan["trains_on_gpus"] and "runtime" in node["facts"]["releases"] and plan["qos"]["applies"]
    )


def _nccl_check(node: Node, priority: int, withheld: str) -> Check:
    judged: Judgement = (
        "untested",
        "it was not run",
        withheld or "Mend the other faults first; all nodes need GPUs",
    )
    shown: dict[str, Any] = {}
    if node["plan"]["drivers"]["driver"]["action"] == "none" or not node["plan"]["qos"]["applies"]:
        judged = ("not_applicable", "there is no GPU in use on an RDMA fabric", None)
    elif node.get("nccl") and node.get("rdma"):
        judged, shown = nccl(node["nccl"], node, priority)
    elif "runtime" not in node["facts"]["releases"]:
        judged = (
            "untested",
            "it needs the PyTorch that Shorttail installs",
            "Run `make optireduce`",
        )
    elif not can_run_nccl(node):
        judged = ("not_applicable", "the inventory asks for a PyTorch without CUDA", None)
    wanted = "RDMA on every rail, in the lossless class, near line rate"
    return Check("nccl.allreduce", node["name"], None, *judged[:2], wanted, judged[2], shown)


def checks(nodes: list[Node], withheld: str) -> list[Check]:
    roce = intent.parse(nodes[0]["plan"]["qos"]["arguments"]["intent"])["roce"]
    by_port: dict[str, list[dict[str, Any]]] = {}
    for step in (step for node in nodes for step in node.get("rates") or []):
        for title in [step["port"]] if "port" in step else [step["from"], step["to"]]:
            by_port.setdefault(title, []).append(step)
    not_run: Judgement = ("untested", "it loads the fabric, and was not run", withheld)
    found = []
    for node in nodes:
        found.append(_nccl_check(node, roce.priority, withheld))
        for port in (node.get("rdma") or {}).get("ports", []):
            steps, place = (
                by_port.get(f"{node['name']}/{port['name']}", []),
                (node["name"], port["name"]),
            )
            own = next((each for each in steps if "port" in each), None)
            judged = (
                not_run
                if withheld
                else (
                    "untested",
                    "it had no fit partner",
                    "See rdma.reachability and rdma.bandwidth",
                )
            )
            judged = incast(own, roce, port.get("is_ethernet", True)) if own else judged
            shown = meaning(own.get("counters", {}), roce.priority) if own else {}
            found.append(
                Check(
                    "rdma.incast",
                    *place,
                    *judged[:2],
                    "the lossless class in use, and no loss",
                    judged[2],
                    shown,
                )
            )
            if node["plan"]["drivers"]["driver"]["gpudirect"] != "off":
                judged = not_run if withheld else gpu_memory(port, steps, node)
                found.append(
                    Check(
                        "rdma.gpu_memory",
                        *place,
                        *judged[:2],
                        "90% of host memory's rate",
                        judged[2],
                    )
                )
    return found
