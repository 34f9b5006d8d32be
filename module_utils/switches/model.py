"""What is wanted of a switch and what it does, in no vendor's words."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass, field, replace
from typing import (
    Any,
    Callable,
    Dict,
    Hashable,
    Iterable,
    Optional,
    Sequence,
    Tuple,
    TypedDict,
    TypeVar,
)

from ..model import headroom
from ..model.intent import Intent, Marking, TrafficClass
from .names import printable

# A configuration is a flat map, so that comparing, undoing and recording are alike on all platforms.
Key = Tuple[str, ...]
Settings = Dict[Key, str]
Wanted = Dict[Key, Optional[str]]  # None: must not be there
OUR_NAME = "SHORTTAIL"
DSCPS, PRIORITIES = range(64), range(8)
EVERYWHERE = ""
_UNKNOWN_FOR_A_PORT = 20  # lines that it keeps. The audit has all
USUAL_METRES = 100  # of cable, for which a switch sizes its headroom unless it is told otherwise
LARGEST_ROCE = 4200  # bytes of a packet with RoCE's largest payload
AUTOMATIC = Marking(0, 0), "automatic"  # ECN whose thresholds the switch chooses
_Class = TypeVar("_Class", bound=Hashable)


class Traits(TypedDict, total=False):
    """The fields of a Design that only the device can tell."""

    queue_word: str
    says_enabled: bool
    shared_buffer: int


@dataclass(frozen=True)
class Design:
    intent: Intent
    ports: dict[str, int]  # each one's Mbit/s
    mtu: int = 9000  # of the IP packets that must pass
    watchdog: bool | None = None  # None: wherever the platform has one
    queue_buffer: int | None = None  # bytes, for a platform whose ECN goes by percent
    queue_word: str | None = None  # EOS's models differ in what they call a queue
    says_enabled: bool = False  # and NVUE's releases in how they say "on"
    shared_buffer: int | None = None  # bytes, for a platform whose pools go by percent

    @property
    def watches(self) -> bool:
        return bool(self.intent.lossless_priorities) and self.watchdog is not False

    @property
    def advertises(self) -> bool:
        """NICs that follow DCBX take their settings from the switch."""
        return self.intent.dcbx == "firmware"

    @property
    def marked(self) -> list[TrafficClass]:
        return [each for each in self.intent.classes if each.ecn]

    def headroom(self, megabits: int) -> int:
        return headroom.to_reserve(megabits, self.mtu, self.intent.cable_metres)

    def ports_by_speed(self) -> dict[int, list[str]]:
        groups: dict[int, list[str]] = {}
        for name, megabits in self.ports.items():
            groups.setdefault(megabits, []).append(name)
        return dict(sorted(groups.items()))


def speed_name(megabits: int) -> str:
    return f"{megabits // 1000}G" if megabits % 1000 == 0 else f"{megabits}M"


def name_for(megabits: int) -> str:
    """Of our object for the ports of one speed."""
    return f"{OUR_NAME}-{speed_name(megabits)}"


def marking_in_words(marking: Marking, unit: str = "bytes") -> str:
    if (marking, unit) == AUTOMATIC:
        return "thresholds that the switch chooses"
    return f"{marking.minimum} to {marking.maximum} {unit}, up to {marking.probability}%"


@dataclass(frozen=True)
class Lane:
    """What one class of packets gets on a port."""

    queue: int
    pause: int | None = None  # the PFC priority that stops its sender; None if it is lossy
    marking: Marking | None = None
    unit: str = "bytes"  # of the marking
    strict: bool = False
    share: int | None = None
    rewrite: int | None = None  # the DSCP that its packets leave with, if that is not their own


@dataclass(frozen=True)
class Policy:
    """A port's QoS, with every reference followed."""

    trust: str  # dscp, pcp, both or none
    lanes: tuple[Lane, ...]
    by_dscp: tuple[int, ...]  # places in `lanes`
    by_pcp: tuple[int, ...]
    pfc: tuple[int, ...]
    marks: bool
    watchdog: bool = False
    advertises: bool = False
    flaws: tuple[str, ...] = ()  # what defeats its PFC
    caveats: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()  # QoS lines that bear on it, and are not understood
    doubts: tuple[str, ...] = ()  # whatever else leaves the rest in doubt
    headroom: int | None = None  # bytes, of the lossless priority that has least
    metres: float | None = None  # of cable, where the switch works the headroom out

    def lane(self, trust: str, dscp: int, priority: int) -> Lane:
        """For a packet from a sender that classifies by `trust`. Only a tag carries a priority."""
        tagged = trust == "pcp" and self.trust != "dscp"
        return self.lanes[self.by_pcp[priority] if tagged else self.by_dscp[dscp]]

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Policy:
        lanes = [
            Lane(**{**each, "marking": each["marking"] and Marking(**each["marking"])})
            for each in data["lanes"]
        ]
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, (list, tuple)) else value
            for name, value in {**data, "lanes": lanes}.items()
        }
        return cls(**fields)


def policy(
    trust: str,
    of_dscp: Sequence[_Class],
    of_pcp: Sequence[_Class],
    lane_of: Callable[[_Class], Lane],
    pfc: Iterable[int],
    *,
    marks: bool = False,
    watchdog: bool = False,
    advertises: bool = False,
    link_pause: bool = False,
    drops_early: Callable[[Lane], object] = lambda lane: False,
    flaws: Iterable[str] = (),
    caveats: Iterable[str] = (),
    doubts: Iterable[str] = (),
    headroom: int | None = None,
    metres: float | None = None,
) -> Policy:
    """The maps give the platform's own classes. What is not trusted goes as priority 0 or DSCP 0.

    `drops_early` says whether a lane that marks nothing has WRED.
    """
    if trust not in ("dscp", "both"):
        of_dscp = [of_pcp[0]] * len(DSCPS)
    if trust not in ("pcp", "both"):
        of_pcp = [of_dscp[0]] * len(PRIORITIES)
    places = {each: place for place, each in enumerate(dict.fromkeys((*of_dscp, *of_pcp)))}
    lanes = tuple(lane_of(each) for each in places)
    marks = marks or any(lane.marking for lane in lanes)
    by_dscp, by_pcp = (tuple(map(places.__getitem__, each)) for each in (of_dscp, of_pcp))
    pfc = tuple(sorted(set(pfc)))
    flaws = (*[LINK_PAUSE] * (link_pause and bool(pfc)), *flaws)
    dropping = {e.queue for e in lanes if e.pause is not None and not e.marking and drops_early(e)}
    early = (f"its lossless queue {each} has WRED without ECN, which drops" for each in dropping)
    notes = flaws, (*early, *caveats), (), tuple(doubts)
    buffer = (headroom, metres) if pfc else (None, None)
    return Policy(trust, lanes, by_dscp, by_pcp, pfc, marks, watchdog, advertises, *notes, *buffer)


def with_defaults(given: Iterable[int | None], usual: Iterable[int]) -> list[int]:
    """A map of which a configuration lists only the entries that are not the usual ones."""
    return [default if value is None else value for value, default in zip(given, usual)]


def trust_of(dscp: object, pcp: object) -> str:
    return "both" if dscp and pcp else "dscp" if dscp else "pcp" if pcp else "none"


LINK_PAUSE = "link-level pause is on, which rules out PFC"
IGNORES_PAUSES = "PFC works in one direction only: it ignores the pauses that it receives"
SENDS_NO_PAUSES = "PFC works in one direction only: it sends no pauses"


def undefined(name: str) -> str:
    return f"it uses `{printable(name)}`, which this configuration does not define"


def through_vxlan(what: str, setting: str) -> str:
    return f"it is a VXLAN endpoint, and RoCE's {what} may not survive the tunnel ({setting})"


@dataclass
class Port:
    policy: Policy
    mtu: int | None = None  # the largest IP packet
    megabits: int | None = None
    bundle: str | None = None  # the LAG that it is a member of
    segment: str = ""  # its VLAN or bridge
    alias: str = ""
    gateway: tuple[int, str] | None = None  # the MTU and name of its tightest routed interface
    inherits: tuple[str, ...] = ()  # someone's bindings that reach it, which ours would override


@dataclass
class Buffers:
    """What a switch says that it has made of its configuration."""

    pool: int | None = None  # bytes for all lossless traffic
    headroom: dict[str, int] = field(default_factory=dict)  # of each port that was asked about
    unread: str = ""  # why it did not say


@dataclass
class Audit:
    ports: dict[str, Port]
    hostname: str = ""
    missing: set[str] = field(default_factory=set)  # objects that are referred to, and not defined
    unused: set[str] = field(default_factory=set)  # policies that are bound nowhere
    unknown: list[str] = field(default_factory=list)  # QoS lines that are not understood
    has_vxlan: bool = False
    _lately_missing: set[str] = field(default_factory=set)

    def note(self, ports: Iterable[str] | None = None, **notes: Sequence[str]) -> None:
        """Adds flaws, caveats or doubts to these ports, or to all. Only PFC has flaws."""

        @functools.cache
        def noted(old: Policy) -> Policy:
            fields: dict[str, Any] = {
                kind: tuple(dict.fromkeys([*getattr(old, kind), *more]))
                for kind, more in notes.items()
                if kind != "flaws" or old.pfc
            }
            return replace(old, **fields)

        for name in (self.ports if ports is None else ports) if any(notes.values()) else ():
            self.ports[name] = replace(self.ports[name], policy=noted(self.ports[name].policy))

    def refer(self, name: str, is_missing: bool) -> None:
        self.unused.discard(name)
        if is_missing:
            self.missing.add(name)
            self._lately_missing.add(name)

    def with_missing(self, policy: Policy) -> Policy:
        """In doubt for each undefined object that has been referred to since the last call."""
        doubts = (*policy.doubts, *map(undefined, sorted(self._lately_missing)))
        self._lately_missing.clear()
        return replace(policy, doubts=doubts)

    def note_unknown(
        self,
        lines: Iterable[tuple[str, str]],
        places_of: Callable[[str], Iterable[str]] | None = None,
    ) -> None:
        """Each line has its place, which is EVERYWHERE, a port, a LAG, or one that `places_of` a port gives."""
        by_place: dict[str, list[str]] = {}
        for place, line in lines:
            self.unknown.append(printable(line))
            by_place.setdefault(place, []).append(self.unknown[-1])
        alike: dict[tuple[str, ...], list[str]] = {}
        for name, port in self.ports.items() if by_place else ():
            places = {
                EVERYWHERE,
                name,
                port.bundle or name,
                *(places_of(name) if places_of else ()),
            }
            alike.setdefault(tuple(sorted(places & by_place.keys())), []).append(name)
        for found, ports in alike.items():
            # Without a port's own name, a line that many ports have is told once.
            own = (
                line.removeprefix(f"interface {ports[0]} / ")
                for place in found
                for line in by_place[place]
            )
            self.note(ports, unknown=list(itertools.islice(own, _UNKNOWN_FOR_A_PORT)))

    @functools.cached_property
    def members(self) -> dict[str, list[str]]:
        """Of each LAG, once the audit is whole."""
        found: dict[str, list[str]] = {}
        for name, port in self.ports.items():
            if port.bundle:
                found.setdefault(port.bundle, []).append(name)
        return found


@dataclass(frozen=True)
class Neighbour:
    """As LLDP tells it. All but `port` is another device's text."""

    port: str
    system: str = ""
    chassis: str = ""
    port_id: str = ""
    description: str = ""


def shared_dscp_map(intent: Intent, now: Sequence[int]) -> dict[int, int]:
    """The entries that a map for the whole switch needs. Other traffic keeps its priority.

    It moves to the default class only if it is best effort, or would otherwise be lossless.
    """
    default, lossless = intent["default"], intent.lossless_priorities
    named = {each.dscp for each in intent.classes}
    return {
        dscp: priority
        for dscp, priority in enumerate(intent.priority_by_dscp())
        if dscp in named or dscp < 8 or default.lossless or now[dscp] in lossless
    }
