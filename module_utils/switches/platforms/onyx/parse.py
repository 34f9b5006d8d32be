"""Onyx: from text to settings, and from settings to commands."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator

from ... import limits, names
from ...model import Key, Settings
from ...platform import SWITCH_WIDE, Platform

PFC, PORT, ALL = "dcb priority-flow-control", "interface ethernet ", "*"
ONE_LISTING = "(one listing)"
_SETTING = re.compile(
    rf"(?:no )?({PFC} (?:enable|mode|priority \d)|qos trust|qos map dscp \d+|qos default switch-priority|qos rewrite (?:dscp|pcp|both)|traffic-class \d (?:congestion-control|dcb ets|bind switch-priority \d)"
    r"|roce|hostname|mtu|speed|channel-group|mlag-channel-group|switchport access vlan|flowcontrol \w+|pfc-wd|traffic pool \S+ (?:type|memory|map switch-priority \d)"
    r"|cable-length|switchport mode|pool \w+|(?:in|e)gress-buffer \S+ (?:map|bind switch-priority \d)|advanced buffer management)(?![\w-])"
)
_ENTERS = re.compile(
    r"interface (ethernet|vlan|nve|(mlag-)?port-channel) \S+|traffic pool \S+( force)?"
)
_OF_A_PORT = re.compile(
    rf"(no )?({PFC} mode|qos|traffic-class|mtu|speed|flowcontrol|pfc-wd|cable-length|switchport|description"
    r"|(in|e)gress-buffer|(mlag-)?channel-group|lldp tlv|shutdown|ip address|nve)\b"
)


def _walk(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for each in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _walk(each)


def _from_json(document: Any) -> Iterator[str]:
    """The commands that would lead to what a `show ... | json-print` has printed."""
    port = PORT + ALL
    for node in _walk(document):
        if "Interface ethernet" in node:
            port = PORT + str(node["Interface ethernet"])
            yield f"{port} description"
        if str(node.get("header", "")).startswith("TC-") and node.get("Mode") in ("ECN", "both"):
            least, most = (
                re.sub(r"\D", "", node[f"{end} threshold"]) for end in ("Minimum", "Maximum")
            )
            how = node["Threshold mode"]
            yield f"{port} traffic-class {node['header'][3:]} congestion-control ecn minimum-{how} {least} maximum-{how} {most}"
        for name, inner in node.items():
            fields = inner if isinstance(inner, list) else []
            start = PORT + name[3:] if re.fullmatch(r"Eth[\d/]+", name) else ""
            yield from [f"{start} description"] * bool(start)
            for each in (each for each in fields if isinstance(each, dict)):
                if start and "Trust mode" in each:
                    yield f"{start} qos trust {each['Trust mode']}"
                if start and "PFC oper" in each:
                    yield f"{start} {PFC} mode {'on' if each['PFC oper'] == 'Enabled' else 'off'}"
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
        return [*_from_json(limits.shallow(json.loads(text))), ONE_LISTING]
    return list(_in_full(text))


def _in_full(text: str) -> Iterator[str]:
    """As the running configuration has them. When typed, a port or a pool may be entered first."""
    entered = ""
    for raw in text.split("\n"):
        limits.check_line(raw)
        line = " ".join(re.sub(r"^.{0,80}?\(config[^)]*\) ?#|(^| )#.*", "", raw).split())
        line = re.sub(r"(?i)^(no )?int(?:erface)? eth?(?:ernet)? (?=\d)", rf"\1{PORT}", line)
        line = re.sub(r"^(no )((?:interface \S+|traffic pool) \S+ )(?!force$)", r"\2\1", line)
        line = re.sub(r"^(traffic pool \S+ )no ", r"no \1", line)
        if _ENTERS.fullmatch(line):
            entered = line.removesuffix(" force")
        elif line == "exit" or line.startswith(("interface ", "traffic pool ")):
            entered = ""
        elif entered.startswith("interface") and _OF_A_PORT.match(line):
            line = f"{entered} {line}"
        elif entered.startswith("traffic") and (
            inner := re.fullmatch(r"(no )?((?:type|map|memory) .*)", line)
        ):
            line = f"{inner[1] or ''}{entered} {inner[2]}"
        yield from _one_by_one(line) if line not in ("", "exit") else ()


def _one_by_one(line: str) -> list[str]:
    """A pool's type and its priorities may be on one line, and so may several priorities or DSCPs."""
    if both := re.fullmatch(r"(traffic pool \S+) (type \S+) (map .*)", line):
        return [f"{both[1]} {both[2]}", *_one_by_one(f"{both[1]} {both[3]}")]
    listed = re.fullmatch(
        r"(.* (?:(?:map|bind) switch-priority|map dscp)) ([\d ,-]*\d)( to .*| force)?", line
    )
    if not listed:
        return [line]
    return [f"{listed[1]} {each}{listed[3] or ''}" for each in names.numbers(listed[2], 63)]


class Syntax(Platform):
    name, title = "onyx", "NVIDIA Onyx"
    comment = "##"
    port_form, port_example = r"Eth\d+(/\d+){1,2}", "Eth1/1"
    applies, has_watchdog, longest_cable = False, False, 500

    def canonical(self, port: str) -> str:
        return re.sub(r"(?i)^(eth(ernet)? ?)?(?=\d)", "Eth", port)

    def parse(self, text: str) -> Settings:
        settings: Settings = {}
        tally = limits.Tally()
        try:
            for line in _lines(text):
                limits.check_line(line)
                found = re.fullmatch(
                    r"interface (ethernet|vlan|nve|(?:mlag-)?port-channel) (\S+) ?(.*)", line
                )
                rest = found[3] if found else line
                named = _SETTING.match(rest)
                blocks: list[Key] = [()]
                if found:
                    blocks = [(f"interface {found[1]} {each}",) for each in names.ports(found[2])]
                tally.add(len(blocks))
                for key in ((*block, named[1] if named else rest) for block in blocks):
                    if " bind " in rest:  # of two that bind one priority, the later holds
                        settings.pop(key, None)
                    settings[key] = rest
                if pool := re.fullmatch(r"no (traffic pool \S+)( force)?", line):
                    tally.add(len(settings) // 100)
                    settings = {
                        k: v for k, v in settings.items() if not k[0].startswith(f"{pool[1]} ")
                    }
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise self.unreadable(repr(error)) from None
        if not any(key[0].startswith((PORT, PFC, "roce", "traffic pool")) for key in settings):
            raise self.unreadable("it has no interface and no QoS setting")
        return settings

    def commands(self, found: Settings, target: Settings) -> list[str]:
        gone = [" ".join([*key[:-1], "no", key[-1]]) for key in found if key not in target]
        return gone + [
            " ".join([*key[:-1], line]) for key, line in target.items() if found.get(key) != line
        ]

    def reach(self, key: Key) -> str:
        return f"Eth{key[0][len(PORT) :]}" if key[0].startswith(PORT) and key[1:] else SWITCH_WIDE

    def flaps(self, key: Key) -> bool:
        return key[-1] == "mtu" or key[-1].startswith(PFC)
