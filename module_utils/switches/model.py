"""What is wanted of a switch and what it does, in no vendor's words."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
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

from ..model.intent import Intent, Marking, TrafficClass

# A configuration is a flat map, so that comparing, undoing and recording are alike on all platforms.
Key = Tuple[str, ...]
Settings = Dict[Key, str]
Wanted = Dict[Key, Optional[str]]  # None: must not be there
OUR_NAME = "SHORTTAIL"
DSCPS, PRIORITIES = range(64), range(8)
_Class = TypeVar("_Class", bound=Hashable)


class Traits(TypedDict, total=False):
    """The fields of a Design that only the device can tell."""

    queue_word: str
    says_enabled: bool


@dataclass(frozen=True)
class Design:
    intent: Intent
    ports: dict[str, int]  # each one's Mbit/s
    mtu: int = 9000  # of the IP packets that must pass
    watchdog: bool | None = None  # None: wherever the platform has one
    queue_buffer: int | None = None  # bytes, for a platform whose ECN goes by percent
    queue_word: str | None = None  # EOS's models differ in what they call a queue
    says_enabled: bool = False  # and NVUE's releases in how they say "on"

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
    caveats: tuple[str, ...] = ()  # those that end in NOT_FOLLOWED leave the rest in doubt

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
    flaws: Iterable[str] = (),
    caveats: Iterable[str] = (),
) -> Policy:
    """The maps give the platform's own classes. What is not trusted goes as priority 0 or DSCP 0."""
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
    return Policy(
        trust, lanes, by_dscp, by_pcp, pfc, marks, watchdog, advertises, flaws, tuple(caveats)
    )


def with_defaults(given: Iterable[int | None], usual: Iterable[int]) -> list[int]:
    """A map of which a configuration lists only the entries that are not the usual ones."""
    return [default if value is None else value for value, default in zip(given, usual)]


def trust_of(dscp: object, pcp: object) -> str:
    return "both" if dscp and pcp else "dscp" if dscp else "pcp" if pcp else "none"


NOT_FOLLOWED = "is not followed"
LINK_PAUSE = "link-level pause is on, which rules out PFC"


@dataclass
class Port:
    policy: Policy
    mtu: int | None = None  # the largest IP packet
    megabits: int | None = None
    bundle: str | None = None  # the LAG that it is a member of
    segment: str = ""  # its VLAN or bridge
    alias: str = ""


@dataclass
class Audit:
    ports: dict[str, Port]
    hostname: str = ""
    missing: set[str] = field(default_factory=set)  # objects that are referred to, and not defined
    unused: set[str] = field(default_factory=set)  # policies that are bound nowhere

    def refer(self, name: str, is_missing: bool) -> None:
        self.unused.discard(name)
        if is_missing:
            self.missing.add(name)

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
