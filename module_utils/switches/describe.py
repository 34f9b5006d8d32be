"""An audit as plain data, and the intent as a sheet for a switch of any make."""

from __future__ import annotations

import functools

from ..core.text import aligned
from ..model import headroom
from . import names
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
        "lossless_priorities": [] if policy.flaws else list(policy.pfc),
        "ecn": policy.marks,
        "watchdog": policy.watchdog,
        "dcbx": policy.advertises,
        "classes": classes,
        "notes": [*policy.flaws, *policy.caveats],
    }


def summary(audit: Audit) -> dict[str, object]:
    """Under the names that `switch_qos` promises."""
    ports = {
        name: {**_policy(port.policy), "mtu": port.mtu, "speed": port.megabits, "lag": port.bundle}
        for name, port in audit.ports.items()
    }
    policies = [port.policy for port in audit.ports.values()]
    return {
        "hostname": audit.hostname,
        "lossless_priorities": sorted(
            {one for each in policies if not each.flaws for one in each.pfc}
        ),
        "ecn": any(each.marks for each in policies),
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
        room = headroom.headroom(megabits, design.mtu, intent.cable_metres, headroom.SPECTRUM_4)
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
        f"PFC watchdog: {'on, dropping after 200 ms' if design.watches else 'off'}.",
        f"DCBX: {'IEEE, advertising PFC and ETS' if design.advertises else 'not needed'}.",
        f"MTU: at least {design.mtu} bytes of IP.",
        "The headroom is for each lossless priority, on a chip that stores small packets in three times their size.",
    ]
    return "".join(f"{line}\n" for line in lines)
