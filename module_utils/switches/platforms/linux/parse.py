"""Linux: from text to settings, and from settings to commands."""

from __future__ import annotations

import re
from typing import Iterable, Iterator

from ....model.intent import Marking
from ... import limits
from ...model import Key, Settings
from ...platform import SWITCH_WIDE, Platform

HANDLE = "5717"  # marks a qdisc as ours
ALL, UNKNOWN = "", "unknown"  # in a key: the place of what is on no port, and a kind of line
_ORDER = (
    "pool",
    "mtu",
    "pause",
    "dscp",
    "queues",
    "prio-buffer",
    "port-pool",
    "bind",
    "pfc",
    "buffer-size",
)
# A kind's words after the first tell several of its lines apart.
_KINDS = {
    r"ip link add .*type vxlan": "vxlan",
    r"ip link set .* mtu ": "mtu",
    r"ethtool (?:-A|--pause) ": "pause",
    r"ethtool -s .* lanes ": "lanes",
    r"dcb app (?:add|replace|del|flush) dev \S+(?: dscp-prio(?: \S+:\S+)*)?$": "dscp",
    r"dcb pfc set dev \S+(?: prio-pfc(?: \w+:o(?:n|ff))+| delay \d+| (?:pfc-cap|macsec-bypass) \S+)+$": "pfc",
    r"dcb ets set ": "ets",
    r"dcb buffer set .* prio-buffer ": "prio-buffer",
    r"dcb buffer set .* buffer-size ": "buffer-size",
    r"! dcb buffer show ": "no-buffers",
    r"devlink sb pool set (\S+) (?:sb 0 )?pool (\d+) size \d+ thtype \w+$": r"pool \1 \2",
    r"devlink sb port pool set \S+ (?:sb 0 )?pool (\d+) th \d+$": r"port-pool \1",
    r"devlink sb tc bind set \S+ (?:sb 0 )?tc (\d+) type (\w+) pool \d+ th \d+$": r"bind \2 \1",
    r"tc qdisc (?!del).* root handle \S+ tbf": "shaper",
    r"tc (?:qdisc|filter) (?:add|replace|change|del(?:ete)?) ": "queues",
    r"ip link set .* master ": "master",
}
_KIND_FORMS = [(re.compile(form), kind) for form, kind in _KINDS.items()]
_ADDING = ("queues", "dscp", "pfc", "ets", "pause", "prio-buffer", "buffer-size", UNKNOWN)
_QOS_COMMAND = re.compile(
    r"(?:dcb|tc|devlink sb|mlnx_qos|lldptool|dcbtool) (?!.*\b(?:show|help|list|occupancy)\b|dcbx |maxrate )"
)
_PORT = re.compile(
    r"(?: dev|^ethtool \S+|^ip link (?:set|add)(?: name)?(?! dev)|(?:port pool|bind) set| -i) (\S+)"
)


def _commands_in(text: str) -> Iterator[str]:
    for raw in filter(str.strip, text.replace("\\\n", " ").split("\n")):
        limits.check_line(raw)
        raw = re.sub(r"^\s*(?:\S*\$|\S+@\S+#|\[\S+ \S+\][$#]) |#.*|\|\|.*", "", raw)
        for each in re.split(r";|&&", raw):
            line = re.sub(r"^(?:(?:sudo|do|then) )*(?:\S*/)?", "", " ".join(each.split()))
            line = re.sub(r"^(dcb|tc|devlink|ip)(?: -\w+)+", r"\1", line).replace('"', "")
            line = re.sub(r"^(?:ip l(?:ink)? s(?:et)?|ifconfig) ", "ip link set ", line)
            yield re.sub(r"^(ip link set) (mtu \d+) (?:dev )?(\S+)$", r"\1 dev \3 \2", line)


def _take_back(lines: list[str], line: str) -> list[str]:
    """What is left of a port's qdiscs or DSCPs after this line, and the line too if it adds any."""
    words = line.split()
    if words[:2] == ["dcb", "app"] and words[2] in ("del", "flush"):
        gone = (
            set(words[6:]) if words[2] == "del" else {e for each in lines for e in each.split()[6:]}
        )
        kept = [[word for word in each.split() if word not in gone] for each in lines]
        return [" ".join(each) for each in kept if each[6:]]
    place = re.search(r" (root|parent \S+)(?= |$)", line) if words[:2] == ["tc", "qdisc"] else None
    removes = words[0] == "tc" and words[2].startswith("del")
    if place and place[1] == "root" and removes:
        return []
    if place:
        lines = [e for e in lines if not (e.startswith("tc qdisc") and f"{place[0]} " in e)]
    return lines if removes else [*lines, line]


def kind_of(key: Key) -> str:
    return key[1].partition(" ")[0]


def paired(values: Iterable[object]) -> str:
    return " ".join(f"{key}:{value}" for key, value in enumerate(values))


def red_line(port: str, parent: str, limit: int, marking: Marking, marks: bool = True) -> str:
    # tc overflows at a probability of exactly 1.
    chance = min(marking.probability / 100, 0.9999)
    return f"tc qdisc replace dev {port} parent {parent} red limit {limit} min {marking.minimum} max {marking.maximum} avpkt 4096 bandwidth 10gbit probability {chance:g}{' ecn' * marks}"


def filter_line(port: str, protocol: str, dscp: int, band: str) -> str:
    rank = 1 if protocol == "ip" else 2
    return f"tc filter add dev {port} parent {HANDLE}: protocol {protocol} prio {rank} flower skip_hw ip_tos {dscp << 2:#x}/0xfc classid {band}"


class Syntax(Platform):
    name, title = "linux", "A Linux switch"
    suffix, comment = "sh", "#"
    port_form, port_example = r"[A-Za-z][\w]{0,14}", "swp1"
    reverts, saves_all, has_watchdog, has_dcbx = True, False, False, False

    def parse(self, text: str) -> Settings:
        listed: dict[Key, list[str]] = {}
        tally = limits.Tally()
        for line in _commands_in(text):
            tally.add(1)
            kinds = [
                found.expand(e) if found.groups() else e
                for form, e in _KIND_FORMS
                if (found := form.match(line))
            ]
            kinds = kinds[:1] if line.startswith("tc") else kinds
            port = _PORT.search(line)
            if line.startswith("hostname "):
                listed[ALL, "hostname"] = [line]
            for kind in kinds or [UNKNOWN] * bool(_QOS_COMMAND.match(line)):
                if port and not re.fullmatch(r"[\w./:-]+", port[1]):
                    raise self.unreadable(f"'{line}' names its port by a variable")
                key = (
                    (ALL, f"vxlan {port[1]}")
                    if port and kind == "vxlan"
                    else (port[1] if port else ALL, kind)
                )
                tally.add(len(listed.get(key, ())) // 100)
                listed[key] = _take_back(listed.get(key, []) if kind in _ADDING else [], line)
        if all(kind == UNKNOWN for _, kind in listed):
            raise self.unreadable("it has no dcb, tc or ip command")
        limits.ports(port for port, _ in listed if port)
        return {key: "\n".join(lines) for key, lines in listed.items() if lines}

    def commands(self, found: Settings, target: Settings) -> list[str]:
        lines = []
        ours = (key for key in {**target, **found} if kind_of(key) in _ORDER)
        changed = [key for key in ours if found.get(key) != target.get(key)]
        place = {port: at for at, port in enumerate(dict.fromkeys(key[0] for key in changed))}
        place[ALL] = -1  # a pool has its size before anything is bound to it
        # mlxsw takes buffers only while a qdisc is there.
        changed.sort(
            key=lambda key: (place[key[0]], _ORDER.index(kind_of(key)) if key in target else 99)
        )
        for port, kind in changed:
            if kind == "dscp" and (port, kind) in found:
                lines.append(f"dcb app flush dev {port} dscp-prio")
            top = re.search(r"dev \S+ (root|parent \S+)", found.get((port, kind), ""))
            if kind == "queues" and top:
                lines.append(f"tc qdisc del dev {port} {top[1]}")
            lines += target.get((port, kind), "").splitlines()
        return lines

    def reach(self, key: Key) -> str:
        return key[0] or SWITCH_WIDE

    def is_ours(self, key: Key, value: str) -> bool:
        return f"handle {HANDLE}:" in value

    def to_save(self, settings: Settings, ours: set[Key]) -> Settings:
        ports = {key[0] for key, value in settings.items() if self.is_ours(key, value)}
        places = {*ports, *[ALL] * bool(ports)}
        return {key: value for key, value in settings.items() if key in ours and key[0] in places}

    def is_derived(self, key: Key, value: str) -> bool:
        return key[1] == "hostname"

    def can_restore(self, key: Key, value: str) -> bool:
        return key[1] != "queues" or all(
            re.search(r" (ets|prio|red|flower) ", line) for line in value.splitlines()
        )

    def flaps(self, key: Key) -> bool:
        return kind_of(key) in ("mtu", "pause", "pfc", "pool")
