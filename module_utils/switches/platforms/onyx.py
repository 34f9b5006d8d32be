"""NVIDIA Onyx. It is rendered and audited only, since no safe way of applying is confirmed."""

from __future__ import annotations

import json
import re
from collections import ChainMap
from typing import Any, Iterator

from ...model.intent import Marking
from .. import limits, listings, model, names
from ..connection import Dialect, Terminal
from ..model import DSCPS, PRIORITIES, Audit, Design, Key, Lane, Neighbour, Settings, Wanted
from ..outline import blocks_of, last_word, number_in
from ..platform import SWITCH_WIDE, Platform

_PFC, _PORT, _ALL = "dcb priority-flow-control", "interface ethernet ", "*"
_SETTING = re.compile(
    rf"(?:no )?({_PFC} (?:enable|mode|priority \d)|qos trust|qos map dscp \d+|traffic-class \d (?:congestion-control|dcb ets|bind switch-priority \d)"
    r"|roce|hostname|mtu|speed|channel-group|mlag-channel-group|switchport access vlan|flowcontrol \w+|pfc-wd|traffic pool \S+ (?:type|memory))(?![\w-])"
)
_ROCE_MARKING = Marking(150_000, 1_500_000)


def _walk(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for each in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _walk(each)


def _from_json(document: Any) -> Iterator[str]:
    """The commands that would lead to what a `show ... | json-print` has printed."""
    port = _PORT + _ALL
    for node in _walk(document):
        if "Interface ethernet" in node:
            port = _PORT + str(node["Interface ethernet"])
            yield f"{port} description"
        if str(node.get("header", "")).startswith("TC-") and node.get("Mode") in ("ECN", "both"):
            least, most = (
                re.sub(r"\D", "", node[f"{end} threshold"]) for end in ("Minimum", "Maximum")
            )
            how = node["Threshold mode"]
            yield f"{port} traffic-class {node['header'][3:]} congestion-control ecn minimum-{how} {least} maximum-{how} {most}"
        for name, inner in node.items():
            fields = inner if isinstance(inner, list) else []
            start = _PORT + name[3:] if re.fullmatch(r"Eth[\d/]+", name) else ""
            yield from [f"{start} description"] * bool(start)
            for each in (each for each in fields if isinstance(each, dict)):
                if start and "Trust mode" in each:
                    yield f"{start} qos trust {each['Trust mode']}"
                if start and "PFC oper" in each:
                    yield f"{start} {_PFC} mode {'on' if each['PFC oper'] == 'Enabled' else 'off'}"
                for number, (row,) in (
                    item for table in each.get("ETS per TC", []) for item in table.items()
                ):
                    yield f"{start} traffic-class {number} dcb ets {'strict' if row['S.Mode'] == 'Strict' else 'wrr ' + row['W']}"
                if "Switch Priorities" in each:
                    yield f"traffic pool {name} type {each['Type']}"


def _lines(text: str) -> list[str]:
    if mode := re.search(r"(?m)^RoCE mode *: (lossless|semi-lossless|lossy)", text):  # `show roce`
        return [f"roce {mode[1]}"]
    if text.lstrip().startswith(("{", "[")):
        return list(_from_json(limits.shallow(json.loads(text))))
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return [line for line in lines if line and not line.startswith("#")]


def _port(
    own: dict[str, str], top: dict[str, str], bundles: dict[Key, dict[str, str]]
) -> model.Port:
    number = number_in(own.get("channel-group") or own.get("mlag-channel-group"), "group")
    bundle = f"{'mlag-' * ('mlag-channel-group' in own)}port-channel {number}" if number else None
    lines = ChainMap(bundles.get((f"interface {bundle}",), {}), own)
    mode = top.get("roce", "no ")
    roce = "" if mode.startswith("no ") else mode.partition(" ")[2] or "lossless"
    pfc = {3} if roce in ("lossless", "semi-lossless") else set()
    if " on" in lines.get(f"{_PFC} mode", "") and top.get(f"{_PFC} enable", "").startswith(_PFC):
        keys = {each: f"{_PFC} priority {each}" for each in PRIORITIES}
        pfc |= {each for each, key in keys.items() if top.get(key) == f"{key} enable"}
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
        queue = next((at for at in PRIORITIES if f"traffic-class {at} {bind}" in lines), usual)
        implied = ("strict" if queue == 6 else "wrr 50") if roce else ""
        ets = lines.get(f"traffic-class {queue} dcb ets") or implied
        pause = priority if priority in pfc else None
        return Lane(queue, pause, *marking(queue), ets.endswith("strict"), number_in(ets, "wrr"))

    trust = {"L2": "pcp", "L3": "dscp", "both": "both", "port": "none"}.get(
        last_word(lines.get("qos trust")), "dscp" if roce else "pcp"
    )
    policy = model.policy(
        trust,
        model.with_defaults(given, (dscp // 8 for dscp in DSCPS)),
        list(PRIORITIES),
        lane,
        pfc,
        marks=any(marking(each)[0] for each in PRIORITIES),
        watchdog=lines.get("pfc-wd") == "pfc-wd",
        advertises="lldp tlv-select dcbx" in lines or bool(roce),
        link_pause=any(" on" in lines.get(f"flowcontrol {way}", "") for way in ("send", "receive")),
    )
    speed = (lines.get("speed", "").split() + [""] * 2)[1]
    vlan = last_word(lines.get("switchport access vlan"))
    return model.Port(policy, number_in(lines.get("mtu")), listings.megabits(speed), bundle, vlan)


class Onyx(Platform):
    name, title = "onyx", "NVIDIA Onyx"
    network_os = ("onyx", "mellanox.onyx.onyx")
    comment = "##"
    port_form, port_example = r"Eth\d+(/\d+){1,2}", "Eth1/1"
    dialect = Dialect(r"^%", ("no cli session paging enable",), enables=True)
    applies, has_watchdog, longest_cable = False, False, 100

    def canonical(self, port: str) -> str:
        return re.sub(r"(?i)^(eth(ernet)? ?)?(?=\d)", "Eth", port)

    def parse(self, text: str) -> Settings:
        settings: Settings = {}
        tally = limits.Tally()
        try:
            for line in _lines(text):
                limits.check_line(line)
                found = re.fullmatch(
                    r"interface (ethernet|(?:mlag-)?port-channel) (\S+) ?(.*)", line
                )
                rest = found[3] if found else line
                named = _SETTING.match(rest)
                blocks: list[Key] = [()]
                if found:
                    blocks = [(f"interface {found[1]} {each}",) for each in names.ports(found[2])]
                tally.add(len(blocks))
                settings.update({(*block, named[1] if named else rest): rest for block in blocks})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise self.unreadable(repr(error)) from None
        if not any(key[0].startswith((_PORT, _PFC, "roce", "traffic pool")) for key in settings):
            raise self.unreadable("it has no interface and no QoS setting")
        return settings

    def audit(self, settings: Settings) -> Audit:
        blocks = blocks_of(settings)
        listed = {
            f"Eth{key[0][len(_PORT) :]}": lines
            for key, lines in blocks.items()
            if key and key[0].startswith(_PORT)
        }
        limits.check_ports(len(listed))
        ports = {
            name: _port(lines, blocks[()], blocks)
            for name, lines in (listed or {f"Eth{_ALL}": {}}).items()
        }
        return Audit(ports, last_word(blocks[()].get("hostname")))

    def unlisted(self, settings: Settings, ports: list[str]) -> dict[str, model.Port]:
        return dict.fromkeys(ports, _port({}, blocks_of(settings)[()], {}))

    def _port_lines(self, design: Design, megabits: int) -> Iterator[str]:
        intent, marking = design.intent, design.intent.marking(megabits)
        if design.marked and marking.probability != 100:
            raise self.cannot(
                f"an ECN probability of {marking.probability}%, as it has no such setting",
                "Leave fabric_qos.ecn.probability at 100",
            )
        yield f"qos trust {'L3' if intent.trust == 'dscp' else 'L2'}"
        if intent.trust == "dscp":
            usual = [each // 8 for each in DSCPS]
            for dscp, priority in model.shared_dscp_map(intent, usual).items():
                if priority != usual[dscp]:
                    yield f"qos map dscp {dscp} to switch-priority {priority}"
        yield from [f"{_PFC} mode on force"] * bool(intent.lossless_priorities)
        yield from ["lldp tlv-select dcbx"] * design.advertises
        for each in intent.classes:
            yield f"traffic-class {each.priority} dcb ets {'strict' if each.strict else f'wrr {each.share}'}"
            least, most = round(marking.minimum / 1000), round(marking.maximum / 1000)
            if each.ecn:
                yield f"traffic-class {each.priority} congestion-control ecn minimum-absolute {least} maximum-absolute {most}"

    def wanted(self, design: Design, theirs: Settings, audit: Audit) -> Wanted:
        lossless, lines = design.intent.lossless_priorities, []
        if lossless:
            lines = [f"{_PFC} enable force"]
            lines += [f"{_PFC} priority {each} enable" for each in lossless]
            lines.append("traffic pool shorttail type lossless")
            lines.append("traffic pool shorttail memory percent 50.00")
            lines += [f"traffic pool shorttail map switch-priority {each}" for each in lossless]
        by_speed = {
            megabits: list(self._port_lines(design, megabits))
            for megabits in design.ports_by_speed()
        }
        for port, megabits in design.ports.items():
            mtu = [f"mtu {self.largest_mtu} force"] * self.is_too_small(port, design, audit)
            lines += [f"{_PORT}{port[3:]} {each}" for each in (*mtu, *by_speed[megabits])]
        return dict(self.parse("\n".join(lines)))

    def commands(self, found: Settings, target: Settings) -> list[str]:
        gone = [" ".join([*key[:-1], "no", key[-1]]) for key in found if key not in target]
        return gone + [
            " ".join([*key[:-1], line]) for key, line in target.items() if found.get(key) != line
        ]

    def reach(self, key: Key) -> str:
        return f"Eth{key[0][len(_PORT) :]}" if key[0].startswith(_PORT) and key[1:] else SWITCH_WIDE

    def flaps(self, key: Key) -> bool:
        return key[-1] == "mtu" or key[-1].startswith(_PFC)

    def running(self, link: Terminal) -> str:
        return link.send("show running-config")

    def saved(self, link: Terminal) -> None:
        return None

    def speeds(self, link: Terminal) -> dict[str, int | None]:
        return listings.status_table(self, link.send("show interfaces ethernet status"))

    def neighbours(self, link: Terminal) -> list[Neighbour]:
        columns = ("Local Interface", "System Name", "Device ID", "Port ID")
        return listings.neighbour_table(link.send("show lldp remote"), *columns)

    def counters(self, link: Terminal, ports: list[str]) -> dict[str, dict[str, int]]:
        counters = {}
        for port in ports:
            text = link.send(f"show interfaces ethernet {port[3:]} congestion-control | json-print")
            if found := re.search(r'"ECN marked packets": "(\d+)"', text):
                counters[port] = {"ecn_marks": int(found[1])}
        return counters
