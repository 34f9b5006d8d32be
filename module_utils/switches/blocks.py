"""Following a port's references through an indented configuration, as EOS, NX-OS and OS10 share it."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, replace
from typing import Iterable, Mapping, Sequence

from ..model.intent import Marking
from . import listings, model, names
from .model import Audit, Key, Policy, Port, Settings

INTERFACE = "interface "
_BYTES = {"bytes": 1, "kbytes": 1000, "mbytes": 1000_000}
_VLANS = 4095
Lines = Mapping[str, str]


def blocks_of(settings: Settings) -> dict[Key, dict[str, str]]:
    """Each block's own lines. The top is ()."""
    found: dict[Key, dict[str, str]] = {(): {}}
    for key, line in settings.items():
        found.setdefault(key[:-1], {})[key[-1]] = line
    return found


def layered(*layers: Lines) -> dict[str, str]:
    """The later ones win."""
    return {name: line for layer in layers for name, line in layer.items()}


def last_word(line: str | None) -> str:
    return line.rpartition(" ")[2] if line else ""


def number_in(line: str | None, after: str = "") -> int | None:
    found = re.search(rf"{after} (\d+)\b", line or "")
    return int(found[1]) if found else None


def marking_in(line: str) -> tuple[Marking | None, str]:
    """From a line that turns ECN on, with its unit. Without `ecn` it drops, and marks nothing."""
    if "ecn" not in line.split():
        return None, "bytes"
    found = re.search(
        r"(?:threshold|queue-desired) (\d+) (\w+)(?: maximum-threshold (\d+) (\w+))?", line
    )
    if not found:
        return model.AUTOMATIC
    least = int(found[1]) * _BYTES.get(found[2], 1)
    most = int(found[3]) * _BYTES.get(found[4], 1) if found[3] else least
    chance = number_in(line, "probability")
    if chance == 0:
        return None, "bytes"
    return Marking(least, most, chance or 100), "bytes" if found[2] in _BYTES else found[2]


def thresholds(marking: Marking) -> str:
    unit = "bytes" if marking.minimum % 1000 or marking.maximum % 1000 else "kbytes"
    least, most = marking.minimum // _BYTES[unit], marking.maximum // _BYTES[unit]
    return f"minimum-threshold {least} {unit} maximum-threshold {most} {unit}"


def headroom_in(pauses: Iterable[str], unit: int = 1) -> int | None:
    """The least that `pause buffer-size` lines leave above their thresholds."""
    sizes = [
        (number_in(each, "buffer-size"), number_in(each, "pause-threshold")) for each in pauses
    ]
    return min((max(a - (b or 0), 0) * unit for a, b in sizes if a is not None), default=None)


def has_link_pause(lines: Lines) -> bool:
    ways = (lines.get(f"flowcontrol {way}", "") for way in ("send", "transmit", "receive"))
    return any(re.fullmatch(r"flowcontrol \w+ (on|desired)( force)?", each) for each in ways)


def bundle_in(lines: Lines, prefix: str) -> str | None:
    number = number_in(lines.get("channel-group"), "channel-group")
    return f"{prefix}{number}" if number else None


def vlans_in(lines: Lines) -> Iterable[int]:
    """Those that a switched port carries."""
    if not lines.get("switchport mode", "").endswith(("trunk", "hybrid")):
        return [number_in(lines.get("switchport access vlan")) or 1]
    lists = (
        re.fullmatch(r"switchport \w+ allowed.vlan (?:add )?([\d,-]+)", e) for e in lines.values()
    )
    listed = ",".join(each[1] for each in lists if each)
    return _numbers(listed or f"1-{_VLANS}")


@functools.lru_cache(256)
def _numbers(vlans: str) -> frozenset[int]:
    return frozenset(names.numbers(vlans, _VLANS))


@dataclass(frozen=True)
class Classified:
    of_dscp: tuple[int, ...]
    of_pcp: tuple[int, ...]
    caveats: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    @property
    def trust(self) -> str:
        return model.trust_of(len(set(self.of_dscp)) > 1, len(set(self.of_pcp)) > 1)


class Reader:
    """Follows each port's references, and notes in `audit` the objects that are unused or undefined."""

    policies: tuple[str, ...] = ()  # how the headers begin of objects that should be bound
    sets_class = "set qos-group"

    def __init__(self, settings: Settings) -> None:
        self.blocks = blocks_of(settings)
        self.top, self.system = self.blocks[()], self.block("system qos")
        # For each top block, the lines of each block within it.
        self.children: dict[str, dict[str, dict[str, str]]] = {}
        for key, lines in self.blocks.items():
            if len(key) == 2:
                self.children.setdefault(key[0], {})[key[1]] = lines
        self.audit = Audit({}, last_word(self.top.get("hostname") or self.top.get("switchname")))
        self.audit.unused = {each for each in self.top if each.startswith(self.policies)}
        # Thousands of ports may share one long policy.
        self.matches_once = functools.cache(self._matches)
        self.classified_once = functools.cache(self._classified)

    def block(self, header: str) -> dict[str, str]:
        return self.blocks.get((header,), {})

    def follow(self, header: str, must_exist: bool = True) -> str:
        self.audit.refer(header, must_exist and header not in self.top)
        return header

    def _entries(self, line: str) -> list[str]:
        """A `match` line's own words, or those of the access list that it names."""
        listed = re.fullmatch(r"match (?:(ip|ipv6|mac) )?access-group (?:name )?(\S+)", line)
        if not listed:
            return [line]
        headers = [f"{each} access-list {listed[2]}" for each in (listed[1] or "ip", "ipv6")]
        header = next((each for each in headers if each in self.top), headers[0])
        entries = self.block(self.follow(header))
        return [each for each in entries if not re.match(r"(\d+ )?remark|counters|statist", each)]

    def _matches(self, name: str) -> tuple[set[int], set[int]] | None:
        """A class's DSCPs and priorities, or None if it goes by more than that."""
        headers = [f"class-map type qos {how}{name}" for how in ("match-any ", "match-all ", "")]
        header = self.follow(next((each for each in headers if each in self.top), headers[2]))
        values: dict[str, set[int]] = {"dscp": set(), "cos": set(), "precedence": set()}
        lines = [each for each in self.block(header) if each.startswith("match ")]
        for entry in (each for line in lines for each in self._entries(line)):
            found = re.fullmatch(
                r"(?:match(?: ip\S*)?|(?:\d+ )?permit (?:ip\w*|udp) any any) (dscp|cos|precedence) ((?:(?! ecn)[\w, -])+)",
                entry,
            )
            if not found:
                return None
            values[found[1]].update(names.numbers(found[2], 63 if found[1] == "dscp" else 7))
        dscps = values["dscp"] | {8 * top + low for top in values["precedence"] for low in range(8)}
        needs_both = header == headers[1] and dscps and values["cos"]
        return None if needs_both else (dscps, values["cos"])

    def classes_of(self, policy: str) -> dict[str, dict[str, str]]:
        """In their order, the empty ones too."""
        inner = self.children.get(policy, {})
        return {each: {} for each in self.block(policy) if each.startswith("class ")} | inner

    def _classified(self, policy: str, of_dscp: Sequence[int], of_pcp: Sequence[int]) -> Classified:
        """The maps as an input policy changes them. The first class that matches wins."""
        tables, caveats, doubts = (list(of_dscp), list(of_pcp)), [], []
        classes = {last_word(header): each for header, each in self.classes_of(policy).items()}
        rest = number_in(classes.pop("class-default", {}).get(self.sets_class))
        if rest is not None:
            tables = [rest] * 64, [rest] * 8
        for name, lines in reversed(classes.items()):
            chosen, title = number_in(lines.get(self.sets_class)), f"the class {name}"
            if name == "class-trust":  # OS10's own, which matches nothing
                continue
            matches = self.matches_once(name)
            if matches is None and chosen is not None:
                doubts.append(f"{title} goes by more than DSCP or CoS, and is not followed")
            for table, usual, values in zip(tables, (of_dscp, of_pcp), matches or ()):
                for value in values:
                    table[value] = usual[value] if chosen is None else chosen
            if any(each.startswith("police") for each in lines):
                caveats.append(f"{title} is policed, which drops whether or not it is lossless")
            if rewrite := lines.get("set dscp"):
                caveats.append(f"{title} leaves with DSCP {last_word(rewrite)}")
        return Classified(tuple(tables[0]), tuple(tables[1]), tuple(caveats), tuple(doubts))

    def routed_mtu(self, lines: Lines) -> int | None:
        """Of an interface with these lines."""
        return number_in(lines.get("mtu")) or 1500

    @functools.cached_property
    def _gateways(self) -> dict[int | str, tuple[int, str]]:
        """The tightest routed interface of each VLAN, and of each port with subinterfaces."""
        found = []
        for header in self.top:
            parts = re.fullmatch(r"interface ([Vv]lan ?(\d+)|(\S+)\.\d+)", header)
            lines = self.block(header) if parts else {}
            is_routed = any(re.match(r"ip(v6)? (address|virtual|enable)", each) for each in lines)
            if parts and is_routed and "shutdown" not in lines and (mtu := self.routed_mtu(lines)):
                found.append((mtu, parts[1], parts[3] or int(parts[2])))
        return {place: (mtu, name) for mtu, name, place in sorted(found, reverse=True)}

    @functools.cached_property
    def _on_subinterfaces(self) -> dict[str, list[tuple[str, str, str]]]:
        """For each port or LAG, the lines of its subinterfaces that classify or queue."""
        found: dict[str, list[tuple[str, str, str]]] = {}
        for unit in (e[len(INTERFACE) :] for e in self.top if e.startswith(INTERFACE) and "." in e):
            found.setdefault(unit.partition(".")[0], []).extend(
                (unit, setting, line)
                for setting, line in self.block(INTERFACE + unit).items()
                if re.match(
                    r"service-policy(?! type pbr)|service-profile|qos trust|trust-map", setting
                )
            )
        return found

    def port_with(
        self, name: str, lines: Lines, policy: Policy, mtu: int | None, bundle: str | None
    ) -> Port:
        speed = re.sub(r"^speed (forced |auto )?", "", lines.get("speed", ""))
        vlan = last_word(lines.get("switchport access vlan"))
        is_routed = lines.get("switchport") == "no switchport"
        places = {bundle or name, *(() if is_routed or not self._gateways else vlans_in(lines))}
        gateway = min((self._gateways[e] for e in self._gateways.keys() & places), default=None)
        if doubts := tuple(
            f"its subinterface {unit} has `{line}`, which is not followed"
            for unit, setting, line in self._on_subinterfaces.get(bundle or name, ())
            if lines.get(setting) != line
        ):
            policy = replace(policy, doubts=policy.doubts + doubts)
        return Port(policy, mtu, listings.megabits(speed), bundle, vlan, gateway=gateway)

    def port(self, name: str) -> Port:
        raise NotImplementedError

    def note_switch_wide(self) -> None:
        """What holds for all ports, once they are in `audit`."""

    def named_in(self, header: str) -> list[str]:
        """The objects that a top block has the name of."""
        blocks = (self.block(header), *self.children.get(header, {}).values())
        words = {word for each in blocks for line in each.values() for word in line.split()}
        return [each for word in words for each in self._objects.get(word, ())]

    def reached_from(self, headers: frozenset[str]) -> set[str]:
        """These top blocks, and the objects that they name, directly or not."""
        found, waiting = set(), list(headers)
        while waiting:
            if (header := waiting.pop()) not in found:
                found.add(header)
                waiting += self.named_in(header)
        return found

    @functools.cached_property
    def _objects(self) -> dict[str, list[str]]:
        """The undefined ones too, so it is for when the ports have been read."""
        by_name: dict[str, list[str]] = {}
        defined = (e for e in self.top if (e,) in self.blocks or e in self.children)
        for header in (*defined, *self.audit.missing):
            if not header.startswith(INTERFACE) or header.startswith("interface profile"):
                by_name.setdefault(last_word(header), []).append(header)
        return by_name
