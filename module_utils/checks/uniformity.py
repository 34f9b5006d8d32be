"""What should be the same on every node: versions, and each rail's MTU and speed."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Callable, Iterator, TypedDict

from ..core.files import read_text
from ..core.text import some_of
from ..model.evidence import Check, Node
from ..model.plan import Plan
from ..qos import nic
from ..system import ethtool, pcie
from .cluster import Cluster
from .definition import ClusterCheck, not_applicable, reads, warnings


class Rail(TypedDict):
    megabits: int | None
    answers_any_arp: bool


@reads("rails' settings")
def rails(plan: Plan, root: Path) -> dict[str, Rail]:
    def of(name: str) -> Rail:
        files = (root / "proc/sys/net/ipv4/conf" / each / "arp_ignore" for each in (name, "all"))
        speed = nic.Nic(nic.physical(name, root)[0], [], root).megabits
        is_lax = all(read_text(each, "0") == "0" for each in files)
        return Rail(megabits=speed, answers_any_arp=is_lax)

    return {each["name"]: of(each["name"]) for each in plan["rail_ports"]}


@reads("firmware")
def firmware(plan: Plan, root: Path) -> dict[str, str | None]:
    """By the NIC's PCI device id."""
    found = {}
    for name in (name for rail in plan["rail_ports"] for name in nic.physical(rail["name"], root)):
        if function := pcie.function_of(name, root):
            version = re.search(r"firmware-version: *(\S+)", ethtool.ask(name, "--driver"))
            found[read_text(function / "device")] = version[1] if version else None
    return found


def _compared(
    cluster: Cluster, traits: Callable[[Node], dict[str, object]], remedy: str
) -> Iterator[tuple[Node, list[tuple[str, str]]]]:
    """Each node, with the traits in which it differs from most. In a tie, both sides are told."""
    known = [
        {name: value for name, value in traits(node).items() if value is not None}
        for node in cluster.nodes
    ]
    tally: dict[str, Counter[object]] = {}
    for name, value in (pair for own in known for pair in own.items()):
        tally.setdefault(name, Counter())[value] += 1
    for node, own in zip(cluster.nodes, known):
        faults = []
        for name, value in own.items():
            others = (each for each in tally[name].most_common(2) if each[0] != value)
            usual, count = next(others, ("", 0))
            if count >= tally[name][value]:
                faults.append((f"its {name} is {value}, and {usual} on {count} others", remedy))
        yield node, faults


def _versions(node: Node) -> dict[str, object]:
    facts, cards = node["facts"], {} if firmware.lacks(node) else firmware.of(node)
    return {
        "system": facts["system"],
        "kernel": facts["kernel"],
        "OFED": facts["rdma"]["version"] or "in-box",
        "GPU driver": facts["gpu_driver"].get("version"),
        "runtime": facts["releases"].get("runtime"),
        "PyTorch environment": facts["releases"].get("conda"),
        **{f"firmware of the NIC {model}": version for model, version in cards.items()},
    }


@ClusterCheck("host.versions", "the other nodes' versions")
def versions(cluster: Cluster) -> Iterator[Check]:
    alone = not_applicable("there is no other node to compare it with")
    for node, faults in _compared(cluster, _versions, "Bring it to the others' version"):
        unread = firmware.lacks(node)
        if node["facts"]["rdma"]["version"] == "unknown":
            unread.append(("`ofed_info -s` gives no version", "Run it on the node"))
        judged = warnings(faults, "as on most of the others", unread)
        yield (judged if len(cluster.nodes) > 1 else alone).at(node["name"])


def _links(node: Node) -> dict[str, object]:
    mtus = {port["name"]: port["mtu"] for port in node["facts"]["ports"]}
    found: dict[str, object] = {}
    for each in [] if rails.lacks(node) else node["plan"]["rail_ports"]:
        found[f"MTU on rail {each['rail']}"] = mtus.get(each["name"])
        found[f"speed in Mbit/s on rail {each['rail']}"] = rails.of(node)[each["name"]]["megabits"]
    return found


@ClusterCheck("host.addresses", "one MTU and speed on a rail, and an address to each port")
def addresses(cluster: Cluster) -> Iterator[Check]:
    for node, faults in _compared(cluster, _links, "Give a rail's ports one MTU and one speed"):
        ports, unread = node["plan"]["rail_ports"], rails.lacks(node)
        subnets = Counter(each["subnet"] for each in ports)
        sharing = [each["name"] for each in ports if subnets[each["subnet"]] > 1 and not unread]
        if flux := [name for name in sharing if rails.of(node)[name]["answers_any_arp"]]:
            cause = f"{some_of(flux)} share a subnet and answer ARP for each other, so RDMA may take the wrong one"
            faults.append((cause, "Set arp_ignore=1 and source routes, as `make deploy` does"))
        yield warnings(faults, "its rails are like the others'", unread).at(node["name"])
