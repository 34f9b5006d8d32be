"""An audit as plain data, and the intent as a sheet for a switch of any make."""

from __future__ import annotations

import functools

from ..core.text import aligned, some_of
from . import compare, names
from .model import Audit, Design, Policy, marking_in_words, speed_name


@functools.lru_cache(maxsize=256)
def _policy(policy: Policy) -> dict[str, object]:
    def reaching(table: tuple[int, ...], place: int, kind: str) -> list[int]:
        is_trusted = policy.trust in (kind, "both")
        return [value for value, each in enumerate(table) if each == place and is_trusted]

    classes = [
        {
            "queue": lane.queue,
            "dscp": reaching(policy.by_dscp, place, "dscp"),
            "pcp": reaching(policy.by_pcp, place, "pcp"),
            "lossless_priority": lane.pause,
            "ecn": lane.marking and {**vars(lane.marking), "unit": lane.unit},
            "strict": lane.strict,
            "share": lane.share,
        }
        for place, lane in enumerate(policy.lanes)
    ]
    return {
        "trust": policy.trust,
        "pfc": list(policy.pfc),
        "headroom": {"bytes": policy.headroom, "metres": policy.metres},
        "ecn": policy.marks,
        "watchdog": policy.watchdog,
        "dcbx": policy.advertises,
        "classes": classes,
    }


def _sentences(by_port: dict[str, list[str]]) -> list[str]:
    ports: dict[str, list[str]] = {}
    for name, listed in by_port.items():
        for each in listed:
            ports.setdefault(each, []).append(name)
    return [f"On {some_of(each, 4)}, {what}." for what, each in ports.items()]


def summary(audit: Audit, design: Design, megabits: int) -> dict[str, object]:
    """Under the names that `switch_qos` promises. `megabits` is for a port whose speed is not known."""
    ports, faults, warnings, doubts, lossless = {}, {}, {}, {}, set()
    for name, port in audit.ports.items():
        policy, speed = port.policy, port.megabits or design.ports.get(name, megabits)
        mtu = min(design.mtu, port.mtu or design.mtu)
        faults[name] = compare.flaws(policy, speed, mtu, design.intent.cable_metres)
        warnings[name] = [*policy.caveats, *compare.routing(port, design.mtu)]
        doubts[name] = compare.policy_doubts(policy)
        if policy.pfc and not doubts[name] and all(each.pause is None for each in policy.lanes):
            warnings[name].append("no DSCP or priority leads to its lossless class")
        own = [] if faults[name] else list(policy.pfc)
        lossless.update(own)
        ports[name] = {
            **_policy(policy),
            "lossless_priorities": own,
            "notes": [*faults[name], *doubts[name], *warnings[name]],
            "mtu": port.mtu,
            "speed": port.megabits,
            "lag": port.bundle,
        }
    statuses = {
        "fail": any(faults.values()),
        "untested": audit.unknown or any(doubts.values()) or not ports,
        "lossless": lossless,
        "lossy": True,
    }
    return {
        "hostname": audit.hostname,
        "status": next(status for status, holds in statuses.items() if holds),
        "lossless_priorities": sorted(lossless),
        "ecn": any(port.policy.marks for port in audit.ports.values()),
        "faults": _sentences(faults),
        "warnings": _sentences(warnings),
        "untested": _sentences(doubts) + ["It names no port."] * (not ports),
        "unknown": audit.unknown,
        "vxlan": audit.has_vxlan,
        "ports": ports,
        "bound_nowhere": sorted(audit.unused),
        "undefined": sorted(audit.missing),
    }


def sheet(design: Design) -> str:
    intent, lossless = design.intent, ", ".join(map(str, design.intent.lossless_priorities))
    classes = [["Class", "DSCP", "Priority and queue", "PFC", "ECN", "Scheduling"]] + [
        [
            each.name,
            "all others" if each.dscp is None else str(each.dscp),
            str(each.priority),
            "on" if each.lossless else "off",
            "on" if each.ecn else "off",
            "strict" if each.strict else f"round robin, weight {each.share}",
        ]
        for each in intent.classes
    ]
    speeds = [["Speed", "ECN marking", f"Headroom for {intent.cable_metres:g} m", "Ports"]]
    by_speed = design.ports_by_speed() or {each * 1000: [] for each in (25, 100, 200, 400, 800)}
    for megabits, ports in by_speed.items():
        room = design.headroom(megabits)
        marking = marking_in_words(intent.marking(megabits))
        listed = ", ".join(names.in_order(ports)) or "any"
        speeds.append(
            [speed_name(megabits), marking, f"{room} bytes" if lossless else "none", listed]
        )
    lines = [
        "Settings for every port that leads to a node's rail, or to another switch of the fabric",
        "",
        *aligned(classes),
        "",
        *aligned(speeds),
        "",
        f"Trust: {'DSCP' if intent.trust == 'dscp' else '802.1p'}. Leave each packet's DSCP as it is.",
        f"PFC: {f'always on, both ways, for priority {lossless} alone' if lossless else 'off'}. Link-level pause: off.",
        *[
            f"Buffers: a pool for priority {lossless} that lossy traffic cannot fill, at ingress and egress."
        ]
        * bool(lossless),
        f"PFC watchdog: {'on, dropping after 200 ms' if design.watches else 'off'}.",
        f"DCBX: {'IEEE, advertising PFC and ETS' if design.advertises else 'not needed'}.",
        f"MTU: at least {design.mtu} bytes of IP.",
        "VXLAN, if RoCE crosses it: copy DSCP and ECN to the outer header, and ECN back.",
        "The headroom is for each lossless priority, on a chip that stores small packets in three times their size.",
    ]
    return "".join(f"{line}\n" for line in lines)
