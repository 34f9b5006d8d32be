"""Junos: from text to settings, and from settings to commands."""

from __future__ import annotations

import re
from typing import Iterator

from ... import limits, names, paths
from ...model import Key, Settings
from ...paths import PRESENT
from ...platform import OWN, SWITCH_WIDE, Platform
from .understood import STANZAS

OURS, COS, PFC = "shorttail", "class-of-service", "congestion-notification-profile"
INACTIVE, NOT_FOLLOWED = "inactive:", "(not followed)"
HEADER = 18  # Junos counts the Ethernet header and a tag in its MTU
_ONE_VALUE = re.compile(
    r"mtu|speed|host-name|802\.3ad|queue-num|pfc-priority|scheduler|scheduler-map|percent|priority"
    r"|drop-profile|cable-length|import|output-traffic-control-profile"
)
_WORD = re.compile(
    r'"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?\Z)|/\*.*?(?:\*/|\Z)|#[^\n]*|<[^\s<>]+>|[{};\[\]]|[^\s{};\[\]"]+',
    re.DOTALL,
)
_COMMAND = re.compile(
    r"(?m)^[ \t]*(?:[\w.@-]+# *)?(?:(set|del|delete|deactivate|activate|edit|top|up|exit|quit"
    r"|wildcard|rollback(?= *\d* *$)|replace(?= pattern )|(?:rename|copy)(?= .* to ))(?![\w:-]) *(.*)"
    r"|\[edit ?(.*)\][ \t]*$)"
)
_FIRST_BLOCK = re.compile(r"(?m)^[ \t]*(?:\w+: )?[a-z][\w-]*(?: [^\s{]+)* *\{|^version \S+;")
# Each takes the other's place.
_OPPOSITES = {
    "flow-control": "no-flow-control",
    "no-flow-control": "flow-control",
    "on": "off",
    "off": "on",
}
# What may follow another setting of the same object on one line.
_SIBLINGS = {
    r"forwarding-classes class \S+": "queue-num no-loss pfc-priority priority policing-priority",
    r"schedulers \S+": "transmit-rate excess-rate shaping-rate buffer-size priority drop-profile-map"
    " explicit-congestion-notification buffer-dynamic-threshold",
    r"drop-profiles \S+ interpolate": "fill-level drop-probability",
    r"traffic-control-profiles \S+": "scheduler-map guaranteed-rate shaping-rate excess-rate",
    r"shared-buffer \w+ buffer-partition \S+": "percent dynamic-threshold",
    r"interfaces \S+(?!.* unit \S+ scheduler)": f"{PFC} scheduler-map forwarding-class-set unit",
}
_OBJECT = re.compile(rf"(?:groups \S+ )?{COS} (?:({')|('.join(_SIBLINGS)})) ")
_SIBLING_WORDS = [set(each.split()) for each in _SIBLINGS.values()]


def each_listed(words: list[str]) -> Iterator[list[str]]:
    """`a [ 1 2 ] b [ 3 ]` is `a 1`, `a 2` and `b 3`, after the words before `a`."""
    before: list[str] = []
    is_given, rest = False, iter(words)
    for word in rest:
        if word != "[":
            before.append(word)
            limits.check_depth(len(before))
            is_given = False
            continue
        for each in rest:
            if each == "]":
                break
            yield [*before, each]
        else:
            raise ValueError("a list has no end")
        before.pop()
        is_given = True
    if not is_given:
        yield before


def _braced(text: str) -> Iterator[list[str]]:
    around: list[list[str]] = []
    words: list[str] = []
    for word in (found[0] for found in _WORD.finditer(text)):
        if word == "{":
            around.append(words)
            limits.check_depth(len(around))
            limits.check_depth(len(words))
        elif word == ";":
            path = (each for part in (*around, words) for each in part)
            yield [each for each in path if each not in ("protect:", "replace:")]
        elif word == "}":
            around.pop()
        elif not word.startswith(("/*", "#")):
            words.append(word)
        words = [] if word in ("{", ";", "}") else words
    if around:
        raise ValueError("it ends inside a block")


def _in_range(line: str) -> list[str]:
    """The commands that a `wildcard range` stands for, if it has one list of numbers."""
    found = re.fullmatch(r"range ((?:set|delete) [^\[]*)\[([\d,-]+)\]([^\[]*)", line)
    if not found:
        return []
    return [f"{found[1]}{each}{found[3]}" for each in names.numbers(found[2], limits.PORTS)]


def _commands(listed: list[tuple[str, str, str]]) -> Iterator[tuple[str, list[str]]]:
    """Each is relative to the level that is being edited."""
    levels: list[list[str]] = [[]]  # `exit` returns to the one before
    tally = limits.Tally()
    for verb, line, shown in listed:
        level = levels[-1]
        if verb == "top" and line:  # one command, from there
            level, (verb, _, line) = [], line.partition(" ")
        words = [each for each in _WORD.findall(line or shown) if each[0] != "#"]
        if words and not level and len(words[0]) > 2:
            words[0] = next((e for e in (COS, "interfaces") if e.startswith(words[0])), words[0])
        if verb == "":
            levels = levels if words == level else [[], words]
        elif verb in ("top", "exit", "quit"):
            levels = (levels[:-1] if verb != "top" else []) or [[]]
        elif verb in ("edit", "up"):
            levels.append([*level, *words] if verb == "edit" else level[:-1])
            limits.check_depth(len(levels[-1]))
        elif verb == "wildcard" and (ranged := _in_range(line)):
            tally.add(len(ranged))
            for first, *rest in map(_WORD.findall, ranged):
                yield first, [*level, *rest]
        elif verb in ("wildcard", "rollback", "replace", "rename", "copy"):
            if verb in ("rollback", "replace") or [*level, *words][:1] != ["system"]:
                yield "set", [NOT_FOLLOWED, f"{verb} {line}".strip()]
        elif verb in ("set", "del", "delete", "deactivate", "activate") and (words or level):
            yield "delete" if verb == "del" else verb, [*level, *words]


def _statements(text: str) -> list[tuple[str, list[str]]]:
    """Each with its verb. Text may have both forms, with a banner or a prompt before them."""
    listed = _COMMAND.findall(text)
    limits.Tally().add(len(listed))
    has_commands = any(verb == "set" for verb, _, _ in listed)
    rest = re.sub(r"(?m)^[ \t]*\{(master|primary)[^}\n]*\}.*$", "", text)
    rest = _COMMAND.sub("", rest) if has_commands else re.sub(r"(?m)^[ \t]*\[edit.*", "", rest)
    found = []
    if start := _FIRST_BLOCK.search(rest):
        shown = re.findall(r"\[edit ?(.*)\]", text[: text.find(start[0])])
        level = "".join(shown[-1:]).split()
        found = [
            (
                "delete" if "delete:" in each else "set",
                [*level, *(e for e in each if e != "delete:")],
            )
            for each in _braced(rest[start.start() :])
        ]
    found += _commands(listed) if has_commands else []
    firsts = {each for _, words in found for each in [w for w in words if w != INACTIVE][:1]}
    is_one_stanza = firsts & STANZAS or any(
        words[:1] == ["interfaces"] and {PFC, "classifiers"} & set(words[2:5]) for _, words in found
    )
    return [(verb, _in_cos(words) if is_one_stanza else words) for verb, words in found]


def _in_cos(words: list[str]) -> list[str]:
    """`show configuration class-of-service` leaves that word out."""
    bare = [each for each in words if each != INACTIVE] or [""]
    is_of_cos = bare[0] in STANZAS or (
        bare[0] == "interfaces"
        and re.search(
            r"scheduler|classifiers|congestion|rewrite|-class|-profile", " ".join(bare[2:5])
        )
    )
    return [COS, *words] if is_of_cos else words


def _split(words: list[str]) -> list[list[str]]:
    """An object may have several settings on one line."""
    found = _OBJECT.match(" ".join(words)) if COS in words[:3] else None
    if not found or not found.lastindex:
        return [words]
    at, siblings = found[0].count(" "), _SIBLING_WORDS[found.lastindex - 1]
    starts = [place for place in range(at + 1, len(words)) if words[place] in siblings]
    return [[*words[:at], *words[a:b]] for a, b in zip([at, *starts], [*starts, len(words)])]


def setting_of(words: list[str]) -> tuple[Key, str]:
    on_a_port = words[:2] == [COS, "interfaces"] and words[-2] in (PFC, "dscp", "ieee-802.1")
    has_value = len(words) > 1 and (on_a_port or _ONE_VALUE.fullmatch(words[-2]))
    return (tuple(words[:-1]), words[-1]) if has_value else (tuple(words), PRESENT)


def _carry_out(verb: str, words: list[str], settings: Settings, tally: limits.Tally) -> None:
    """A deactivated block stays apart, with its mark at the front, as `display set` has it."""
    if verb in ("delete", "activate"):
        paths.remove_under(settings, (*[INACTIVE] * (verb == "activate"), *words), tally)
    elif verb == "deactivate" or INACTIVE in words:
        settings[(*[INACTIVE] * (verb == "deactivate"), *words)] = PRESENT
    elif words:
        settings.update(map(setting_of, _split(words)))
        if other := _OPPOSITES.get(words[-1]):
            settings.pop((*words[:-1], other), None)


class Syntax(Platform):
    name, title = "junos", "Juniper Junos"
    suffix, comment = "set", "#"
    port_form, port_example = r"(et|xe|ge)-\d+/\d+/\d+(:\d+)?", "et-0/0/0"
    reverts, largest_mtu = True, 9216 - HEADER

    def parse(self, text: str) -> Settings:
        settings: Settings = {}
        tally = limits.Tally()
        try:
            for verb, words in _statements(text):
                for listed in each_listed(words):
                    tally.add(1)
                    _carry_out(verb, listed, settings, tally)
        except (ValueError, IndexError) as error:
            raise self.unreadable(f"its braces or brackets do not match ({error})") from None
        if not any({COS, "interfaces", "system"} & set(key[:3]) for key in settings):
            raise self.unreadable("it has no interfaces and no class-of-service")
        return settings

    def commands(self, found: Settings, target: Settings) -> list[str]:
        gone = [f"delete {' '.join(path)}" for path in paths.deletions(found, target, 3)]
        return gone + [f"set {' '.join(words)}" for words in paths.additions(found, target)]

    def reach(self, key: Key) -> str:
        protocols = (("protocols", each, "interface") for each in ("lldp", "dcbx"))
        for start in ((COS, "interfaces"), ("interfaces",), *protocols):
            if key[: len(start)] == start and key[len(start) :]:
                return key[len(start)]
        return OWN if paths.own_depth(key) and "forwarding-classes" not in key else SWITCH_WIDE

    def is_ours(self, key: Key, value: str) -> bool:
        return super().is_ours(key, value) or (key[0] == COS and bool(paths.own_depth(key)))

    def flaps(self, key: Key) -> bool:
        return (
            key[-1] == "mtu"
            or PFC in key
            or bool({"forwarding-classes", "shared-buffer"} & set(key))
        )
