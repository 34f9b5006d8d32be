"""`fabric_qos`, as a model that is known to be consistent."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from typing import Any, Callable, Iterator, Mapping, Tuple, TypeVar

from ..core.refusal import Refusal
from ..core.text import nearest
from . import quantities

Fault = Tuple[str, str]  # its cause and its remedy
_Value = TypeVar("_Value")
_ECT_0 = 2
# At 100G, the marking that NVIDIA's switches use for RoCE. The same time in the queue at any other speed.
_ECN_AT_100G = (150_000, 1_500_000)
_ECN_FLOOR_MEGABITS = 10_000  # below this, the minimum would be about one jumbo frame
# Published thresholds run from 5 KB to about 12 MB. Outside these, the unit is a mistake.
_LEAST_THRESHOLD, _MOST_THRESHOLD = 4096, 50_000_000
_PORT_GIGABITS = (1, 2.5, 5, 10, 20, 25, 40, 50, 56, 100, 200, 400, 800)
_RATES = (1, 800_000, "Mbit/s")
# The values that can be meant, where a NIC takes more.
_DCQCN_MEANT = {
    "rpg_ai_rate": _RATES,
    "rpg_hai_rate": _RATES,
    "rpg_min_rate": _RATES,
    "rpg_threshold": (1, 31, "steps"),
    "rate_reduce_monitor_period": (0, 1_000_000, "microseconds"),
}
# Each of DCQCN's parameters that may be set, and the largest value that it takes.
DCQCN = {
    "min_time_between_cnps": 4095,
    "rpg_ai_rate": 2**31 - 1,
    "rpg_hai_rate": 2**31 - 1,
    "rpg_min_rate": 2**31 - 1,
    "rpg_time_reset": 131071,
    "rpg_byte_reset": 32767,
    "rpg_threshold": 31,
    "rate_reduce_monitor_period": 2**31 - 1,
}


@dataclass(frozen=True)
class TrafficClass:
    name: str
    priority: int
    dscp: int | None = None  # the default class takes every DSCP that no other has
    lossless: bool = False
    ecn: bool = False
    share: int = 0
    strict: bool = False


@dataclass(frozen=True)
class Marking:
    minimum: int
    maximum: int
    probability: int = 100


_CLASSES = (
    TrafficClass("roce", 3, 26, lossless=True, ecn=True, share=50),
    TrafficClass("cnp", 6, 48, strict=True),
    TrafficClass("optireduce", 2, 16, share=30),  # lossy, as a pause would lengthen its tail
    TrafficClass("default", 0, share=20),
)


@dataclass(frozen=True)
class Intent:
    classes: tuple[TrafficClass, ...] = _CLASSES
    profile: str = "lossless"
    trust: str = "dscp"
    dcbx: str = "host"
    cable_metres: float = 5
    ecn: tuple[tuple[int, dict[str, int]], ...] = ()  # overrides by Mbit/s; 0 is for all speeds
    dcqcn: tuple[tuple[str, int], ...] = ()

    def __getitem__(self, name: str) -> TrafficClass:
        return next(each for each in self.classes if each.name == name)

    @property
    def lossless_priorities(self) -> list[int]:
        return sorted(each.priority for each in self.classes if each.lossless)

    @property
    def matched(self) -> list[TrafficClass]:
        """All but the default class, which takes the rest."""
        return [each for each in self.classes if each.name != "default"]

    @property
    def tos(self) -> int:
        """The whole byte that RoCE's packets carry."""
        return (self["roce"].dscp or 0) << 2 | (_ECT_0 if self["roce"].ecn else 0)

    def priority_by_dscp(self) -> list[int]:
        named = {each.dscp: each.priority for each in self.classes}
        return [named.get(dscp, self["default"].priority) for dscp in range(64)]

    def priority_by_trust(self) -> list[int]:
        """For each DSCP or each tag's priority, whichever is trusted."""
        if self.trust == "dscp":
            return self.priority_by_dscp()
        own = [each.priority for each in self.classes]
        return [each if each in own else self["default"].priority for each in range(8)]

    def marking(self, megabits: int) -> Marking:
        """The switches' ECN thresholds for a port of this speed."""
        scale = max(megabits, _ECN_FLOOR_MEGABITS) / 100_000
        overrides = dict(self.ecn)
        return replace(
            Marking(round(_ECN_AT_100G[0] * scale), round(_ECN_AT_100G[1] * scale)),
            **{**overrides.get(0, {}), **overrides.get(megabits, {})},
        )


class InvalidIntent(Refusal):
    def __init__(self, faults: list[Fault]) -> None:
        earlier = "".join(f"{cause}. {remedy}. " for cause, remedy in faults[:-1])
        super().__init__(earlier + faults[-1][0], faults[-1][1])
        self.faults = faults


def _choice(*choices: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if str(value).strip().lower() not in choices:
            raise ValueError(" or ".join(choices))
        return str(value).strip().lower()

    return read


def _up_to(most: int) -> Callable[[object], int]:
    return lambda value: quantities.whole(value, most)


_CLASS_FIELDS: dict[str, Callable[[object], Any]] = {
    "dscp": quantities.dscp,
    "priority": quantities.priority,
    "lossless": quantities.truth,
    "ecn": quantities.truth,
    "share": quantities.percent,
    "strict": quantities.truth,
}
_SETTINGS: dict[str, Callable[[object], Any]] = {
    "profile": _choice("lossless", "lossy"),
    "trust": _choice("dscp", "pcp"),
    "dcbx": _choice("host", "firmware"),
    "cable_length": quantities.metres,
}
_MARKING = {"min": quantities.size, "max": quantities.size, "probability": quantities.percent}
_SECTIONS = (*(each.name for each in _CLASSES), "classes", "ecn", "dcqcn")


class _Reader:
    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self.doubts: list[Fault] = []  # a value that can be set, but not be meant

    def mapping(self, path: str, value: object) -> dict[str, object]:
        if value is not None and not isinstance(value, dict):
            self.faults.append((f"{path} is {value!r}", "Make it a mapping"))
        return {str(key): each for key, each in value.items()} if isinstance(value, dict) else {}

    def value(self, path: str, value: object, read: Callable[[object], _Value]) -> _Value | None:
        try:
            return read(value)
        except ValueError as wanted:
            self.faults.append((f"{path} is {value!r}", f"Use {wanted}"))
            return None

    def fields(
        self,
        path: str,
        given: object,
        readers: Mapping[str, Callable[[object], _Value]],
        others: tuple[str, ...] = (),
    ) -> dict[str, _Value]:
        found = {}
        for key, value in self.mapping(path, given).items():
            if key in readers:
                found[key] = self.value(f"{path}.{key}", value, readers[key])
            elif key not in others:
                known = nearest(key, [*readers, *others])
                self.faults.append((f"{path} has the unknown key '{key}'", f"Use {known}"))
        return {key: value for key, value in found.items() if value is not None}

    def classes(self, given: dict[str, object], lossy: bool) -> tuple[TrafficClass, ...]:
        found = []
        for usual in _CLASSES:
            fields = self.fields(f"fabric_qos.{usual.name}", given.get(usual.name), _CLASS_FIELDS)
            # What follows from a choice need not be given as well.
            implied = replace(usual, lossless=usual.lossless and not lossy)
            if fields.get("strict"):
                implied = replace(implied, share=0)
            elif fields.get("share"):
                implied = replace(implied, strict=False)
            found.append(replace(implied, **fields))
        for name, value in self.mapping("fabric_qos.classes", given.get("classes")).items():
            path, before = f"fabric_qos.classes.{name}", len(self.faults)
            fields = self.fields(path, value, _CLASS_FIELDS)
            if name in _SECTIONS:
                self.faults.append(
                    (f"{path} has a name that is taken", f"Write it as fabric_qos.{name}")
                )
            elif {"dscp", "priority"} <= set(fields):
                found.append(TrafficClass(name, **fields))
            elif len(self.faults) == before:
                self.faults.append((f"{path} lacks its dscp or its priority", "Give both"))
        return tuple(found)

    def marking(self, path: str, given: object, others: tuple[str, ...] = ()) -> dict[str, int]:
        given = self.mapping(path, given)
        fields = self.fields(path, given, _MARKING, others)
        for key, size in ((key, fields[key]) for key in ("min", "max") if key in fields):
            cause = f"{path}.{key} is {given[key]!r}, which is {size:,} bytes"
            if size < _LEAST_THRESHOLD:
                remedy = "Give it with its unit, such as 150KB; the least is 4KiB"
                self.doubts.append((f"{cause}, less than one packet", remedy))
            elif size > _MOST_THRESHOLD:
                remedy = "Check its unit: 150KB to 1.5MB is usual at 100G, and the most is 50MB"
                self.doubts.append((f"{cause}, more than a switch gives a queue", remedy))
        if fields.get("probability") == 1 and str(given["probability"]).strip() == "1.0":
            self.doubts.append((f"{path}.probability is 1.0", "Write 100% or 1%"))
        names = {"min": "minimum", "max": "maximum"}
        return {names.get(key, key): value for key, value in fields.items()}

    def ecn(self, given: object) -> tuple[tuple[int, dict[str, int]], ...]:
        found = {0: self.marking("fabric_qos.ecn", given, ("by_speed",))}
        by_speed = given.get("by_speed") if isinstance(given, dict) else None
        for speed, value in self.mapping("fabric_qos.ecn.by_speed", by_speed).items():
            if megabits := self.value(
                "a speed in fabric_qos.ecn.by_speed", speed, quantities.speed
            ):
                path, gigabits = f"fabric_qos.ecn.by_speed.{speed}", megabits / 1000
                if megabits in found:
                    self.doubts.append((f"{path} is the second for {gigabits:g}G", "Keep one"))
                if gigabits not in _PORT_GIGABITS:
                    remedy = f"Use one of {', '.join(f'{each}G' for each in _PORT_GIGABITS)}"
                    self.doubts.append((f"{path} is for {gigabits:g}G, which no port has", remedy))
                found[megabits] = self.marking(path, value)
        return tuple((speed, fields) for speed, fields in sorted(found.items()) if fields)


def _class_faults(intent: Intent) -> Iterator[Fault]:
    for one, other in itertools.combinations(intent.classes, 2):
        both = f"fabric_qos has {one.name} and {other.name} on the same"
        if one.dscp is not None and one.dscp == other.dscp:
            yield f"{both} DSCP, {one.dscp}", "Give each its own"
        if one.priority == other.priority:
            yield f"{both} priority, {one.priority}", "Give each its own"
    for each in intent.classes:
        it = f"fabric_qos's class {each.name}"
        if each.strict and each.share:
            yield f"{it} is both strict and has a share", "Choose one of the two"
        if not each.strict and not each.share:
            cause = f"{it} is neither strict nor has a share, so it would starve"
            yield cause, "Choose one of the two"
        if each.lossless and intent.profile == "lossy":
            yield f"{it} is lossless, but the profile is lossy", "Change one of the two"
    shares = {each.name: each.share for each in intent.classes if not each.strict}
    if (total := sum(shares.values())) != 100:
        listed = ", ".join(f"{name} {share}" for name, share in shares.items())
        yield f"fabric_qos's shares total {total}, not 100 ({listed})", "Correct them"
    if intent["cnp"].lossless:
        cause = (
            "fabric_qos's class cnp is lossless, so a pause could hold back the news of congestion"
        )
        yield cause, "Make it lossy and strict"
    if intent["default"].dscp is not None:
        cause = (
            "fabric_qos's class default has a dscp, but it takes every DSCP that no other class has"
        )
        yield cause, "Remove it"
    if not intent["roce"].lossless and not intent["roce"].ecn:
        yield "fabric_qos's class roce has neither PFC nor ECN", "Set lossless or ecn"


def _marking_faults(intent: Intent) -> Iterator[Fault]:
    for_all = dict(intent.ecn).get(0, {})
    if ("minimum" in for_all) != ("maximum" in for_all):
        cause = "fabric_qos.ecn has only one of min and max, and the other grows with the speed"
        yield cause, "Give both, or set the one under by_speed"
        return
    for megabits, _ in intent.ecn:
        marking, where = intent.marking(megabits), f" at {megabits / 1000:g}G" if megabits else ""
        if marking.minimum > marking.maximum:
            cause = f"fabric_qos's ECN minimum{where}, {marking.minimum} bytes, is above its maximum, {marking.maximum}"
            yield cause, "Swap or correct them"
        if not marking.probability:
            cause = f"fabric_qos's ECN probability{where} is 0, so nothing would be marked"
            yield cause, "Use 1 to 100"


def _doubts(intent: Intent) -> Iterator[Fault]:
    for name, value in intent.dcqcn:
        least, most, unit = _DCQCN_MEANT.get(name, (0, DCQCN[name], ""))
        if not least <= value <= most:
            yield f"fabric_qos.dcqcn.{name} is {value}", f"Use {least} to {most}, in {unit}"
    if intent.cable_metres < 0.1:
        cause = f"fabric_qos.cable_length is {intent.cable_metres:g} m, shorter than any cable"
        yield cause, "Give it with its unit, such as 5m"
    for each in intent.classes:
        if each.strict and each.dscp == 0:
            cause = f"fabric_qos's class {each.name} is strict and has DSCP 0, so all unmarked traffic would go first"
            yield cause, "Give it a DSCP of its own"
    if (intent.ecn or intent.dcqcn) and not any(each.ecn for each in intent.classes):
        cause = "fabric_qos sets ecn or dcqcn, but no class has ECN, so they would do nothing"
        yield cause, "Set roce.ecn: true, or remove them"


def parse(given: object) -> Intent:
    """What is not given keeps its default. Raises InvalidIntent with every fault."""
    reader = _Reader()
    intent = _read(reader, given)
    if doubts := [*reader.doubts, *_doubts(intent)]:
        raise InvalidIntent(doubts)
    return intent


def parse_stored(given: object) -> Intent:
    """What a node was once given stays in force at boot and in a rollback, however unlikely."""
    return _read(_Reader(), given)


def _read(reader: _Reader, given: object) -> Intent:
    top = reader.mapping("fabric_qos", given)
    settings = reader.fields("fabric_qos", top, _SETTINGS, _SECTIONS)
    if "cable_length" in settings:
        settings["cable_metres"] = settings.pop("cable_length")
    dcqcn = reader.fields(
        "fabric_qos.dcqcn", top.get("dcqcn"), {name: _up_to(most) for name, most in DCQCN.items()}
    )
    classes = reader.classes(top, settings.get("profile") == "lossy")
    intent = Intent(
        classes, ecn=reader.ecn(top.get("ecn")), dcqcn=tuple(sorted(dcqcn.items())), **settings
    )
    # A value that could not be read would only show up again as a contradiction.
    if faults := reader.faults or [*_class_faults(intent), *_marking_faults(intent)]:
        raise InvalidIntent(faults)
    return intent
