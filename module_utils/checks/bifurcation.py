"""Which packets reach DPDK and which the kernel, when each node sends to the next."""

from __future__ import annotations

from typing import Iterator, TypedDict

from ..model.evidence import Check, Node
from ..plan.tables import STEERING
from . import proof
from .cluster import Cluster
from .definition import ClusterCheck, Judgement, failed, not_applicable, passed, untested, warned


class Counts(TypedDict):
    sent: int
    steering: str | None
    chosen_in_dpdk: int
    chosen_in_kernel: int
    other_in_kernel: int
    others_in_dpdk: int
    tcp_in_kernel: bool
    arp_in_kernel: bool
    queues: int
    queues_reached: int
    sent_from_dpdk: int
    arrived_from_dpdk: int | None


def counts(node: Node) -> Counts | Judgement:
    return proof.result(Counts, node.get("bifurcation", {}), "sent", "queues")


def _swallows(node: Node) -> bool:
    """DPDK got frames that were not for it, and the kernel went without. A NIC of its own gets all."""
    if isinstance(own := counts(node), Judgement) or node["plan"]["vfio"]:
        return False
    is_starved = not own["tcp_in_kernel"] or own["other_in_kernel"] < own["sent"]
    return is_starved and own["others_in_dpdk"] > 0


def _judge(node: Node, sender: Node, target: Node) -> Judgement:
    own, theirs, name = counts(node), counts(sender), sender["name"]
    if isinstance(own, Judgement):
        return own
    if _swallows(node):
        return failed(
            f"DPDK swallows the kernel's traffic: it took {own['others_in_dpdk']} frames that are not its own",
            "Look for a catch-all flow rule or XDP program, and at OPTIREDUCE_DEVICE; `make deploy` restores that",
        )
    for greedy in (each["name"] for each in (sender, target) if _swallows(each)):
        return untested(f"its neighbour {greedy} could not take part", f"Mend {greedy} first")
    if isinstance(theirs, Judgement):
        return untested(f"{name}, which sends to this node, could not start", f"Mend {name} first")
    sent, path = own["sent"], f"Check this node's firewall and the path from {name}"
    if own["steering"] != (steering := node["plan"]["steering"]):
        return failed(f"DPDK is steering by {own['steering']}, not {steering}", "Run `make deploy`")
    if not own["tcp_in_kernel"]:
        return failed(f"TCP from {name} did not reach the kernel", f"{path}, for TCP port 11100")
    if not own["arp_in_kernel"]:
        remedy = "Check the switch, and that the next node is up"
        return failed("no answer to ARP reached the kernel", remedy)
    if not theirs["arp_in_kernel"]:
        return untested(f"{name} could not send, as ARP failed there", f"Mend {name} first")
    if own["chosen_in_kernel"]:
        found = f"{own['chosen_in_kernel']} of {sent} chosen packets went to the kernel"
        return failed(found, "Look for another XDP program or flow rule on this port")
    if own["chosen_in_dpdk"] != sent:
        remedy = f"Check the path from {name} for loss, and for filters on UDP port 11000"
        return failed(f"{own['chosen_in_dpdk']} of {sent} chosen packets reached DPDK", remedy)
    if own["other_in_kernel"] != sent:
        found = f"{own['other_in_kernel']} of {sent} other UDP packets reached the kernel"
        return failed(found, f"{path}, for UDP port 11100")
    if (arrived := own["arrived_from_dpdk"]) is None:
        found = f"{target['name']} could not count what this node sends through DPDK"
        return untested(found, f"Mend {target['name']} first")
    if arrived != own["sent_from_dpdk"]:
        return failed(
            f"{arrived} of {own['sent_from_dpdk']} packets sent through DPDK reached {target['name']}, though the kernel's did",
            "Try the other `optireduce_xdp_mode`, or set `optireduce_datapath: udp`",
        )
    if own["queues_reached"] < own["queues"]:
        return warned(
            f"the {sent} flows came in on only {own['queues_reached']} of {own['queues']} receive queues",
            "The rest are unproven; `ethtool -N PORT rx-flow-hash udp4 sdfn` spreads flows by port",
        )
    return passed(
        f"all {sent} chosen packets in DPDK, on every receive queue, and none in the kernel; TCP, ARP and other UDP in the kernel; DPDK sends"
    )


@ClusterCheck("dpdk.bifurcation", "only our UDP port taken from the kernel", "port", "node")
def bifurcation(cluster: Cluster) -> Iterator[Check]:
    nodes, not_run = cluster.nodes, proof.not_run(cluster)
    by_address = {node["plan"]["address"]: node for node in nodes}
    senders = {peer["address"]: node for node in nodes if (peer := node["plan"]["probe_target"])}
    for node in nodes:
        plan, peer = node["plan"], node["plan"]["probe_target"]
        sender, judged = senders.get(plan["address"], node), not_run
        if not_run.status == "not_applicable":
            pass
        elif plan["steering"] == "socket":
            judged = not_applicable("the inventory asks for kernel sockets")
        elif sender is node and not cluster.obstacle:
            found = "no other node runs DPDK to send to this one"
            judged = untested(found, "Put two nodes on DPDK")
        elif node.get("bifurcation"):
            judged = _judge(node, sender, by_address.get(peer["address"], node) if peer else node)
        wanted = f"only our UDP port taken from the kernel ({STEERING[plan['steering']]})"
        figures = proof.numbers(node.get("bifurcation", {}))
        yield judged.at(node["name"], plan["port"], figures, wanted)
