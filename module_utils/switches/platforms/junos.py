"""Juniper Junos on a QFX, applied with `commit confirmed`."""

from __future__ import annotations

import fnmatch
import re
from typing import Iterator

from ...core.refusal import Refusal
from ...model import quantities
from ...model.intent import Intent, Marking
from .. import limits, listings, model, paths
from ..connection import Dialect, Rejected, Terminal
from ..model import DSCPS, Audit, Design, Key, Lane, Neighbour, Settings, Wanted
from ..paths import PRESENT, Tree, number_at, under, value_at
from ..platform import OWN, SWITCH_WIDE, Platform

_OURS, _COS, _PFC = "shorttail", "class-of-service", "congestion-notification-profile"
_HEADER = 18  # Junos counts the Ethernet header and a tag in its MTU
_USUAL_FILL = Marking(55, 90)  # Juniper's own for AI fabrics
_STOCK_CLASSES = {
    "best-effort": (0, False),
    "fcoe": (3, True),
    "no-loss": (4, True),
    "network-control": (7, False),
}
_STOCK_BY_PCP = ["best-effort"] * 3 + ["fcoe", "no-loss", "best-effort"] + ["network-control"] * 2
_ONE_VALUE = re.compile(
    r"mtu|speed|host-name|802\.3ad|queue-num|pfc-priority|scheduler|scheduler-map|percent|priority"
    r"|drop-profile|cable-length|import|output-traffic-control-profile"
)
_ALIASES = {"nc1": 48, "nc2": 56}
_WORD = re.compile(
    r'"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?\Z)|/\*.*?(?:\*/|\Z)|#[^\n]*|[{};\[\]]|[^\s{};\[\]"]+',
    re.DOTALL,
)


def _listed(words: list[str]) -> Iterator[list[str]]:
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


def _statements(text: str) -> Iterator[list[str]]:
    lines = re.findall(r"(?m)^[ \t]*(set|deactivate) (.*)", text)
    limits.Tally().add(len(lines))
    for verb, line in lines:
        words = [each for each in _WORD.findall(line) if each[0] != "#"]
        yield ["inactive:"] * (verb == "deactivate") + words
    if not lines:
        yield from _braced(
            re.sub(r"(?m)^[ \t]*(\{(master|primary)[^}\n]*\}|\[edit.*\])[ \t]*$", "", text)
        )


def _split(words: list[str]) -> list[list[str]]:
    """A forwarding class, or a scheduler, may have several settings on one line."""
    if "forwarding-classes" not in words or "class" not in words:
        return [words]
    at = words.index("class") + 2
    settings = re.findall(r"no-loss|\S+ \S+", " ".join(words[at:]))
    return [[*words[:at], *each.split()] for each in settings] or [words]


def _setting(words: list[str]) -> tuple[Key, str]:
    on_a_port = words[:2] == [_COS, "interfaces"] and words[-2] in (_PFC, "dscp", "ieee-802.1")
    has_value = len(words) > 1 and (on_a_port or _ONE_VALUE.fullmatch(words[-2]))
    return (tuple(words[:-1]), words[-1]) if has_value else (tuple(words), PRESENT)


def _in_effect(settings: Settings) -> Tree:
    """Without what is deactivated, and with the groups that are applied."""
    inactive = {key[1:] for key in settings if key[0] == "inactive:"}
    active = {
        key: value
        for key, value in settings.items()
        if "inactive:" not in key
        and not (inactive and any((*key, value)[:at] in inactive for at in range(len(key) + 2)))
    }
    applied = {(key[:-2][:1], key[-1]) for key in active if key[-2:-1] == ("apply-groups",)}
    inherited = {}
    for key, value in (each for each in active.items() if each[0][0] == "groups"):
        inner = tuple(word.strip('"<>') for word in key[2:])
        if {((), key[1]), (inner[:1], key[1])} & applied:
            inner, value = _setting(paths.words_of(inner, value))
            inherited[inner] = value
    return paths.tree_of({**inherited, **active})


def _code_point(word: str, bits: int) -> int:
    if re.fullmatch(f"[01]{{{bits}}}", word):
        return int(word, 2)
    return (_ALIASES.get(word) or quantities.dscp(word)) >> (6 - bits)


class _Reader:
    def __init__(self, settings: Settings) -> None:
        self.tree = _in_effect(settings)
        self.cos = under(self.tree, _COS)
        self.audit = Audit({}, value_at(self.tree, "system", "host-name"))
        self.audit.unused = {
            f"{kind} {name}" for kind in (_PFC, "scheduler-maps") for name in under(self.cos, kind)
        }
        self.classes = dict(_STOCK_CLASSES)
        for name, each in under(self.cos, "forwarding-classes", "class").items():
            self.classes[name] = (number_at(each, "queue-num") or 0, "no-loss" in each)
        self._policies: dict[tuple[str, ...], model.Policy] = {}
        self._wildcards: dict[int, list[str]] = {}  # for each block of the tree

    def _for_port(self, by_pattern: Tree, name: str) -> list[Tree]:
        """Its own statements first, then those of the wildcards that match it."""
        if not by_pattern:
            return [{}]
        if id(by_pattern) not in self._wildcards:
            self._wildcards[id(by_pattern)] = [each for each in by_pattern if "*" in each]
        patterns = self._wildcards[id(by_pattern)]
        if len(patterns) > limits.WILDCARDS:
            raise limits.TooLarge(f"{limits.WILDCARDS} wildcards for ports")
        matching = (each for each in patterns if fnmatch.fnmatchcase(name, each))
        return [by_pattern.get(name, {}), *(by_pattern[each] for each in matching)]

    def _follow(self, name: str, *kind: str) -> Tree:
        is_missing = name not in ("", "default") and name not in under(self.cos, *kind)
        self.audit.refer(" ".join([*kind, name]), is_missing)
        return under(self.cos, *kind, name)

    def _classified(self, kind: str, name: str, bits: int, stock: list[str]) -> list[str]:
        found = self._follow(name, "classifiers", kind)
        table = list(stock) if not found or "import" in found else ["best-effort"] * len(stock)
        for forwarding, each in under(found, "forwarding-class").items():
            for level in under(each, "loss-priority").values():
                for word in under(level, "code-points"):
                    table[_code_point(word, bits)] = forwarding
        return table

    def _marking(self, scheduler: Tree) -> Marking | None:
        levels = under(scheduler, "drop-profile-map", "loss-priority")
        level = levels.get("any") or levels.get("low") or {}
        profile = self._follow(value_at(level, "protocol", "any", "drop-profile"), "drop-profiles")
        if curve := under(profile, "interpolate"):
            fills = [int(each) for each in under(curve, "fill-level")]
            chances = [int(each) for each in under(curve, "drop-probability")]
        else:
            points = under(profile, "fill-level")
            fills = [int(each) for each in points]
            chances = [int(value_at(each, "drop-probability")) for each in points.values()]
        if "explicit-congestion-notification" not in scheduler or not fills or not chances:
            return None
        return Marking(min(fills), max(fills), max(chances))

    def _policy(
        self, dscp: str, pcp: str, profile: str, schedulers: str, advertises: str
    ) -> model.Policy:
        stock = ["network-control" if each in (48, 56) else "best-effort" for each in DSCPS]
        of_dscp = self._classified("dscp", dscp, 6, stock)
        of_pcp = self._classified("ieee-802.1", pcp, 3, _STOCK_BY_PCP)
        pfc, pauses, caveats = self._follow(profile, _PFC), {}, []
        for kind, bits, table in (("ieee-802.1", 3, of_pcp), ("dscp", 6, of_dscp)):
            points = under(pfc, "input", kind, "code-point")
            for point in (_code_point(word, bits) for word in points if "pfc" in points[word]):
                own = under(self.cos, "forwarding-classes", "class", table[point])
                given = number_at(own, "pfc-priority")
                priority = point if bits == 3 else given
                if priority is None or not self.classes.get(table[point], (0, False))[1]:
                    caveats.append(
                        f"PFC on {kind} {point} leads to {table[point]}, which lacks no-loss or a pfc-priority"
                    )
                else:
                    pauses[table[point]] = priority
        by_class = under(self._follow(schedulers, "scheduler-maps"), "forwarding-class")
        schedules = {
            name: self._follow(value_at(each, "scheduler"), "schedulers")
            for name, each in by_class.items()
        }

        def lane(name: str) -> Lane:
            own = schedules.get(name, {})
            rate, excess = (
                number_at(own, kind, "percent") for kind in ("transmit-rate", "excess-rate")
            )
            strict = value_at(own, "priority") == "strict-high"
            share, queue = None if strict else rate or excess, self.classes.get(name, (0,))[0]
            return Lane(queue, pauses.get(name), self._marking(own), "percent", strict, share)

        return model.policy(
            model.trust_of(dscp, pcp or not dscp),
            of_dscp,
            of_pcp,
            lane,
            pauses.values(),
            marks=any(map(self._marking, schedules.values())),
            watchdog="pfc-watchdog" in pfc,
            advertises=bool(advertises),
            caveats=caveats,
        )

    def port(self, name: str) -> model.Port:
        def first(among: list[Tree], *path: str) -> str:
            return next(filter(None, (value_at(each, *path) for each in among)), "")

        def own(port: str, *path: str) -> str:
            return first(self._for_port(under(self.tree, "interfaces"), port), *path)

        bundle = own(name, "ether-options", "802.3ad") or own(name, "gigether-options", "802.3ad")
        layers = self._for_port(under(self.cos, "interfaces"), bundle or name)
        units = [
            unit for layer in layers for unit in (*self._for_port(under(layer, "unit"), "0"), layer)
        ]

        # Older models reach their schedulers through a class set.
        sets = [each for layer in layers for each in under(layer, "forwarding-class-set").values()]
        shaped = under(
            self.cos, "traffic-control-profiles", first(sets, "output-traffic-control-profile")
        )
        dcbx = under(self.tree, "protocols", "dcbx", "interface")
        bound = (
            first(units, "classifiers", "dscp"),
            first(units, "classifiers", "ieee-802.1"),
            first(layers, _PFC),
            first([*layers, shaped], "scheduler-map"),
            "yes" * any(each in dcbx and "disable" not in dcbx[each] for each in (name, "all")),
        )
        if bound not in self._policies:
            self._policies[bound] = self._policy(*bound)
        mtu = own(bundle or name, "mtu")
        return model.Port(
            self._policies[bound],
            max(int(mtu) - _HEADER, 1500) if mtu.isdigit() else 1500,
            listings.megabits(own(name, "speed")),
            bundle or None,
            own(name, "unit", "0", "family", "ethernet-switching", "vlan", "members"),
        )


class Junos(Platform):
    name, title = "junos", "Juniper Junos"
    network_os = ("junos", "junipernetworks.junos.junos", "juniper.device.junos")
    suffix, comment = "set", "#"
    port_form, port_example = r"(et|xe|ge)-\d+/\d+/\d+(:\d+)?", "et-0/0/0"
    dialect = Dialect(
        r"^\s*(syntax error|unknown command|error:|missing argument|invalid |Value .* not within range)",
        ("set cli screen-length 0", "set cli screen-width 1024", "set cli complete-on-space off"),
        around_prompt=r"\{(master|primary)[^}]*\}(\[edit.*\])?|\[edit.*\]|# commit confirmed will be rolled back.*",
    )
    reverts, largest_mtu = True, 9216 - _HEADER

    def parse(self, text: str) -> Settings:
        statements, tally = [], limits.Tally()
        try:
            for listed in (each for words in _statements(text) for each in _listed(words)):
                tally.add(1)
                statements += _split(listed)
        except (ValueError, IndexError) as error:
            raise self.unreadable(f"its braces or brackets do not match ({error})") from None
        # A deactivated block stays apart, with its mark at the front, as `display set` has it.
        settings = dict(
            (tuple(each), PRESENT) if "inactive:" in each else _setting(each)
            for each in statements
            if each
        )
        if not any({_COS, "interfaces", "system"} & set(key[:3]) for key in settings):
            raise self.unreadable("it has no interfaces and no class-of-service")
        return settings

    def audit(self, settings: Settings) -> Audit:
        reader = _Reader(settings)
        bound = under(reader.cos, "interfaces")
        patterns = [name for name in bound if not name.startswith("ae") or "*" in name]
        named = [name for name in (*under(reader.tree, "interfaces"), *patterns) if self.port(name)]
        # A wildcard stands for the ports that only it names.
        for name in limits.ports([*named, *(each for each in patterns if "*" in each)]):
            reader.audit.ports[name] = reader.port(name)
        return reader.audit

    def unlisted(self, settings: Settings, ports: list[str]) -> dict[str, model.Port]:
        reader = _Reader(settings)
        return {name: reader.port(name) for name in ports}

    def marking(self, design: Design, megabits: int) -> tuple[Marking, str]:
        try:
            return self._marking(design, megabits), "percent"
        except Refusal:  # planning reports that, and in bytes no queue of its agrees
            return super().marking(design, megabits)

    def _marking(self, design: Design, megabits: int) -> Marking:
        marking = design.intent.marking(megabits)
        if design.queue_buffer:
            least = round(100 * marking.minimum / design.queue_buffer)
            most = round(100 * marking.maximum / design.queue_buffer)
            if not 0 < least < most <= 100:
                raise self.cannot(
                    f"ECN from {least}% to {most}% of a queue's buffer",
                    "Check switch_qos_queue_buffer and fabric_qos.ecn",
                )
            return Marking(least, most, marking.probability)
        if any("minimum" in fields or "maximum" in fields for _, fields in design.intent.ecn):
            raise self.cannot(
                "fabric_qos.ecn's thresholds in bytes, as it takes percent of a queue's buffer",
                "Set switch_qos_queue_buffer to that buffer's size",
            )
        return Marking(_USUAL_FILL.minimum, _USUAL_FILL.maximum, marking.probability)

    def _queues(self, intent: Intent, theirs: Settings) -> dict[str, int]:
        """A queue is all lossless or all lossy, and 3 and 4 are lossless from the factory."""
        if intent["default"].lossless:
            raise self.cannot(
                "a lossless default class, since its PFC names each code point",
                "Make the default class lossy",
            )
        others = (key for key in theirs if key[-1] == "queue-num" and not paths.own_depth(key))
        taken, queues = {0, 7, *(int(theirs[key]) for key in others)}, {"default": 0}
        for each in sorted(intent.matched, key=lambda each: not each.lossless):
            choices = [3, 4, 1, 2, 5, 6] if each.lossless else [1, 2, 5, 6]
            free = [number for number in choices if number not in taken]
            if not free:
                raise self.cannot(
                    f"a queue for the class {each.name}, as all are taken", "Use fewer classes"
                )
            queues[each.name] = each.priority if each.priority in free else free[0]
            taken.add(queues[each.name])
        return queues

    def _objects(self, design: Design, queues: dict[str, int]) -> Iterator[str]:
        intent = design.intent
        kind = "dscp" if intent.trust == "dscp" else "ieee-802.1"
        for each in intent.matched:
            name, bits = f"{_OURS}-{each.priority}", f"{each.priority:03b}"
            point = f"{each.dscp:06b}" if kind == "dscp" else bits
            yield f"forwarding-classes class {name} queue-num {queues[each.name]}"
            yield f"classifiers {kind} {_OURS} forwarding-class {name} loss-priority low code-points {point}"
            if each.lossless:
                yield f"forwarding-classes class {name} no-loss"
                yield f"forwarding-classes class {name} pfc-priority {each.priority}"
                yield f"{_PFC} {_OURS} input {kind} code-point {point} pfc"
                yield f"{_PFC} {_OURS} output ieee-802.1 code-point {bits} flow-control-queue {queues[each.name]}"
                yield f"{_PFC} {_OURS} input cable-length {round(max(intent.cable_metres, 100))}"
        yield from [f"{_PFC} {_OURS} pfc-watchdog"] * design.watches
        for megabits in design.ports_by_speed():
            speed = f"{_OURS}-{model.speed_name(megabits)}"
            for each in intent.classes:
                name = "best-effort" if each.name == "default" else f"{_OURS}-{each.priority}"
                scheduler = f"{speed}-{each.priority}"
                yield f"scheduler-maps {speed} forwarding-class {name} scheduler {scheduler}"
                yield f"schedulers {scheduler} {'priority strict-high' if each.strict else f'transmit-rate percent {each.share}'}"
                if each.ecn:
                    fill = self._marking(design, megabits)
                    # Its lists are ordered, so other numbers make another profile.
                    profile = f"{_OURS}-{fill.minimum}-{fill.maximum}-{fill.probability}"
                    yield f"drop-profiles {profile} interpolate fill-level [ {fill.minimum} {fill.maximum} ] drop-probability [ 0 {fill.probability} ]"
                    yield f"schedulers {scheduler} drop-profile-map loss-priority any protocol any drop-profile {profile}"
                    yield f"schedulers {scheduler} explicit-congestion-notification"

    def wanted(self, design: Design, theirs: Settings, audit: Audit) -> Wanted:
        intent, carriers = design.intent, set()
        kind = "dscp" if intent.trust == "dscp" else "ieee-802.1"
        lines = [f"{_COS} {each}" for each in self._objects(design, self._queues(intent, theirs))]
        for port, megabits in design.ports.items():
            carrier = self.carrier(port, design, audit)
            start = f"{_COS} interfaces {carrier}"
            lines += [f"{start} scheduler-map {_OURS}-{model.speed_name(megabits)}"]
            lines += [f"{start} unit * classifiers {kind} {_OURS}"]
            lines += [f"{start} {_PFC} {_OURS}"] * bool(intent.lossless_priorities)
            lines += [f"interfaces {carrier} mtu 9216"] * self.is_too_small(port, design, audit)
            if design.advertises:
                lines += [f"protocols {each} interface {port}" for each in ("lldp", "dcbx")]
            carriers.add(carrier)
        on_ours = (key for key in theirs if key[:2] == (_COS, "interfaces") and key[2] in carriers)
        bindings = [key for key in on_ours if _PFC in key or "classifiers" in key]
        ours = dict(_setting(each) for line in lines for each in _listed(line.split()))
        return {**dict.fromkeys(bindings), **ours}

    def commands(self, found: Settings, target: Settings) -> list[str]:
        gone = [f"delete {' '.join(path)}" for path in paths.deletions(found, target, 3)]
        return gone + [f"set {' '.join(words)}" for words in paths.additions(found, target)]

    def reach(self, key: Key) -> str:
        protocols = (("protocols", each, "interface") for each in ("lldp", "dcbx"))
        for start in ((_COS, "interfaces"), ("interfaces",), *protocols):
            if key[: len(start)] == start and key[len(start) :]:
                return key[len(start)]
        return OWN if paths.own_depth(key) and "forwarding-classes" not in key else SWITCH_WIDE

    def is_ours(self, key: Key, value: str) -> bool:
        return super().is_ours(key, value) or (key[0] == _COS and bool(paths.own_depth(key)))

    def flaps(self, key: Key) -> bool:
        return key[-1] == "mtu" or _PFC in key or "forwarding-classes" in key

    def remarks(self, design: Design) -> list[str]:
        usual = f"Its ECN goes by a queue's fill, so it gets Juniper's {_USUAL_FILL.minimum}% to {_USUAL_FILL.maximum}%. switch_qos_queue_buffer converts the intent's bytes instead."
        return [usual] * (bool(design.marked) and not design.queue_buffer)

    def running(self, link: Terminal) -> str:
        return link.send("show configuration | display set")

    def saved(self, link: Terminal) -> None:
        return None

    def speeds(self, link: Terminal) -> dict[str, int | None]:
        parts = re.split(r"(?m)^Physical interface: ([^\s,]+)", link.send("show interfaces media"))
        return {
            name: listings.megabits("".join(re.findall(r"Speed: (\w+)", text)[:1]))
            for name, text in zip(parts[1::2], parts[2::2])
            if self.port(name)
        }

    def neighbours(self, link: Terminal) -> list[Neighbour]:
        columns = ("Local Interface", "System Name", "Chassis Id", "Port info")
        return listings.neighbour_table(link.send("show lldp neighbors"), *columns)

    def _take_lock(self, link: Terminal) -> None:
        # Leaving the exclusive mode would discard others' edits. The private one refuses to start on them.
        try:
            link.send("configure private")
        except Rejected as error:
            raise Refusal(
                f"someone else is changing it ({error.cause})", "Wait until they have committed"
            ) from None
        link.send("exit")
        link.send("configure exclusive")

    def settle(self, link: Terminal, ours_may_be_pending: bool) -> None:
        latest = re.split(r"(?m)^1\s", link.send("show system commit"))[0]
        if "commit confirmed, rollback in" not in latest:
            return
        if _OURS not in latest or not ours_may_be_pending:
            raise Refusal(
                "someone's commit is waiting to be confirmed, which ours would do",
                "Wait until that is over",
            )
        self._take_lock(link)
        link.send("rollback 1")
        link.send(f"commit comment {_OURS}-undone and-quit", 300)

    def stage(
        self, link: Terminal, found: Settings, target: Settings, label: str, seconds: int
    ) -> None:
        self._take_lock(link)
        for line in self.commands(found, target):
            link.send(line)
        timer = f" confirmed {-(-seconds // 60)}" if seconds else ""
        link.send(f"commit{timer} comment {_OURS}-{label} and-quit", 300)

    def confirm(self, link: Terminal, label: str) -> None:
        self._take_lock(link)
        link.send(f"commit comment {_OURS}-confirmed and-quit", 300)
