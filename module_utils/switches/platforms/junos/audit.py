"""Junos: what each port does, with every reference followed."""

from __future__ import annotations

import fnmatch
import re
from dataclasses import replace
from typing import Iterator, NamedTuple

from ....model import quantities
from ....model.intent import Marking
from ... import limits, listings, model, names, paths
from ...model import DSCPS, Audit, Lane, Settings
from ...paths import Tree, number_at, under, value_at
from . import inherit
from .parse import COS, HEADER, NOT_FOLLOWED, PFC, Syntax
from .understood import is_understood

_STOCK_BY_PCP = ["best-effort"] * 3 + ["fcoe", "no-loss", "best-effort"] + ["network-control"] * 2
_STOCK_BY_DSCP = ["network-control" if each in (48, 56) else "best-effort" for each in DSCPS]
_STOCK_QUEUES = {3: ["3"], 4: ["4"]}  # those that stop for each priority's pause
_ALIASES = {
    "dscp": {"nc1": 48, "nc2": 56},
    "ieee-802.1": dict(zip(("be", "be1", "ef", "ef1", "af11", "af12", "nc1", "nc2"), range(8))),
}
_PARTITIONS = (("ingress", "lossless"), ("ingress", "lossless-headroom"), ("egress", "lossless"))


class ForwardingClass(NamedTuple):
    queue: int
    is_lossless: bool = False
    priority: int | None = None  # of its pauses


class _Bound(NamedTuple):
    """The names of what a port has. Many ports have the same."""

    dscp: str
    pcp: str
    fixed: str  # a forwarding class for all its packets
    rewrite: str
    profile: str
    scheduler_maps: tuple[str, ...]
    advertises: bool
    link_pause: bool
    mtu: int


class _Vlan(NamedTuple):
    gateway: tuple[int, str] | None  # the MTU and name of its routed interface
    doubts: list[str]


_STOCK_CLASSES = {
    "best-effort": ForwardingClass(0),
    "fcoe": ForwardingClass(3, True),
    "no-loss": ForwardingClass(4, True),
    "network-control": ForwardingClass(7),
}


def _first(among: list[Tree], *path: str) -> str:
    return next(filter(None, (value_at(each, *path) for each in among)), "")


def _members(units: list[Tree]) -> list[str]:
    path = ("family", "ethernet-switching", "vlan", "members")
    return [each for unit in units for each in under(unit, *path)]


def _without_header(mtu: str) -> int:
    return max(int(mtu) - HEADER, 1500) if mtu.isdigit() else 1500


def empty_partitions(cos: Tree) -> list[tuple[str, str]]:
    """Those of the shared buffer that lossless traffic needs, and that have nothing."""
    found = []
    for way, name in _PARTITIONS:
        given = under(cos, "shared-buffer", way, "buffer-partition")
        percents = {each: number_at(given, each, "percent") or 0 for each in given}
        is_left_out = not percents.get(name) and sum(percents.values()) >= 100
        shares = number_at(given, name, "percent"), number_at(cos, "shared-buffer", way, "percent")
        found += [(way, name)] * (is_left_out or 0 in shares)
    return found


class Reader:
    def __init__(self, settings: Settings) -> None:
        self.tree = inherit.in_effect(settings)
        self.cos = under(self.tree, COS)
        self.audit = Audit({}, value_at(self.tree, "system", "host-name"))
        self.audit.unused = {
            f"{kind} {name}" for kind in (PFC, "scheduler-maps") for name in under(self.cos, kind)
        }
        self.named = {
            name: ForwardingClass(int(queue))
            for queue, each in under(self.cos, "forwarding-classes", "queue").items()
            for name in each
        }
        for name, each in under(self.cos, "forwarding-classes", "class").items():
            queue, priority = number_at(each, "queue-num"), number_at(each, "pfc-priority")
            self.named[name] = ForwardingClass(queue or 0, "no-loss" in each, priority)
        self.classes = {**_STOCK_CLASSES, **self.named}
        self._missing_groups = sorted(inherit.undefined_groups(settings))
        self._policies: dict[_Bound, model.Policy] = {}
        self._wildcards: dict[int, list[str]] = {}  # for each block of the tree
        self._by_vlan = self._all_vlans()

    def _matching(self, by_pattern: Tree, name: str) -> list[str]:
        """Its own name first, then the wildcards that match it."""
        if not by_pattern:
            return []
        if id(by_pattern) not in self._wildcards:
            self._wildcards[id(by_pattern)] = [each for each in by_pattern if is_wildcard(each)]
        patterns = self._wildcards[id(by_pattern)]
        if len(patterns) > limits.WILDCARDS:
            raise limits.TooLarge(f"{limits.WILDCARDS} wildcards for ports")
        matching = [each for each in patterns if fnmatch.fnmatchcase(name, each)]
        return [name] * (name in by_pattern) + sorted(matching, key=len, reverse=True)

    def _for_port(self, by_pattern: Tree, name: str) -> list[Tree]:
        return [by_pattern[each] for each in self._matching(by_pattern, name)]

    def _follow(self, name: str, *kind: str) -> Tree:
        is_missing = name not in ("", "default") and name not in under(self.cos, *kind)
        self.audit.refer(" ".join([*kind, name]), is_missing)
        return under(self.cos, *kind, name)

    def _code_point(self, kind: str, word: str) -> int:
        word = value_at(self.cos, "code-point-aliases", kind, word) or word
        bits = 6 if kind == "dscp" else 3
        if re.fullmatch(f"[01]{{{bits}}}", word):
            return int(word, 2)
        return (
            _ALIASES[kind].get(word, -1)
            if word in _ALIASES[kind]
            else quantities.dscp(word) >> (6 - bits)
        )

    def _classified(self, kind: str, name: str, seen: tuple[str, ...] = ()) -> list[str]:
        found = self._follow(name, "classifiers", kind)
        table = list(_STOCK_BY_DSCP if kind == "dscp" else _STOCK_BY_PCP)
        if "import" in found and name not in seen:
            table = self._classified(kind, value_at(found, "import"), (*seen, name))
        elif found:
            table = ["best-effort"] * len(table)
        for forwarding, each in under(found, "forwarding-class").items():
            self.audit.refer(
                f"forwarding-classes class {forwarding}", forwarding not in self.classes
            )
            for level in under(each, "loss-priority").values():
                for word in under(level, "code-points"):
                    table[self._code_point(kind, word)] = forwarding
        return table

    def _marking(self, scheduler: Tree, level: str = "low") -> Marking | None:
        levels = under(scheduler, "drop-profile-map", "loss-priority")
        by_protocol = under(levels.get(level) or levels.get("any") or {}, "protocol")
        name = _first([under(by_protocol, each) for each in ("any", "non-tcp")], "drop-profile")
        profile = self._follow(name, "drop-profiles")
        if curve := under(profile, "interpolate"):
            fills = [int(each) for each in under(curve, "fill-level")]
            chances = [int(each) for each in under(curve, "drop-probability")]
        else:
            points = under(profile, "fill-level")
            fills = [int(each) for each in points]
            chances = [int(value_at(each, "drop-probability")) for each in points.values()]
        if "explicit-congestion-notification" not in scheduler or not fills or not any(chances):
            return None
        return Marking(min(fills), max(fills), max(chances))

    def _pauses(
        self, profile: Tree, tables: dict[str, list[str]], mtu: int
    ) -> tuple[dict[str, int], list[str]]:
        """The priority that each forwarding class sends pauses on, and what keeps others from it."""
        pauses, flaws = {}, []
        for kind, table in tables.items():
            for word, own in under(profile, "input", kind, "code-point").items():
                point = self._code_point(kind, word)
                name, title = table[point], f"PFC on {kind} {point}"
                found = self.classes.get(name, ForwardingClass(0))
                priority = found.priority if kind == "dscp" else point
                mru = number_at(own, "pfc", "mru") or number_at(own, "mru") or mtu
                if "pfc" not in own:
                    continue
                if priority is None or not found.is_lossless:
                    flaws.append(f"{title} leads to {name}, which lacks no-loss or a pfc-priority")
                    continue
                pauses[name] = priority
                if mru < min(mtu, model.LARGEST_ROCE):
                    flaws.append(f"{title} has headroom for frames of {mru} bytes only")
        output = under(profile, "output", "ieee-802.1", "code-point")
        stopped = {
            self._code_point("ieee-802.1", word): [
                *under(e, "flow-control-queue"),
                *under(e, "pfc", "flow-control-queue"),
            ]
            for word, e in output.items()
        }
        for name, priority in pauses.items():
            queue, queues = self.classes[name].queue, (stopped or _STOCK_QUEUES).get(priority)
            if queues is None or str(queue) not in (queues or [str(priority)]):
                flaws.append(
                    f"{model.IGNORES_PAUSES}, as no flow-control-queue stops queue {queue}"
                )
        if output and not pauses and not flaws:
            flaws.append(model.SENDS_NO_PAUSES)
        if pauses:
            empty = empty_partitions(self.cos)
            flaws += [f"the shared buffer's {way} {name} partition is empty" for way, name in empty]
        return pauses, flaws

    def _policy(self, bound: _Bound) -> model.Policy:
        tables = {
            kind: self._classified(kind, name)
            for kind, name in (("ieee-802.1", bound.pcp), ("dscp", bound.dscp))
        }
        if bound.fixed:
            tables = {kind: [bound.fixed] * len(each) for kind, each in tables.items()}
        profile = self._follow(bound.profile, PFC)
        pauses, flaws = self._pauses(profile, tables, bound.mtu)
        schedules = {
            name: self._follow(value_at(each, "scheduler"), "schedulers")
            for listed in bound.scheduler_maps
            for name, each in under(
                self._follow(listed, "scheduler-maps"), "forwarding-class"
            ).items()
        }
        classifier = under(self.cos, "classifiers", "dscp", bound.dscp, "forwarding-class")
        rewrites = under(self._follow(bound.rewrite, "rewrite-rules", "dscp"), "forwarding-class")

        def lane(name: str) -> Lane:
            own = schedules.get(name, {})
            rate, excess = (number_at(own, e, "percent") for e in ("transmit-rate", "excess-rate"))
            strict = value_at(own, "priority") == "strict-high"
            level = value_at(classifier, name, "loss-priority") or "low"
            point = value_at(rewrites, name, "loss-priority", level, "code-point")
            return Lane(
                self.classes.get(name, ForwardingClass(0)).queue,
                pauses.get(name),
                self._marking(own, level),
                "percent",
                strict,
                None if strict else rate or excess,
                self._code_point("dscp", point) if point else None,
            )

        return model.policy(
            "both" if bound.fixed else model.trust_of(bound.dscp, bound.pcp or not bound.dscp),
            tables["dscp"],
            tables["ieee-802.1"],
            lane,
            pauses.values(),
            marks=any(map(self._marking, schedules.values())),
            watchdog="pfc-watchdog" in profile,
            advertises=bound.advertises,
            link_pause=bound.link_pause,
            flaws=flaws,
            metres=number_at(profile, "input", "cable-length") or model.USUAL_METRES,
        )

    def _all_vlans(self) -> dict[str, _Vlan]:
        """By their names and by their numbers."""
        found: dict[str, _Vlan] = {}
        irb = under(self.tree, "interfaces", "irb")
        for holder in (self.tree, *under(self.tree, "routing-instances").values()):
            for name, vlan in under(holder, "vlans").items():
                routed = value_at(vlan, "l3-interface")
                unit = under(irb, "unit", routed.partition(".")[2])
                mtu = number_at(unit, "family", "inet", "mtu") or _without_header(
                    value_at(irb, "mtu")
                )
                switched = {"family": {"ethernet-switching": under(vlan, "forwarding-options")}}
                each = _Vlan(
                    (mtu, routed) if routed else None, self._filter_doubts([switched, unit])
                )
                found |= dict.fromkeys((name, value_at(vlan, "vlan-id")), each)
        return found

    def _filter_doubts(self, units: list[Tree]) -> list[str]:
        """For units, or whatever else has filters by family."""
        bound = {
            (family, name)
            for unit in units
            for family, each in under(unit, "family").items()
            for name in (*under(each, "filter", "input"), *under(each, "filter", "input-list"))
        }
        firewall, doubts = under(self.tree, "firewall"), []
        for family, name in sorted(bound):
            found = under(firewall, "family", family, "filter", name) or under(
                firewall, "filter", name
            )
            actions = {e for term in under(found, "term").values() for e in under(term, "then")}
            if not found:
                doubts.append(model.undefined(f"filter {name}"))
            elif actions & {"forwarding-class", "dscp", "policer", "three-color-policer"}:
                doubts.append(f"the filter {name} sets a class or a DSCP, and is not followed")
        return doubts

    def _vlans(self, units: list[Tree]) -> list[_Vlan]:
        """Those that it is a member of, by name, by number or by a range."""
        members = _members(units)
        if "all" in members:
            return list(self._by_vlan.values())
        ranges = (names.numbers(e, 4095) if re.fullmatch(r"\d+-\d+", e) else [e] for e in members)
        found = (self._by_vlan.get(str(each)) for listed in ranges for each in listed)
        return list(filter(None, found))

    def _classifying(self, layers: list[Tree], numbers: list[str]) -> tuple[list[Tree], list[str]]:
        """The blocks that classify a port's packets, and a caveat if its units differ."""
        by_unit = {
            number: [
                e
                for layer in layers
                for e in (*self._for_port(under(layer, "unit"), number), layer)
            ]
            for number in numbers
        }
        chosen = {
            number: tuple(_first(each, "classifiers", kind) for kind in ("dscp", "ieee-802.1"))
            for number, each in by_unit.items()
        }
        taken = next((number for number in numbers if any(chosen[number])), numbers[0])
        others = ", ".join(number for number in numbers if chosen[number] != chosen[taken])
        caveat = f"this is true of unit {taken}, and unit {others} has another classifier or none"
        return by_unit[taken], [caveat] * bool(others)

    def _scheduler_maps(self, layers: list[Tree]) -> tuple[str, ...]:
        """Older models reach their schedulers through class sets."""
        sets = [each for layer in layers for each in under(layer, "forwarding-class-set").values()]
        profiles = (value_at(each, "output-traffic-control-profile") for each in (*layers, *sets))
        shaped = [self._follow(each, "traffic-control-profiles") for each in profiles if each]
        direct = _first(layers, "scheduler-map")
        return (direct,) if direct else tuple(value_at(each, "scheduler-map") for each in shaped)

    def bundle_of(self, name: str) -> str:
        own = self._for_port(under(self.tree, "interfaces"), name)
        return _first(own, "ether-options", "802.3ad") or _first(own, "gigether-options", "802.3ad")

    def port(self, name: str) -> model.Port:
        interfaces, bound = under(self.tree, "interfaces"), under(self.cos, "interfaces")
        bundle, own = self.bundle_of(name), self._for_port(interfaces, name)
        carrier = self._for_port(interfaces, bundle) if bundle else own
        matching = self._matching(bound, bundle or name)
        layers = [bound[each] for each in matching]
        if any(inherit.UNMATCHED not in each for each in layers[:1]):
            layers = [each for each in layers if inherit.UNMATCHED not in each]
        units = {number: unit for each in carrier for number, unit in under(each, "unit").items()}
        named = [each for layer in layers for each in under(layer, "unit") if each.isdigit()]
        classifying, caveats = self._classifying(layers, list(units) or named or ["0"])
        options = [
            under(e, kind) for e in (*own, *carrier) for kind in e if kind.endswith("ether-options")
        ]
        dcbx = under(self.tree, "protocols", "dcbx", "interface")
        limits_of_units = (number_at(each, "family", "inet", "mtu") for each in units.values())
        mtu = min([_without_header(_first(carrier, "mtu")), *filter(None, limits_of_units)])
        has = _Bound(
            _first(classifying, "classifiers", "dscp"),
            _first(classifying, "classifiers", "ieee-802.1"),
            _first(classifying, "forwarding-class"),
            _first(classifying, "rewrite-rules", "dscp"),
            _first([*layers, *self._for_port(bound, name)[: bool(bundle)]], PFC),
            self._scheduler_maps(layers),
            any(each in dcbx and "disable" not in dcbx[each] for each in (name, "all")),
            any(map(_has_link_pause, options)),
            mtu,
        )
        if has not in self._policies:
            self._policies[has] = self.audit.with_missing(self._policy(has))
        policy, vlans = self._policies[has], self._vlans(list(units.values()))
        doubts = self._filter_doubts([*units.values(), under(self.tree, "forwarding-options")])
        doubts += dict.fromkeys(each for vlan in vlans for each in vlan.doubts)
        if any(inherit.UNMATCHED in each for each in classifying or layers):
            doubts.append(
                "a group's wildcard reaches only the ports and units that class-of-service names"
            )
        if doubts or caveats:
            policy = replace(policy, doubts=(*policy.doubts, *doubts), caveats=tuple(caveats))
        speeds = [*own, under(interfaces, name.partition(":")[0])]
        return model.Port(
            policy,
            mtu,
            listings.megabits(_first(speeds, "speed")),
            bundle or None,
            "".join(_members(list(units.values()))[:1]),
            gateway=min((each.gateway for each in vlans if each.gateway), default=None),
            inherits=tuple(
                f"{COS} interfaces {each}"
                for each in matching
                if {PFC, "scheduler-map", "unit", "classifiers"} & set(bound[each])
            ),
        )

    def _unknown(self) -> Iterator[tuple[str, str]]:
        """Each with the port or wildcard that it is on."""
        yield from ((model.EVERYWHERE, line) for line in under(self.tree, NOT_FOLLOWED))
        for words in paths.leaves(self.cos):
            if not is_understood(line := " ".join(words)):
                yield words[1] if words[0] == "interfaces" else model.EVERYWHERE, f"{COS} {line}"

    def _vxlan(self) -> list[str]:
        holders = (self.tree, *under(self.tree, "routing-instances").values())
        self.audit.has_vxlan = "vtep-source-interface" in under(self.tree, "switch-options") or any(
            "vtep-source-interface" in holder
            or any("vxlan" in e for e in under(holder, "vlans").values())
            for holder in holders
        )
        off = [
            e
            for e in under(self.tree, "forwarding-options")
            if e.startswith("vxlan-disable-copy-tos")
        ]
        caveats = [model.through_vxlan("DSCP and ECN", f"remove `{each}`") for each in off]
        usual = model.through_vxlan("ECN", "check that the model and the release carry it")
        return (caveats or [usual]) * self.audit.has_vxlan

    def audited(self, ports: list[str]) -> Audit:
        audit, bound = self.audit, under(self.cos, "interfaces")
        audit.ports = {name: self.port(name) for name in ports}
        audit.missing.update(f"groups {each}" for each in self._missing_groups)
        audit.note(
            caveats=self._vxlan(),
            doubts=[
                f"the group {each} is applied, and not in this text"
                for each in self._missing_groups
            ],
        )
        audit.note_unknown(
            self._unknown(), lambda name: self._matching(bound, audit.ports[name].bundle or name)
        )
        return audit


def is_wildcard(name: str) -> bool:
    return "*" in name or "[" in name


def _has_link_pause(options: Tree) -> bool:
    """Of two words that exclude each other, the first is the port's own, and the other is inherited."""
    both = [each for each in options if each in ("flow-control", "no-flow-control")]
    one_way = map(value_at, under(options, "configured-flow-control").values())
    return both[:1] == ["flow-control"] or "on" in one_way


class Auditor(Syntax):
    def audit(self, settings: Settings) -> Audit:
        reader = Reader(settings)
        interfaces, bound = under(reader.tree, "interfaces"), under(reader.cos, "interfaces")
        named = [
            name
            for name in (*interfaces, *bound)
            if self.port(name) and "number-of-sub-ports" not in under(interfaces, name)
        ]
        # A wildcard stands for the ports that only it names, and a LAG for members that are not shown.
        bundles = {reader.bundle_of(each) for each in named}
        others = [e for e in bound if is_wildcard(e) or (e.startswith("ae") and e not in bundles)]
        return reader.audited(limits.ports([*named, *others]))

    def unlisted(self, settings: Settings, ports: list[str]) -> dict[str, model.Port]:
        return Reader(settings).audited(ports).ports if ports else {}
