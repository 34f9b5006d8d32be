"""NVIDIA Cumulus Linux 5: profiles of our own in NVUE, applied with `nv config apply --confirm`."""

from __future__ import annotations

import itertools
import json
import math
import re
import shlex
import sys
from typing import Any, Iterable, Iterator

from ...core.refusal import Refusal
from ...model.intent import Marking
from .. import limits, listings, model, names, paths
from ..connection import Rejected, Shell
from ..model import DSCPS, PRIORITIES, Audit, Design, Key, Lane, Neighbour, Settings, Wanted
from ..paths import PRESENT, number_at, under, value_at
from ..platform import OWN, SWITCH_WIDE, Platform

_OURS, _GLOBAL = "shorttail", "default-global"
_PROFILES = ("mapping", "pfc", "congestion-control", "egress-scheduler")
_ONE_VALUE = re.compile(
    r"profile|trust|mode|enable|state|mtu|speed|hostname|access|ecn|red|tx|rx|(min|max)-threshold"
    r"|probability|bw-percent|cable-length|traffic-class|switch-priority|port-default-sp"
    r"|dcbx-(pfc|ets-config|ets-recomm)-tlv"
)
_LISTS = ("dscp", "pcp", "traffic-class", "switch-priority")
_ON = ("on", "enable", "enabled")
_TLVS = ("dcbx-pfc-tlv", "dcbx-ets-config-tlv", "dcbx-ets-recomm-tlv")
_USUAL_MARKING = Marking(150_000, 1_500_000)
_RENAMED_IN = (5, 15)  # from here on, switches are `enabled` and `disabled`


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


def _words_in(command: str) -> list[str]:
    if not re.match(r"qos|interface \S+ (qos|link|lldp|bond)", command):
        return command.split(None, limits.DEPTH - 1)  # the rest is free text, such as a banner
    limits.check_line(command)
    return (
        shlex.split(command, comments=True) if re.search(r"['\"#\\]", command) else command.split()
    )


def _check_yaml(yaml: Any, text: str, loader: Any) -> None:
    """Before it is loaded: deep nesting crashes the loader."""
    depth = 0
    for count, event in enumerate(yaml.parse(text, loader)):
        limits.Tally().add(count // 4)  # a setting takes at most about four events
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        limits.check_depth(depth)


def _statements(text: str) -> Iterable[list[str]]:
    commands = re.findall(r"(?m)^(?:\S+\$)?[ \t]*nv set (.*)", text)
    if commands:
        limits.Tally().add(len(commands))
        return filter(None, map(_words_in, commands))
    if mode := re.search(r"(?m)^mode +(lossless|lossy)\b", text):  # the table of `nv show qos roce`
        return [["qos", "roce", "mode", mode[1]]]
    # As strings throughout: YAML 1.1 would make `on` a boolean.
    yaml = _yaml()
    text, loader = text.expandtabs(2), getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    _check_yaml(yaml, text, loader)
    document = yaml.load(text, loader)
    items = document if isinstance(document, list) else [{"set": document}]
    trees = (item.get("set") for item in items if isinstance(item, dict))
    return (words for tree in trees for words in _flattened(tree, []) if words)


def _expanded(words: list[str], tally: limits.Tally) -> Iterator[tuple[Key, str]]:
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
    is_set = (
        words[:2] in (["qos", "pfc"], ["qos", "traffic-pool"]) and words[-2] == "switch-priority"
    )
    has_value = len(words) > 2 and _ONE_VALUE.fullmatch(words[-2]) and not is_set
    tally.add(math.prod(map(len, choices)) or 1)
    for each in itertools.product(*choices):
        yield (each[:-1], each[-1]) if has_value else (each, PRESENT)


class _Reader:
    def __init__(self, settings: Settings) -> None:
        self.tree = paths.tree_of(settings)
        self.qos = under(self.tree, "qos")
        self.audit = Audit({}, value_at(self.tree, "system", "hostname"))
        self.audit.unused = {
            f"qos {kind} {name}"
            for kind in _PROFILES
            for name in under(self.qos, kind)
            if name != _GLOBAL
        }
        roce = under(self.qos, "roce")
        is_off = {value_at(roce, "enable"), value_at(roce, "state")} & {"off", "disabled"}
        self.mode = "" if "roce" not in self.qos or is_off else value_at(roce, "mode") or "lossless"
        queues = under(self.qos, "egress-queue-mapping", _GLOBAL, "switch-priority")
        given = [number_at(queues, each, "traffic-class") for each in PRIORITIES]
        usual = [each if each in (3, 6) or not self.mode else 0 for each in PRIORITIES]
        self.queue_of = model.with_defaults(given, usual)
        interfaces = under(self.tree, "interface")
        self.bonds = {
            member: name
            for name, each in interfaces.items()
            for member in under(each, "bond", "member")
        }
        self._policies: dict[tuple[object, ...], model.Policy] = {}

    def _profile(self, kind: str, name: str) -> paths.Tree:
        is_missing = name not in ("", _GLOBAL) and name not in under(self.qos, kind)
        self.audit.refer(f"qos {kind} {name}", is_missing)
        return under(self.qos, kind, name or _GLOBAL)

    def _policy(
        self, bound: dict[str, str], watchdog: bool, advertises: bool, paused: bool
    ) -> model.Policy:
        mapping, pfc, congestion, scheduler = (
            self._profile(kind, bound[kind]) for kind in _PROFILES
        )
        # The RoCE mode is the default-global profiles with other values, which are not listed.
        implied = {kind: bool(self.mode) and bound[kind] in ("", _GLOBAL) for kind in _PROFILES}
        trust = {"l2": "pcp", "l3": "dscp", "both": "both", "port": "none"}.get(
            value_at(mapping, "trust"), "both" if implied["mapping"] else "pcp"
        )

        def table(kind: str, usual: list[int]) -> list[int]:
            given = (number_at(mapping, kind, at, "switch-priority") for at in range(len(usual)))
            return model.with_defaults(given, usual)

        usual = [3] * (implied["pfc"] and self.mode.startswith("lossless"))
        is_off, is_deaf = ("disable" in value_at(pfc, way) for way in ("tx", "rx"))
        priorities = (
            [] if is_off else [int(each) for each in under(pfc, "switch-priority")] or usual
        )

        def marking(queue: int) -> Marking | None:
            own = under(congestion, "traffic-class", queue)
            usual_queues = (0, 3) if self.mode else (0,)
            by_default = bound["congestion-control"] in ("", _GLOBAL) and queue in usual_queues
            if not (value_at(own, "ecn") in _ON if "ecn" in own else by_default):
                return None
            return Marking(
                number_at(own, "min-threshold") or _USUAL_MARKING.minimum,
                number_at(own, "max-threshold") or _USUAL_MARKING.maximum,
                number_at(own, "probability") or 100,
            )

        def lane(priority: int) -> Lane:
            queue = self.queue_of[priority]
            own = under(scheduler, "traffic-class", queue)
            is_implied = implied["egress-scheduler"]
            strict = (
                value_at(own, "mode") == "strict" if "mode" in own else is_implied and queue == 6
            )
            share = number_at(own, "bw-percent") or (50 if is_implied and queue in (0, 3) else None)
            pause = priority if priority in priorities else None
            return Lane(queue, pause, marking(queue), "bytes", strict, None if strict else share)

        return model.policy(
            trust,
            table("dscp", [each // 8 for each in DSCPS]),
            table("pcp", list(PRIORITIES)),
            lane,
            priorities,
            watchdog=watchdog,
            advertises=advertises,
            link_pause=paused,
            flaws=["it ignores the pauses that it receives"] * (is_deaf and bool(priorities)),
        )

    def port(self, name: str) -> model.Port:
        own = under(self.tree, "interface", name)
        bond = under(self.tree, "interface", self.bonds.get(name, name))
        bound = {
            kind: value_at(bond, "qos", kind, "profile") or value_at(own, "qos", kind, "profile")
            for kind in _PROFILES
        }
        flags = (
            value_at(own, "qos", "pfc-watchdog", "state") in _ON,
            value_at(own, "lldp", _TLVS[0]) in _ON,
            bool(under(own, "qos", "link-pause")),
        )
        identity = (*bound.values(), *flags)
        if identity not in self._policies:
            self._policies[identity] = self._policy(bound, *flags)
        vlan = [value_at(each, "access") for each in under(bond, "bridge", "domain").values()]
        mtu, speed = number_at(bond, "link", "mtu") or 9216, value_at(own, "link", "speed")
        policy, bundle = self._policies[identity], self.bonds.get(name)
        return model.Port(policy, mtu, listings.megabits(speed), bundle, "".join(vlan))


class Cumulus(Platform):
    name, title = "cumulus", "Cumulus Linux"
    network_os = ("cumulus", "nvue", "nvidia.nvue.httpapi")
    suffix, comment = "sh", "#"
    port_form, port_example = r"swp\d+(s\d+)?", "swp1"
    reverts = True

    def parse(self, text: str) -> Settings:
        tally = limits.Tally()
        try:
            settings = dict(each for words in _statements(text) for each in _expanded(words, tally))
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

    def audit(self, settings: Settings) -> Audit:
        reader = _Reader(settings)
        listed = limits.ports(filter(self.port, (*under(reader.tree, "interface"), *reader.bonds)))
        # NVUE lists only the ports that have a setting; default-global holds on the others too.
        reader.audit.ports = {name: reader.port(name) for name in listed or ["swp*"]}
        return reader.audit

    def unlisted(self, settings: Settings, ports: list[str]) -> dict[str, model.Port]:
        reader = _Reader(settings)
        return {name: reader.port(name) for name in ports}

    def _profiles(self, design: Design, theirs: Settings) -> Iterator[str]:
        intent, queue_of = design.intent, _Reader(theirs).queue_of
        for each in intent.classes:
            if queue_of[each.priority] != each.priority:
                yield f"egress-queue-mapping {_GLOBAL} switch-priority {each.priority} traffic-class {each.priority}"
        yield f"mapping {_OURS} trust {'l3' if intent.trust == 'dscp' else 'l2'}"
        for value, priority in enumerate(intent.priority_by_trust()):
            yield f"mapping {_OURS} {intent.trust} {value} switch-priority {priority}"
        if intent.lossless_priorities:
            for priority in intent.lossless_priorities:
                yield f"pfc {_OURS} switch-priority {priority}"
            yield f"pfc {_OURS} cable-length {math.ceil(intent.cable_metres)}"
        shares = {each.priority: each.share for each in intent.classes}
        strict = [each.priority for each in intent.classes if each.strict]
        # Every queue has a share by default, and together they may not exceed 100.
        for queue in PRIORITIES:
            start = f"egress-scheduler {_OURS} traffic-class {queue}"
            yield f"{start} mode {'strict' if queue in strict else 'dwrr'}"
            yield from [f"{start} bw-percent {shares.get(queue, 0)}"] * (queue not in strict)
        for megabits, each in itertools.product(design.ports_by_speed(), design.marked):
            marking = intent.marking(megabits)
            start = f"congestion-control {_OURS}-{model.speed_name(megabits)} traffic-class {each.priority}"
            yield f"{start} min-threshold {marking.minimum}"
            yield f"{start} max-threshold {marking.maximum}"
            yield from (f"{start} probability {marking.probability}", f"{start} ecn enable")

    def wanted(self, design: Design, theirs: Settings, audit: Audit) -> Wanted:
        intent, lines = design.intent, [f"qos {each}" for each in self._profiles(design, theirs)]
        on, sent = ("enabled", "enabled") if design.says_enabled else ("enable", "on")
        removed: list[Key] = []
        for port, megabits in design.ports.items():
            carrier = self.carrier(port, design, audit)
            profiles = {"mapping": _OURS, "egress-scheduler": _OURS}
            if intent.lossless_priorities:
                profiles["pfc"] = _OURS
            if design.marked:
                profiles["congestion-control"] = f"{_OURS}-{model.speed_name(megabits)}"
            for kind, name in profiles.items():
                lines.append(f"interface {carrier} qos {kind} profile {name}")
            lines += [f"interface {port} qos pfc-watchdog state {on}"] * design.watches
            if design.advertises:
                lines += [f"interface {port} lldp {each} {sent}" for each in _TLVS]
            if port in audit.ports and self.is_too_small(port, design, audit):
                lines.append(f"interface {carrier} link mtu {self.largest_mtu}")
            for kind in ("link-pause", "pfc"):
                removed.append(("interface", carrier, "qos", kind, "profile"))
        ours = dict(each for line in lines for each in _expanded(line.split(), limits.Tally()))
        return {**ours, **{key: None for key in removed if key not in ours}}

    def _words(self, found: Settings, target: Settings) -> list[list[str]]:
        """Each call takes a second, so those that differ only in a port or a number are one."""
        steps = [["unset", *path] for path in paths.deletions(found, target, 4)]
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
        return key[-1] == "mtu" or "pfc" in key

    def traits(self, link: Shell, ports: list[str]) -> model.Traits:
        release = re.search(r"(?m)^VERSION_ID=\W?(\d+)\.(\d+)", link.run("cat", "/etc/os-release"))
        return {"says_enabled": bool(release and (int(release[1]), int(release[2])) >= _RENAMED_IN)}

    def running(self, link: Shell) -> str:
        return link.run("nv", "config", "show", "-r", "applied", "-o", "commands")

    def saved(self, link: Shell) -> str:
        return link.run("nv", "config", "show", "-r", "startup", "-o", "commands")

    def speeds(self, link: Shell) -> dict[str, int | None]:
        try:
            listed = json.loads(link.run("nv", "show", "interface", "-o", "json"))
            return {
                name: listings.megabits(str(each.get("link", {}).get("speed")))
                for name, each in listed.items()
                if self.port(name)
            }
        except (ValueError, AttributeError) as error:
            raise Refusal(
                f"`nv show interface -o json` cannot be read ({error})", "Send us its output"
            ) from None

    def neighbours(self, link: Shell) -> list[Neighbour]:
        return listings.lldpd_neighbours(link.run("lldpctl", "-f", "json0", root=True))

    def _is_waiting(self, link: Shell) -> bool:
        try:
            status = link.run("nv", "config", "apply", "--confirm-status")
            return bool(re.search(r"\d+ ?(s|m|h|sec|min)|\d:\d\d", status))
        except Rejected as error:  # how it says that nothing is waiting is not documented
            if re.search(r"(?i)permission|authoriz|not running|connect|timed? ?out", error.cause):
                raise
            return False

    def settle(self, link: Shell, ours_may_be_pending: bool) -> None:
        if self._is_waiting(link):
            if not ours_may_be_pending:
                raise Refusal(
                    "someone's apply is waiting to be confirmed", "Wait until that is over"
                )
            link.run("nv", "config", "apply", "--confirm-no", seconds=300)
        diff = link.run("nv", "config", "diff", "-o", "commands")
        pending = re.findall(r"(?m)^nv (?:un)?set (.*)", diff)
        is_like_ours = re.compile(
            rf"qos \S+ ({_OURS}|{_GLOBAL} switch-priority)|interface \S+ (qos|lldp|link)\b"
        )
        if pending and not (ours_may_be_pending and all(map(is_like_ours.match, pending))):
            raise Refusal(
                "this account has changes that are not applied, which ours would apply too",
                "Apply them, or run `nv config detach`",
            )
        if pending:
            link.run("nv", "config", "detach")

    def stage(
        self, link: Shell, found: Settings, target: Settings, label: str, seconds: int
    ) -> None:
        for words in self._words(found, target):
            link.run(*words)
        timer = ["--confirm", f"{seconds}s"] if seconds else []
        link.run("nv", "config", "apply", "--assume-yes", *timer, seconds=300)

    def confirm(self, link: Shell, label: str) -> None:
        link.run("nv", "config", "apply", "--confirm-yes", seconds=300)

    def save(self, link: Shell, settings: Settings) -> None:
        link.run("nv", "config", "save")
