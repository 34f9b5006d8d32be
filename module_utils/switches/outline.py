"""Configurations that nest by indentation, as EOS, NX-OS and OS10 have them.

A key is the blocks around a line, and then the setting that the line is one value of.
"""

from __future__ import annotations

import functools
import re
from typing import ClassVar, Iterator, Mapping

from ..model.intent import Marking
from . import limits, listings, names
from .model import OUR_NAME, Audit, Key, Policy, Port, Settings, Wanted
from .platform import OWN, SWITCH_WIDE, Platform

INTERFACE = "interface "
_BYTES = {"bytes": 1, "kbytes": 1000, "mbytes": 1000_000}


def blocks_of(settings: Settings) -> dict[Key, dict[str, str]]:
    """Each block's own lines. The top is ()."""
    found: dict[Key, dict[str, str]] = {(): {}}
    for key, line in settings.items():
        found.setdefault(key[:-1], {})[key[-1]] = line
    return found


def last_word(line: str | None) -> str:
    return line.rpartition(" ")[2] if line else ""


def number_in(line: str | None, after: str = "") -> int | None:
    found = re.search(rf"{after} (\d+)\b", line or "")
    return int(found[1]) if found else None


def marking_in(line: str) -> tuple[Marking | None, str]:
    """From a random-detect line, with its unit. Without `ecn` it drops, and marks nothing."""
    found = re.search(r"minimum-threshold (\d+) (\w+) maximum-threshold (\d+) (\w+)", line)
    if not found or "ecn" not in line.split():
        return None, "bytes"
    least, most = (int(found[at]) * _BYTES.get(found[at + 1], 1) for at in (1, 3))
    marking = Marking(least, most, number_in(line, "probability") or 100)
    return marking, "bytes" if found[2] in _BYTES else found[2]


def thresholds(marking: Marking) -> str:
    unit = "bytes" if marking.minimum % 1000 or marking.maximum % 1000 else "kbytes"
    least, most = marking.minimum // _BYTES[unit], marking.maximum // _BYTES[unit]
    return f"minimum-threshold {least} {unit} maximum-threshold {most} {unit}"


def port_in(lines: Mapping[str, str], policy: Policy, mtu: int | None, bundle: str | None) -> Port:
    megabits = listings.megabits(last_word(lines.get("speed")))
    return Port(policy, mtu, megabits, bundle, last_word(lines.get("switchport access vlan")))


def bundle_in(lines: Mapping[str, str], prefix: str) -> str | None:
    number = number_in(lines.get("channel-group"), "channel-group")
    return f"{prefix}{number}" if number else None


class Reader:
    """Follows each port's references, and notes in `audit` the objects that are unused or undefined."""

    policies: tuple[str, ...] = ()  # how the headers begin of objects that should be bound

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

    def block(self, header: str) -> dict[str, str]:
        return self.blocks.get((header,), {})

    def follow(self, header: str, must_exist: bool = True) -> str:
        self.audit.refer(header, must_exist and header not in self.top)
        return header

    def port(self, name: str) -> Port:
        raise NotImplementedError


class Outline(Platform):
    reader: ClassVar[type[Reader]]
    indent = "  "
    setting_forms = r"(?!)"  # matches the part of a line that names its setting
    nested_only = r"(?!)"  # lines that cannot stand at the top
    known_tops = r"(?!)"  # at least one of these is in any configuration of this platform
    always_there = r"(?!)"  # inner blocks that are never made or removed
    removed_first = r"(?!)"  # settings whose old value must go before a new one is taken
    object_order: tuple[str, ...] = ()  # an object comes after those that it refers to
    interface_names: tuple[str, ...] = ()

    def lines(self, line: str, around: Key) -> list[str]:
        """One line as the switch would print it, or several where it lists several values."""
        return [line]

    def canonical(self, port: str) -> str:
        found = re.fullmatch(r"([A-Za-z-]{2,}) ?(\d.*)", port)
        for name in self.interface_names if found else ():
            if found and name.lower().startswith(found[1].lower()):
                return name + found[2]
        return port

    @functools.lru_cache(maxsize=1 << 14)  # noqa: B019
    def setting(self, line: str) -> str:
        found = re.match(rf"(?:no |default )?({self.setting_forms})(?![\w-])", line)
        return found[1] if found else line

    def key_of(self, around: Key, line: str) -> Key:
        return (*around, self.setting(line))

    def _numbered(self, text: str) -> Iterator[tuple[int, str]]:
        banner_end = None
        for raw in text.expandtabs(3).split("\n"):
            line = " ".join(raw.split())
            if banner_end:
                banner_end = None if banner_end in line else banner_end
            elif banner := re.match(r"banner \w+(?: (\^C|\S)(.*))?$", line):
                end = banner[1] or "EOF"
                banner_end = None if end in (banner[2] or "") else end
            elif line and line[0] not in "!#" and line not in ("exit", "end"):
                yield len(raw) - len(raw.lstrip()), line

    def _expanded(self, line: str, around: Key) -> list[str]:
        if not around and re.match(r"(?i)interface (range )?(et|po)[a-z-]* ?\d", line):
            listed = re.sub(r"^interface (range )?", "", line)
            if re.match(r"\w+ [\d/-]+ [a-z]{3}", listed):
                raise ValueError("a port's settings belong on the lines below it")
            return [INTERFACE + self.canonical(each) for each in names.ports(listed)]
        return self.lines(line, around)

    def parse(self, text: str) -> Settings:
        settings: Settings = {}
        open_blocks: list[tuple[int, list[Key]]] = [(-1, [()])]
        ports: set[str] = set()
        tally = limits.Tally()
        for depth, line in self._numbered(text):
            limits.check_line(line)
            while open_blocks[-1][0] >= depth:
                open_blocks.pop()
            limits.check_depth(len(open_blocks))
            around = open_blocks[-1][1]
            if around == [()] and re.match(self.nested_only, line):
                raise self.unreadable(f"'{line}' has lost its indentation")
            try:
                lines = self._expanded(line, around[0]) if around else []
            except ValueError as error:
                raise self.unreadable(f"'{line}' ({error})") from None
            tally.add(len(around) * len(lines))
            if around == [()] and line.startswith(INTERFACE):
                ports.update(filter(self.port, (each[len(INTERFACE) :] for each in lines)))
                limits.check_ports(len(ports))
            keys = {self.key_of(block, each): each for block in around for each in lines}
            if not re.fullmatch(self.always_there, line):
                settings.update(keys)
            open_blocks.append((depth, list(keys)))
        if not any(re.match(self.known_tops, key[0]) for key in settings):
            raise self.unreadable("it has no interface and no QoS setting")
        return settings

    def reach(self, key: Key) -> str:
        if key[0].startswith(INTERFACE):
            return key[0][len(INTERFACE) :]
        return OWN if OUR_NAME in key[0] else SWITCH_WIDE

    def interfaces(self, settings: Settings) -> list[str]:
        """The front-panel ports."""
        tops = dict.fromkeys(key[0] for key in settings if key[0].startswith(INTERFACE))
        return list(filter(self.port, (top[len(INTERFACE) :] for top in tops)))

    def audit(self, settings: Settings) -> Audit:
        reader = self.reader(settings)
        reader.audit.ports = {name: reader.port(name) for name in self.interfaces(settings)}
        return reader.audit

    def block(self, around: Key, *lines: str) -> Wanted:
        """These lines in this block, which is made if need be."""
        made: Wanted = {
            around[: depth + 1]: header
            for depth, header in enumerate(around)
            if not re.fullmatch(self.always_there, header)
        }
        return {**made, **{self.key_of(around, line): line for line in lines}}

    def negation(self, key: Key, line: str) -> str:
        return self.default(key) or (line[3:] if line.startswith("no ") else f"no {line}")

    def folded(self, lines: list[str]) -> list[str]:
        """The reverse of `lines`, so that there are fewer to send and to review."""
        return lines

    def _rank(self, top: str) -> int:
        order = (*self.object_order, "", INTERFACE)
        places = (at for at, start in enumerate(order) if start and top.startswith(start))
        return max(places, default=len(order) - 2)

    def _in_blocks(self, steps: list[tuple[Key, str, bool]]) -> list[str]:
        """Each step is the blocks to be in, a line, which is empty if being there is all, and whether it removes."""
        grouped: dict[str, dict[tuple[bool, Key], list[str]]] = {}
        for around, line, removes in steps:
            # All of a policy's old shares go before any new one, or they would total over 100.
            place = (not (removes and bool(around[1:])), around)
            of_top = grouped.setdefault("".join(around[:1]), {})
            of_top.setdefault(place, []).extend([line] * bool(line))
        lines = []
        for top, blocks in grouped.items():
            lines += [top] * bool(top)
            for place in sorted(blocks, key=lambda place: len(place[1])):
                inner, pad = place[1][1:], self.indent * len(place[1])
                lines += [self.indent + each for each in inner]
                lines += [pad + each for each in self.folded(blocks[place])]
                lines += [f"{pad}exit"] * len(inner)
            lines += [f"{self.indent}exit"] * bool(top)
        return lines

    def commands(self, found: Settings, target: Settings) -> list[str]:
        blocks = {key[:depth] for key in (*found, *target) for depth in range(1, len(key))}
        changed = [key for key in {**target, **found} if found.get(key) != target.get(key)]
        changed.sort(key=lambda key: self._rank(key[0]))
        gone = {key for key in changed if key not in target}
        ours = {key for key in gone if len(key) == 1 and self.reach(key) == OWN}
        steps: dict[str, list[tuple[Key, str, bool]]] = {key[0]: [] for key in changed}
        for key in changed:
            in_a_gone_block = any(key[:depth] in gone for depth in range(1, len(key)))
            goes = key in gone or (key in found and re.match(self.removed_first, key[-1]))
            if goes and key not in ours and not in_a_gone_block:
                steps[key[0]].append((key[:-1], self.negation(key, found[key]), True))
        for key in (key for key in changed if key in target):
            around, line = (key, "") if key in blocks else (key[:-1], target[key])
            steps[key[0]].append((around, line, False))
        # What refers to an object goes before it.
        last = [f"no {key[0]}" for key in reversed(changed) if key in ours]
        return self._in_blocks([step for each in steps.values() for step in each]) + last

    def render(self, settings: Settings) -> str:
        lines = self.commands({}, settings)
        return "".join(f"{line}\n" for line in lines if line.strip() != "exit")
