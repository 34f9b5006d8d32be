"""Configurations that nest by indentation, as EOS, NX-OS and OS10 have them.

A key is the blocks around a line, and then the setting that the line is one value of.
"""

from __future__ import annotations

import functools
import re
from typing import ClassVar, Iterator

from . import limits, modes, names
from .blocks import INTERFACE, Reader
from .model import EVERYWHERE, OUR_NAME, Audit, Key, Settings, Wanted, undefined
from .modes import Block
from .platform import OWN, SWITCH_WIDE, Platform

_PORTS = re.compile(r"(?i)int(?:erface)? (?:range )?((?:e|po|vl)[a-z-]* ?\d.*)")
_A_PORT = re.compile(r"(?i)interface (?:range )?et")
_MISSING_TOLD = 20  # for a port. The audit has all
_REMARK = re.compile(r"^(?!description|banner|alias|\d+ remark)(.*?) (?:[!#]|<-+|<=+)(?: .*)?$")


def _flattened(block: Block, around: Key) -> Iterator[tuple[Key, str]]:
    for name, each in block.inner.items():
        yield (*around, name), each.line
        if each.inner:
            yield from _flattened(each, (*around, name))


class Outline(Platform):
    reader: ClassVar[type[Reader]]
    grammar: ClassVar[modes.Grammar]
    indent = "  "
    setting_forms = r"(?!)"  # matches the part of a line that names its setting
    negatives = r"(?!)"  # settings whose `no` is a value of its own, and not their absence
    known_tops = r"(?!)"  # at least one of these is in any configuration of this platform
    bears_on_all = r"(?!)"  # blocks that no port names, and that may change what any does
    always_there = r"(?!)"  # inner blocks that are never made or removed
    removed_first = r"(?!)"  # settings whose old value must go before a new one is taken
    object_order: tuple[str, ...] = ()  # an object comes after those that it refers to
    interface_names: tuple[str, ...] = ()

    def spelt_out(self, line: str) -> str:
        """With the words that may be left out of a command."""
        return line

    def lines(self, line: str, mode: str | None) -> list[str]:
        """One line as the switch would print it, or several where it lists several values."""
        return [line]

    def canonical(self, port: str) -> str:
        found = re.fullmatch(r"([A-Za-z-]+) ?(\d.*)", port)
        for name in self.interface_names if found else ():
            if found and name.lower().startswith(found[1].lower()):
                return name + found[2]
        return port

    @functools.lru_cache(maxsize=1 << 14)  # noqa: B019
    def setting(self, line: str) -> str:
        found = re.match(rf"(?:no )?({self.setting_forms})(?![\w-])", line)
        return found[1] if found else line

    def name_of(self, line: str, is_at_top: bool) -> str:
        return self.setting(line)

    @functools.lru_cache(maxsize=1 << 14)  # noqa: B019
    def _tidied(self, line: str) -> str:
        remark = _REMARK.match(line)
        if remark and any(self.grammar.takes(each, remark[1]) for each in self.grammar.names):
            line = remark[1]
        first, gap, rest = line.partition(" ")  # a word processor may have given it a capital
        if first != first.lower() and any(
            self.grammar.follows(each, self.spelt_out(line.lower())) for each in self.grammar.names
        ):
            line = first.lower() + gap + rest
        bare = modes.without_negation(line)
        ports = _PORTS.fullmatch(bare)
        return line[: -len(bare)] + (INTERFACE + ports[1] if ports else self.spelt_out(bare))

    def _expanded(self, line: str, mode: str | None) -> list[str]:
        if mode != modes.TOP or not (ports := _PORTS.fullmatch(line)):
            return self.lines(line, mode)
        if re.match(r"\w+ [\d/-]+ [a-z]{3}", ports[1]):
            raise ValueError("a port's settings belong on the lines below it")
        return [INTERFACE + self.canonical(each) for each in names.ports(ports[1])]

    def as_defined(self, line: str, top: Block) -> str:
        """An object's header, where the line leaves out what its definition says."""
        return line

    def keeps_negation(self, block: Block, name: str) -> bool:
        return bool(re.fullmatch(self.negatives, name))

    def _take_back(self, block: Block, verb: str, line: str, mode: str | None) -> None:
        """`no` and `default` may give only the first words of what they remove."""
        name = self.name_of(line, mode == modes.TOP)
        is_qos = self.grammar.takes(mode, line)
        is_whole = name in block.inner or not is_qos or re.fullmatch(self.setting_forms, name)
        gone = [name] if is_whole else [e for e in block.inner if e.startswith(f"{line} ")]
        for each in gone:
            block.inner.pop(each, None)
        if verb == "default" and line.startswith(INTERFACE):
            block.inner[name] = Block(line)
        elif verb == "no" and self.keeps_negation(block, name):
            block.inner[name] = Block(f"no {line}")
        elif not is_qos:  # it is someone's setting all the same
            block.inner[f"{verb} {line}"] = Block(f"{verb} {line}")

    def _take(self, place: modes.Place, line: str, tally: limits.Tally) -> list[Block]:
        """Returns the blocks that the line opens."""
        bare, opened = modes.without_negation(line), []
        listed = self._expanded(bare, place.mode)
        if place.mode == modes.TOP:
            listed = [self.as_defined(each, place.blocks[0]) for each in listed]
        tally.add(len(place.blocks) * len(listed))
        for each in listed:
            name = self.name_of(each, place.mode == modes.TOP)
            for block in place.blocks:
                if bare != line:
                    tally.add(len(block.inner) // 1000)  # it may cost a pass over them
                    self._take_back(block, line.partition(" ")[0], each, place.mode)
                    continue
                block.inner.pop(f"no {each}", None)
                opened.append(block.inner.setdefault(name, Block()))
                opened[-1].line = each
        return opened

    def parse(self, text: str) -> Settings:
        top, tally, line = Block(), limits.Tally(), modes.Line(0, "")
        ports: set[str] = set()
        try:
            lines = list(modes.lines_of(text))
            cursor = modes.Cursor(self.grammar, top, len({each.depth for each in lines}) == 1)
            for written in lines:
                line = modes.Line(written.depth, self._tidied(written.text))
                if line.text == "exit":
                    cursor.exit()
                    continue
                place = cursor.place_for(line)
                opened = self._take(place, line.text, tally)
                cursor.enter(place, line, opened)
                if place.mode == modes.TOP and line.text.startswith(INTERFACE):
                    ports.update(filter(self.port, (e.line[len(INTERFACE) :] for e in opened)))
                    limits.check_ports(len(ports))
        except ValueError as error:
            raise self.unreadable(f"'{line.text}' ({error})" if line.text else str(error)) from None
        if not any(re.match(self.known_tops, each) for each in top.inner):
            raise self.unreadable("it has no interface and no QoS setting")
        is_fixed = re.compile(self.always_there).fullmatch
        return {key: each for key, each in _flattened(top, ()) if not is_fixed(each)}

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
        reader.note_switch_wide()
        self._note_doubts(reader)
        return reader.audit

    def _unknown(self, reader: Reader) -> Iterator[tuple[str, str]]:
        """Each line with the top block that it is in, if that decides which ports it bears on."""
        for headers, lines in reader.blocks.items():
            mode, top = self.grammar.mode_of(headers), "".join(headers[:1])
            for line in lines.values():
                if not mode and self.grammar.is_astray(line):
                    yield EVERYWHERE, " / ".join([*headers, line])
                elif mode and not self.grammar.is_understood(mode, line):
                    yield top, " / ".join([*headers, line])
        for top in filter(_A_PORT.match, reader.top):
            if not self.port(top[len(INTERFACE) :].partition(".")[0]):
                yield EVERYWHERE, top

    def _note_doubts(self, reader: Reader) -> None:
        """A line in a port or an object bears on the ports that reach it, and any other on all."""
        audit, unknown = reader.audit, list(self._unknown(reader))
        if not (doubted := dict(unknown).keys() | audit.missing):
            return
        shared = (each for each in reader.top if re.match(self.bears_on_all, each))
        everywhere = reader.reached_from(frozenset([*shared, "system qos"]))
        reached_once = functools.cache(lambda objects: doubted & reader.reached_from(objects))
        places = {}
        for name, port in audit.ports.items():
            own = {INTERFACE + each for each in (name, port.bundle) if each}
            named = frozenset(e for each in own for e in reader.named_in(each))
            places[name] = own | reached_once(named)
        placed = ((EVERYWHERE if top in everywhere else top, line) for top, line in unknown)
        audit.note_unknown(placed, places.__getitem__)
        of_all = audit.missing - (set().union(*places.values()) - everywhere)
        alike: dict[frozenset[str], list[str]] = {}
        for name, own in places.items():
            alike.setdefault(frozenset(own & audit.missing), []).append(name)
        for missing, ports in alike.items():
            audit.note(
                ports, doubts=[undefined(e) for e in sorted(missing | of_all)[:_MISSING_TOLD]]
            )

    def block(self, around: Key, *lines: str) -> Wanted:
        """These lines in this block, which is made if need be."""
        made: Wanted = {
            around[: depth + 1]: header
            for depth, header in enumerate(around)
            if not re.fullmatch(self.always_there, header)
        }
        return {**made, **{(*around, self.name_of(line, not around)): line for line in lines}}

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
