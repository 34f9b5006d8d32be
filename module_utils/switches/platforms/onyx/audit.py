"""Onyx: what each port does, with every reference followed."""

from __future__ import annotations

import re

from ....model.intent import Marking
from ... import limits, listings, model
from ...blocks import Lines, blocks_of, has_link_pause, last_word, layered, number_in, vlans_in
from ...model import DSCPS, PRIORITIES, Audit, Key, Lane, Settings
from .parse import ALL, ONE_LISTING, PFC, PORT, Syntax

_ROCE_MARKING = Marking(150_000, 1_500_000)
_QOS_WORDS = re.compile(
    r"(no )?(dcb|qos|roce|traffic-class|traffic pool|pool|pfc|flowcontrol|(in|e)gress-buffer|advanced buffer|cable-length|priority-flow-control|ecn)\b"
)
_AMOUNT = r"[\d.]+[KM]?"
# What the audit follows, or knows to leave RoCE's losses alone.
_UNDERSTOOD = re.compile(
    rf"no .*|(?:{PFC} (?:enable|priority \d enable|mode (?:on|off|auto))|dcb (?:ets|application-priority) .*|roce(?: (?:semi-)?lossless| lossy)?"
    r"|qos (?:trust (?:L2|L3|both|port)|map (?:dscp|pcp) \d+(?: dei \d)? to switch-priority \d|default switch-priority \d|rewrite (?:pcp|map .*))"
    r"|traffic-class \d+ (?:dcb ets (?:strict|wrr \d+)|bind switch-priority \d|bandwidth .*"
    r"|congestion-control (?:ecn|red|both) minimum-(\w+) \d+ maximum-\1 \d+)"
    r"|traffic pool \S+(?: type loss(?:less|y|y-mc)| memory percent [\d.]+| map switch-priority \d)?"
    rf"|advanced buffer management|pool [ie]Pool\d (?:direction \S+ )?size (?:{_AMOUNT}|inf) type \w+|egress-buffer \S+ .*"
    rf"|ingress-buffer \S+ (?:bind switch-priority \d|(?:map )?pool iPool\d (?:type loss(?:y|less) )?reserved {_AMOUNT}(?: xo(?:ff|n) {_AMOUNT})*(?: shared .*)?)"
    r"|flowcontrol (?:send|receive) (?:on|off)|pfc-wd|cable-length \d+)(?: force)?"
)


def _bytes(line: str, name: str) -> int | None:
    found = re.search(rf" {name} ([\d.]+)([KM]?)", line)
    return round(float(found[1]) * 1024 ** " KM".index(found[2] or " ")) if found else None


def _in_effect(lines: Lines) -> dict[str, str]:
    return {name: line for name, line in lines.items() if not line.startswith("no ")}


def _pool_flaws(top: Lines, pfc: set[int]) -> list[str]:
    """A priority with PFC that is in no pool goes to the switch's own lossless pool."""
    flaws = []
    for found in filter(
        None, (re.fullmatch(r"(traffic pool (\S+)) map switch-priority (\d)", e) for e in top)
    ):
        if int(found[3]) not in pfc:
            continue
        if not top.get(f"{found[1]} type", "").startswith(f"{found[1]} type lossless"):
            flaws.append(f"priority {found[3]} is in the lossy pool {found[2]}")
        elif _bytes(top.get(f"{found[1]} memory", ""), "percent") == 0:
            flaws.append(f"the lossless pool {found[2]} has no memory")
    return flaws


def _by_hand(lines: Lines, top: Lines, pfc: set[int]) -> tuple[list[str], int | None]:
    """The flaws and the headroom of a port whose buffers are set one by one."""
    flaws, sizes = [], []
    for priority in sorted(pfc):
        groups = (f"ingress-buffer iPort.pg{each}" for each in PRIORITIES)
        group = next((e for e in groups if f"{e} bind switch-priority {priority}" in lines), "")
        own = lines.get(f"{group} map", "")
        pool = "".join(re.findall(r"iPool\d", own))
        if "type lossless" not in own:
            flaws.append(f"priority {priority} is bound to no lossless ingress buffer")
        elif _bytes(top.get(f"pool {pool}", ""), "size") == 0:
            flaws.append(f"the pool {pool} has the size 0")
        elif (xoff := _bytes(own, "xoff")) is not None:
            sizes.append(max((_bytes(own, "reserved") or 0) - xoff, 0))
    return flaws, min(sizes, default=None)


def _gateway(lines: Lines, blocks: dict[Key, dict[str, str]]) -> tuple[int, str] | None:
    routed = {
        int(last_word(key[0])): (number_in(each.get("mtu")) or 1500, key[0][len("interface ") :])
        for key, each in blocks.items()
        if key
        and key[0].startswith("interface vlan ")
        and any(e.startswith("ip address") for e in each)
    }
    return min((routed[each] for each in routed.keys() & vlans_in(lines)), default=None)


def _port(own: Lines, blocks: dict[Key, dict[str, str]]) -> model.Port:
    """`blocks` has all but the ports' own."""
    number = number_in(own.get("channel-group") or own.get("mlag-channel-group"), "group")
    bundle = f"{'mlag-' * ('mlag-channel-group' in own)}port-channel {number}" if number else None
    lines, top = layered(own, blocks.get((f"interface {bundle}",), {})), blocks[()]
    roce = (*top["roce"].split(), "lossless")[1] if "roce" in top else ""
    mode = lines.get(f"{PFC} mode", "")
    pfc = {3} if roce in ("lossless", "semi-lossless") and " off" not in mode else set()
    if " on" in mode and f"{PFC} enable" in top:
        keys = {each: f"{PFC} priority {each}" for each in PRIORITIES}
        pfc |= {each for each, key in keys.items() if key in top}
    given = [number_in(lines.get(f"qos map dscp {each}"), "switch-priority") for each in DSCPS]

    def marking(queue: int) -> tuple[Marking | None, str]:
        found = re.search(
            r"(?:ecn|both) minimum-(\w+) (\d+) maximum-\w+ (\d+)",
            lines.get(f"traffic-class {queue} congestion-control", ""),
        )
        if not found:
            return _ROCE_MARKING if roce and queue == 3 else None, "bytes"
        scale, unit = (1000, "bytes") if found[1] == "absolute" else (1, "percent")
        return Marking(int(found[2]) * scale, int(found[3]) * scale), unit

    def lane(priority: int) -> Lane:
        usual = priority if priority in (3, 6) or not roce else 0
        bind = f"bind switch-priority {priority}"
        bound = [int(e.split()[1]) for e in lines if re.fullmatch(rf"traffic-class \d {bind}", e)]
        queue = [usual, *bound][-1]
        implied = ("strict" if queue == 6 else "wrr 50") if roce else ""
        ets = lines.get(f"traffic-class {queue} dcb ets") or implied
        pause = priority if priority in pfc else None
        return Lane(queue, pause, *marking(queue), ets.endswith("strict"), number_in(ets, "wrr"))

    trust = {"L2": "pcp", "L3": "dscp", "both": "both", "port": "none"}.get(
        last_word(lines.get("qos trust")), "dscp" if roce else "pcp"
    )
    flaws, headroom = _pool_flaws(top, pfc), None
    if "advanced buffer management" in top or any(e.startswith("ingress-buffer") for e in lines):
        flaws, headroom = _by_hand(lines, top, pfc)
    if " on" in mode and not pfc and ONE_LISTING not in top:
        flaws.append("PFC is on for the port, but not for the switch or for any priority")
    if roce == "semi-lossless":
        flaws.append("in the mode semi-lossless, it drops when its buffer is full")
    metres = number_in(lines.get("cable-length")) or model.USUAL_METRES
    of_pcp = list(PRIORITIES)
    for line in lines:
        if found := re.fullmatch(r"qos map pcp ([0-7])(?: dei 0)? to switch-priority (\d)", line):
            of_pcp[int(found[1])] = int(found[2])
    fixed = number_in(lines.get("qos default switch-priority")) or 0
    policy = model.policy(
        trust,
        model.with_defaults(given, (dscp // 8 for dscp in DSCPS)),
        [fixed] * len(PRIORITIES) if trust == "none" else of_pcp,
        lane,
        pfc,
        marks=any(marking(each)[0] for each in PRIORITIES),
        watchdog=lines.get("pfc-wd") == "pfc-wd",
        advertises="lldp tlv-select dcbx" in lines or bool(roce),
        link_pause=has_link_pause(lines),
        drops_early=lambda lane: f"traffic-class {lane.queue} congestion-control" in lines,
        flaws=flaws,
        headroom=headroom,
        metres=metres if headroom is None else None,
    )
    speed = (lines.get("speed", "").split() + [""] * 2)[1]
    vlan = last_word(lines.get("switchport access vlan"))
    mtu, gateway = number_in(lines.get("mtu")), _gateway(lines, blocks)
    return model.Port(policy, mtu, listings.megabits(speed), bundle, vlan, gateway=gateway)


def _place(key: Key) -> str:
    """As the audit names a port or a LAG."""
    return key[0].replace(PORT, "Eth").removeprefix("interface ") if key[1:] else model.EVERYWHERE


def _audited(settings: Settings, ports: list[str] | None) -> Audit:
    blocks = {key: _in_effect(lines) for key, lines in blocks_of(settings).items()}
    listed = {
        f"Eth{key[0][len(PORT) :]}": blocks.pop(key)
        for key in list(blocks)
        if key and key[0].startswith(PORT)
    }
    limits.check_ports(len(listed))
    audit = Audit({}, last_word(blocks[()].get("hostname")))
    audit.ports = {
        name: _port(listed.get(name, {}), blocks) for name in ports or listed or [f"Eth{ALL}"]
    }
    audit.has_vxlan = any(key and key[0].startswith("interface nve") for key in blocks)
    caveat = model.through_vxlan("DSCP and ECN", "check what its release does with them")
    audit.note(caveats=[caveat] * audit.has_vxlan)
    partial = "this is one listing, and not the running configuration"
    audit.note(doubts=[partial] * (ONE_LISTING in blocks[()]))
    audit.note_unknown(
        (_place(key), " ".join([*key[:-1], line]))
        for key, line in settings.items()
        if _QOS_WORDS.match(line) and not _UNDERSTOOD.fullmatch(line)
    )
    return audit


class Auditor(Syntax):
    def audit(self, settings: Settings) -> Audit:
        return _audited(settings, None)

    def unlisted(self, settings: Settings, ports: list[str]) -> dict[str, model.Port]:
        return _audited(settings, ports).ports if ports else {}
