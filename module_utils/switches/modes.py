"""Text into blocks, as a modal command line would take it.

Indentation says where a line belongs, unless the line is one that only another open block takes.
So text reads alike as the switch prints it, as it was typed, and as a web page has flattened it.
"""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, field
from typing import Iterator, Mapping

from . import limits

TOP = "top"
_PROMPT = re.compile(r"^\s*[\w.@:/-]+ ?(?:\([\w:-]+\))*\(conf[^)\n]*\) ?# ?")
_COMMAND = re.compile(r"[a-z\d](?!.*: ).*")  # unlike most lines of a login banner
_TYPED = re.compile(
    r"conf(ig(ure)?)?( t\w*| session.*)?|end|en(able)?|(do )?(sho?w?|copy) .*|wr(ite)?( mem\w*)?|\.\.\."
)
_LONG_WORDS = (
    "priority-flow-control service-policy service-profile flowcontrol policy-map class-map tx-queue"
)
# As someone may type them. The words taken away are commands of their own.
_ABBREVIATED = {word[:end] for word in _LONG_WORDS.split() for end in range(3, len(word))} - {
    "service", "flow", "policy", "class",
}  # fmt: skip


@dataclass(frozen=True)
class Mode:
    """A kind of block. Its patterns are of whole lines, without any `no` or `default`."""

    header: str = ""
    within: tuple[str, ...] = (TOP,)
    understood: str = r"(?!)"  # what the audit follows, or knows to leave RoCE's losses alone
    takes: str = r"(?!)"  # how other lines of its own begin
    is_all_qos: bool = True  # or else only the lines that have QoS words are


@dataclass(frozen=True)
class Line:
    depth: int
    text: str


def lines_of(text: str) -> Iterator[Line]:
    """Without comments, prompts and banners."""
    banner_end = None
    for raw in text.expandtabs(3).split("\n"):
        raw = _PROMPT.sub("", raw) if "(conf" in raw else raw
        line = " ".join(raw.split())
        if banner_end:
            banner_end = None if banner_end in line else banner_end
        elif banner := re.match(r"(?:banner \w+|comment$)(?: (\^C|[^\w\s])(.*))?$", line):
            end = banner[1] or "EOF"
            banner_end = None if end in (banner[2] or "") else end
        elif line and line[0] not in "!#" and not _TYPED.fullmatch(line):
            limits.check_line(line)
            yield Line(len(raw) - len(raw.lstrip()), line)
    if banner_end:
        raise ValueError(f"a banner in it never ends with {banner_end}")


def without_negation(line: str) -> str:
    """OS10's `default mtu 9216` takes nothing back."""
    return line.partition(" ")[2] if re.match(r"no |default (?!mtu \d)", line) else line


class Grammar:
    def __init__(self, modes: Mapping[str, Mode], qos_words: str) -> None:
        self._modes, self._qos_words = modes, re.compile(qos_words)
        self.names = list(modes)
        # Thousands of ports have the same lines.
        self.opens = functools.lru_cache(1 << 14)(self._opens)
        self.takes = functools.lru_cache(1 << 14)(self._takes)
        self.is_understood = functools.lru_cache(1 << 14)(self._is_understood)
        self.is_astray = functools.lru_cache(1 << 14)(self._is_astray)

    def _opens(self, mode: str | None, line: str) -> str | None:
        for name, each in self._modes.items():
            if name != TOP and mode in each.within and re.fullmatch(each.header, line):
                return name
        return None

    def follows(self, mode: str, line: str) -> bool:
        bare = without_negation(line)
        return bool(re.fullmatch(self._modes[mode].understood, bare) or self.opens(mode, bare))

    def _takes(self, mode: str | None, line: str) -> bool:
        if mode is None:
            return False
        starts = re.match(rf"(?:{self._modes[mode].takes})(?![\w-])", without_negation(line))
        return bool(starts) or self.follows(mode, line)

    def _is_understood(self, mode: str, line: str) -> bool:
        if self.follows(mode, line) or line.startswith("description"):
            return True
        if line != without_negation(line) and self.takes(mode, line):  # it takes something away
            return True
        is_short = without_negation(line).partition(" ")[0] in _ABBREVIATED
        return not (self._modes[mode].is_all_qos or is_short or self._qos_words.match(line))

    def _is_astray(self, line: str) -> bool:
        """Whether a line in a block that has no QoS is there only by its indentation."""
        if re.match(r"service-policy|qos dscp", line):  # the switch's own traffic has these too
            return False
        return bool(self._qos_words.match(line)) and any(
            self.follows(each, line) for each in (TOP, "interface")
        )

    def mode_of(self, headers: tuple[str, ...]) -> str | None:
        """None within a block that has nothing to do with QoS."""
        mode: str | None = TOP
        for each in headers:
            mode = self.opens(mode, each)
        return mode


@dataclass
class Block:
    """Each of its settings has a line, and a block within."""

    line: str = ""
    inner: dict[str, Block] = field(default_factory=dict)


@dataclass
class Place:
    """An open block, or one for each port of a range."""

    depth: int
    mode: str | None
    blocks: list[Block]
    is_flat: bool = False  # some of its lines are not indented under it
    is_indented: bool = False  # and some are


class Cursor:
    """Where the next line goes."""

    def __init__(self, grammar: Grammar, top: Block, is_flat: bool) -> None:
        self._grammar, self._is_flat = grammar, is_flat
        self._indented = [Place(-1, TOP, [top])]
        self._modes = list(self._indented)

    def exit(self) -> None:
        del self._modes[max(len(self._modes) - 1, 1) :]

    def place_for(self, line: Line) -> Place:
        while self._indented[-1].depth >= line.depth:
            self._indented.pop()
        limits.check_depth(len(self._indented))
        above, innermost = self._indented[-1], self._modes[-1]
        above.is_indented = True
        is_flat = self._is_flat or any(each.is_flat for each in self._modes)
        if above.mode is None and self._indented[1].mode is None and not is_flat:
            del self._modes[1:]  # within `router bgp`, say
            return above
        takers = [each for each in self._modes if self._grammar.takes(each.mode, line.text)]
        if not takers:
            if above.mode == TOP and innermost.is_indented and not is_flat:
                del self._modes[1:]
            return above
        place = takers[-1]
        if any(each is above for each in takers) and not place.is_flat and not self._is_flat:
            place = above
        if place is not above and line.depth <= place.depth:
            place.is_flat = True
        while self._modes[-1] is not place:
            self._modes.pop()
        return place

    def enter(self, place: Place, line: Line, blocks: list[Block]) -> None:
        inner = Place(line.depth, self._grammar.opens(place.mode, line.text), blocks)
        if inner.mode:
            self._modes.append(inner)
        may_open = not self._grammar.takes(place.mode, line.text) and _COMMAND.fullmatch(line.text)
        if inner.mode or (may_open and blocks):
            self._indented.append(inner)
