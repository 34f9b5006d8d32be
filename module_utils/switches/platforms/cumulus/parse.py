"""Cumulus: from text to settings, and from settings to commands."""

from __future__ import annotations

import itertools
import math
import re
import shlex
import sys
import textwrap
from typing import Any, Iterator

from ....core.refusal import Refusal
from ... import limits, names, paths, systems
from ...model import Key, Settings
from ...paths import PRESENT
from ...platform import OWN, SWITCH_WIDE, Platform

POOLS = ("qos", "traffic-pool")
OURS, GLOBAL = "shorttail", "default-global"
_ONE_VALUE = re.compile(
    r"profile|trust|mode|enable|state|mtu|speed|hostname|access|ecn|red|tx|rx|(min|max)-threshold"
    r"|probability|bw-percent|cable-length|traffic-class|switch-priority|port-default-sp"
    r"|memory-percent|port-buffer|xo(n|ff)-threshold|action|rewrite"
    r"|dcbx-(pfc|ets-config|ets-recomm)-tlv|fec|auto-negotiate"
)
_LISTS = ("dscp", "pcp", "traffic-class", "switch-priority")
_COMMAND = re.compile(
    r"(?m)^(?:[^'\"#\n]{0,200}(?:[$>|]|(?<=\S)#))?[ \t]*(?:(?:sudo|do|then) +)*(?:/usr/bin/)?nv +(set|unset) +(\S.*)"
)
_DOCUMENT = re.compile(
    r"(?m)^[ \t]*(?:- (?:header|set|unset):|(?:set|interface|qos|system):[ \t]*$|[\[{]\s*[{\"])"
)
_AFTER_IT = re.compile(r"(?m)^(?:\S+@\S+[$#]|logout$|Connection to |(?:sudo )?nv )")
TLVS = ("dcbx-pfc-tlv", "dcbx-ets-config-tlv", "dcbx-ets-recomm-tlv")


def _flattened(node: object, path: list[str]) -> Iterator[list[str]]:
    limits.check_depth(len(path))  # an alias nests without any brackets
    if isinstance(node, dict) and node:
        for name, inner in node.items():
            yield from _flattened(inner, [*path, name])
    else:
        yield [*path, node] if node and isinstance(node, str) else path


def _yaml() -> Any:
    """Ansible's own Python has it, but an inventory may name another for the controller."""
    try:
        import yaml
    except ImportError:
        raise Refusal(
            f"{sys.executable} lacks PyYAML, which Cumulus needs",
            f"Run `{sys.executable} -m pip install PyYAML`",
        ) from None
    return yaml


def _settings_in(command: str) -> list[list[str]]:
    """One command may end in several attributes of an object, each with its value."""
    if not re.match(r"qos|interface \S+ (qos|link|lldp|bond)", command):
        return [command.split(None, limits.DEPTH - 1)]  # the rest is free text, such as a banner
    limits.check_line(command)
    if re.match(r"[^#']*\$", command):
        raise systems.Unreadable(Syntax.title, f"'{names.printable(command)}' has a variable")
    is_plain = not re.search(r"['\"#\\]", command)
    words = command.split() if is_plain else shlex.split(command, comments=True)
    limits.check_depth(len(words))
    at = len(words)
    while at > 3 and words[at - 2] not in _LISTS and _ONE_VALUE.fullmatch(words[at - 2]):
        at -= 2
    return [words[:at] + words[each : each + 2] for each in range(at, len(words), 2)] or [words]


def _check_yaml(yaml: Any, text: str, loader: Any) -> None:
    """Before it is loaded: deep nesting crashes the loader."""
    depth = 0
    for count, event in enumerate(yaml.parse(text, loader)):
        limits.Tally().add(count // 4)  # a setting takes at most about four events
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        limits.check_depth(depth)


def _commands(text: str) -> list[tuple[str, str]]:
    """Each verb and its line, after any prompt, or within a loop or a chain."""
    chained = r"(?m)^[^#'\"\n]*(?:&&|;).*"
    text = re.sub(chained, lambda line: re.sub(r"&&|;", "\n", line[0]), text.replace("\\\n", " "))
    commands = _COMMAND.findall(text)
    limits.Tally().add(len(commands))
    return [(verb, re.sub(r"^int\w* ", "interface ", line)) for verb, line in commands]


def _in_yaml(text: str) -> Iterator[tuple[str, list[str]]]:
    # As strings throughout: YAML 1.1 would make `on` a boolean.
    yaml, text = _yaml(), textwrap.dedent(text.expandtabs(2))
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    _check_yaml(yaml, text, loader)
    for document in yaml.load_all(text, loader):
        is_revision = isinstance(document, dict) and {"set", "unset"} & set(document)
        items = (
            document
            if isinstance(document, list)
            else [document if is_revision else {"set": document}]
        )
        for verb, tree in (e for item in items if isinstance(item, dict) for e in item.items()):
            if verb in ("set", "unset"):
                yield from ((verb, words) for words in _flattened(tree, []) if words)


def _statements(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each with its verb. NVUE's YAML or JSON may have a banner or commands before it, and commands after it."""
    start = _DOCUMENT.search(text)
    if start and _commands(text[: start.start()]) and not start[0].lstrip().startswith("- "):
        start = None  # it is within a command's quotes, as a snippet is
    first = start.start() if start else len(text)
    end = _AFTER_IT.search(text, first)
    last = end.start() if end else len(text)
    before, after = _commands(text[:first]), _commands(text[last:])
    yield from ((verb, words) for verb, line in before for words in _settings_in(line))
    if start:
        yield from _in_yaml(text[first:last])
    elif before:
        return
    elif re.search(r"(?m)^(?:pfc|traffic|ecn_red|default_ecn_red_conf)\.\S+ *=", text):
        raise systems.Unreadable(
            Syntax.title,
            "it is a qos_features.conf, and not NVUE's",
            "Give the output of `nv config show`",
        )
    elif mode := re.search(r"(?m)^mode +(loss[\w-]+)", text):  # the table of `nv show qos roce`
        yield "set", ["qos", "roce", "mode", mode[1]]
    else:
        yield from _in_yaml(text)
    yield from ((verb, words) for verb, line in after for words in _settings_in(line))


def expanded(words: list[str], tally: limits.Tally) -> Iterator[tuple[Key, str]]:
    limits.check_depth(len(words))
    choices = [[word] for word in words]
    if words[0] == "interface" and words[1:]:
        choices[1] = names.ports(words[1])
    for at in range(1, len(words)):
        if words[0] == "qos" and words[at - 1] in _LISTS:
            choices[at] = [str(each) for each in names.numbers(words[at], 63)]
        elif words[at - 2 : at] == ["bond", "member"]:
            choices[at] = names.ports(words[at])
    # A PFC profile has a set of priorities, where a map's entry has one.
    is_set = words[:2] in (["qos", "pfc"], ["qos", "traffic-pool"]) and words[-2:-1] == [
        "switch-priority"
    ]
    has_value = len(words) > 2 and _ONE_VALUE.fullmatch(words[-2]) and not is_set
    tally.add(math.prod(map(len, choices)) or 1)
    for each in itertools.product(*choices):
        yield (each[:-1], each[-1]) if has_value else (each, PRESENT)


class Syntax(Platform):
    name, title = "cumulus", "Cumulus Linux"
    suffix, comment = "sh", "#"
    port_form, port_example = r"swp\d+(s\d+)?", "swp1"
    reverts = True

    def parse(self, text: str) -> Settings:
        settings: Settings = {}
        tally = limits.Tally()
        try:
            for verb, words in _statements(text):
                if verb == "set":
                    settings.update(expanded(words, tally))
                    continue
                for key, value in expanded(words[: -1 if words[-1] == "null" else None], tally):
                    paths.remove_under(settings, tuple(paths.words_of(key, value)), tally)
                    if key[2:] and (key[0] == "interface" or key[:2] == ("qos", "roce")):
                        settings[key[:2]] = PRESENT  # what it was in stays
        except _yaml().YAMLError as error:
            # Its own text would quote the line, which may be a secret.
            line = getattr(error, "problem_mark", None)
            raise self.unreadable(
                f"it is neither `nv set` commands nor YAML (line {line.line + 1 if line else 1})"
            ) from None
        except ValueError as error:
            raise self.unreadable(f"a list in it is wrong ({error})") from None
        if not any(key[0] in ("interface", "qos", "system") for key in settings):
            raise self.unreadable("it has no interface and no qos")
        return settings

    def _words(self, found: Settings, target: Settings) -> list[list[str]]:
        """Each call takes a second, so those that differ only in a port or a number are one."""
        steps = [["unset", *path] for path in paths.deletions(found, target, 4)]
        pools = {tuple(key[:3]) for key in target if key[:2] == POOLS}
        # An emptied pool would stay behind.
        steps = [
            e[:4] if tuple(e[1:3]) == POOLS and tuple(e[1:4]) not in pools else e for e in steps
        ]
        steps.sort(key=lambda words: words[1] != "interface")  # bindings go before their profiles
        steps += [["set", *words] for words in paths.additions(found, target)]
        merged: dict[tuple[Key, Key], list[str]] = {}
        for words in steps:
            has_number = words[5:] and words[4] in _LISTS
            at = 2 if words[1] == "interface" else 5 if has_number else len(words)
            around = tuple(words[:at]), tuple(words[at + 1 :])
            merged.setdefault(around, []).extend(words[at : at + 1])
        return [
            ["nv", *start, *[",".join(values)] * bool(values), *end]
            for (start, end), values in merged.items()
        ]

    def commands(self, found: Settings, target: Settings) -> list[str]:
        return [shlex.join(words) for words in self._words(found, target)]

    def reach(self, key: Key) -> str:
        if key[0] == "interface" and key[1:]:
            return key[1]
        return OWN if key[0] == "qos" and paths.own_depth(key) else SWITCH_WIDE

    def flaps(self, key: Key) -> bool:
        return key[-1] == "mtu" or "pfc" in key or key[:2] in (POOLS, ("qos", "roce"))
