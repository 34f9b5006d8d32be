"""The checks of the switches, and of each cable's two ends."""

from __future__ import annotations

from typing import Any, cast

from ..core.text import some_of
from ..model.fabric import NicWithQos
from ..model.intent import Intent
from ..switches import compare
from ..switches.model import Policy, Port, speed_name
from .model import Check

_WANTED = "the same DSCP, priority, PFC, ECN, MTU and speed at both ends"
_STAND_IN = " (a stand-in)"


def _ports(evidence: dict[str, Any]) -> dict[str, Port]:
    policies = [Policy.from_data(each) for each in evidence["policies"]]
    return {
        name: Port(policies[each["policy"]], each["mtu"], each["megabits"])
        for name, each in evidence["ends"].items()
    }


def _switch_end(port: Port, intent: Intent) -> dict[str, Any]:
    lane = compare.lane_for(port.policy, intent, intent["roce"])
    return {
        "trust": port.policy.trust,
        "roce priority": lane.pause,
        "pfc": list(port.policy.pfc),
        "ecn": bool(lane.marking),
        "mtu": port.mtu,
        "speed": port.megabits and speed_name(port.megabits),
    }


def _nic_end(nic: dict[str, Any], intent: Intent) -> dict[str, Any]:
    qos = nic.get("qos") or {}
    dscp = qos["tos"] >> 2 if qos.get("tos") else intent["roce"].dscp
    return {
        "trust": qos.get("trust"),
        "roce priority": qos["dscp"][dscp] if qos.get("dscp") else None,
        "pfc": qos.get("pfc"),
        "ecn": bool(qos["tos"] & 3) if qos.get("tos") else None,
        "mtu": nic["mtu"],
        "speed": nic["megabits"] and speed_name(nic["megabits"]),
    }


def _link(
    evidence: dict[str, Any],
    near: str,
    far: str,
    faults: list[str],
    agreed: str,
    ends: list[dict[str, Any]],
) -> Check:
    miscabled = [
        evidence["miscabled"][each] for each in (near, far) if each in evidence["miscabled"]
    ]
    remedy = (
        "Move the cable, or correct the inventory"
        if miscabled
        else "Run `make qos`, and mend by hand what it may not change"
        if faults
        else None
    )
    found = "; ".join([*miscabled[:1], *faults]) or agreed
    figures = {"peer": far, "ends": ends, **evidence["ends"][far]["counters"]}
    host, _, port = near.partition("/")
    return Check(
        "qos.link", host, port, "fail" if remedy else "pass", found, _WANTED, remedy, figures
    )


def _unseen(evidence: dict[str, Any], near: str, why: str, vouched: bool) -> Check:
    host, _, port = near.partition("/")
    if vouched:
        return Check(
            "qos.link",
            host,
            port,
            "warn",
            f"{why}, and is only vouched for",
            _WANTED,
            "List its switch in the inventory, with LLDP on",
        )
    remedy = (
        "Mend the access to the switches"
        if evidence["unread"]
        else "Check the cable, and that LLDP is on at its switch"
    )
    return Check(
        "qos.link",
        host,
        port,
        "untested",
        why,
        _WANTED,
        f"{remedy}; or set fabric_switches_ready: true",
    )


def checks(
    evidence: dict[str, Any],
    nics: dict[str, Any],
    intent: Intent,
    vouched: list[str],
    stand_ins: list[str],
) -> list[Check]:
    """`nics` has, for each node, what `nic_qos` found on its ports. The `vouched` nodes' switches need not be read."""
    found = []
    is_all_vouched = bool(nics) and set(nics) <= set(vouched)
    for name, each in evidence["switches"].items():
        status = (
            "warn"
            if is_all_vouched and name in evidence["unread"] and each["status"] == "untested"
            else each["status"]
        )
        found.append(
            Check(
                "qos.switch",
                name,
                None,
                status,
                each["found"] + _STAND_IN * (name in stand_ins),
                "the settings of fabric_qos",
                each["remedy"],
            )
        )
    ports = _ports(evidence)
    for near, nic in evidence["nodes"].items():
        node, _, port = near.partition("/")
        nic = {**nic, "qos": (nics.get(node) or {}).get(port, {}).get("has")}
        if not (far := nic["switch"]):
            found.append(_unseen(evidence, near, "its switch port was not found", node in vouched))
            continue
        if (nics.get(node) or {}).get(port, {}).get("unread"):
            found.append(
                Check(
                    "qos.link",
                    node,
                    port,
                    "untested",
                    "its NIC was not read in full",
                    _WANTED,
                    "See qos.nic",
                )
            )
            continue
        agreed = f"agrees with {far}" + (
            "" if nic["qos"] else " in MTU and speed; the NIC has no RoCE to compare"
        )
        found.append(
            _link(
                evidence,
                near,
                far,
                compare.with_nic(ports[far], cast(NicWithQos, nic), intent),
                agreed,
                [_nic_end(nic, intent), _switch_end(ports[far], intent)],
            )
        )
    for near, far in evidence["between"]:
        if far not in ports:
            found.append(
                _unseen(
                    evidence,
                    near,
                    f"its other end, on {far.rstrip('/')}, was not read",
                    is_all_vouched,
                )
            )
            continue
        faults = compare.with_switch(
            {each: ports[each] for each in (near, far)}, intent, evidence["mtu"] or 0
        )
        found.append(
            _link(
                evidence,
                near,
                far,
                faults,
                f"agrees with {far}",
                [_switch_end(ports[each], intent) for each in (near, far)],
            )
        )
    return found


def lines(found: list[Check]) -> list[str]:
    """Links with one verdict share a line."""
    places: dict[tuple[str, str, str | None], list[str]] = {}
    for each in (each for each in found if each.id == "qos.link"):
        what = "both ends agree" if each.status == "pass" else each.found
        places.setdefault((each.status, what, each.remedy), []).append(f"{each.host}/{each.port}")
    return [
        f"Links of {some_of(names, 4)}: {status}: {what}.{f' {remedy}.' if remedy else ''}"
        for (status, what, remedy), names in places.items()
    ]
