"""Cumulus: what each port does, with every reference followed."""

from __future__ import annotations

import re

from ....model.intent import Marking
from ... import limits, listings, model, paths
from ...model import DSCPS, PRIORITIES, Audit, Lane, Settings
from ...paths import number_at, under, value_at
from .parse import GLOBAL, TLVS, Syntax

_PROFILES = ("mapping", "pfc", "congestion-control", "egress-scheduler")
_ON = ("on", "enable", "enabled")
_USUAL_MARKING = Marking(150_000, 1_500_000)
_USUAL_METRES = 10  # outside the RoCE mode
_SWITCH = r"(?:on|off|enabled?|disabled?)"
_CLASS = r"traffic-class \d"
# What the audit follows, or knows to leave RoCE's losses alone.
_UNDERSTOOD = re.compile(
    "|".join(
        [
            rf"qos roce(?: (?:enable|state) {_SWITCH}| cable-length \d+| mode (?:lossless(?:-single-ipool)?|lossy))?",
            r"qos mapping \S+(?: trust (?:l2|l3|both|port)| port-default-sp \d| (?:dscp|pcp) \d+ switch-priority \d)?",
            rf"qos (?:pfc|link-pause(?! {GLOBAL})) \S+(?: [tr]x {_SWITCH}| (?:switch-priority|cable-length|port-buffer|xo(?:n|ff)-threshold) \d+)?",
            rf"qos congestion-control \S+(?: {_CLASS} (?:(?:ecn|red) {_SWITCH}|(?:m(?:in|ax)-threshold|probability) \d+))?",
            rf"qos egress-scheduler \S+(?: {_CLASS} (?:mode (?:dwrr|strict)|bw-percent \d+))?",
            rf"qos egress-queue-mapping {GLOBAL} switch-priority \d {_CLASS}",
            r"qos traffic-pool (?:(?:default|roce)-loss(?:y|less)|mc-lossy)(?: (?:memory-percent|switch-priority) \d+)?",
            rf"qos advance-buffer-config {GLOBAL}(?: (?:in|e)gress-(?:lossy-buffer .*|mgmt-buffer .*"
            r"|(?:service-)?pool \d (?:memory-percent|mode|infinite|shared-alpha) \S+|lossless-buffer shared-alpha alpha_(?!0$)\S+))?",
            r"qos (?:remark|egress-shaper|pfc-watchdog) .*",
            r"interface \S+ qos (?:(?:mapping|pfc|congestion-control|egress-scheduler|egress-shaper|remark|link-pause) profile \S+|pfc-watchdog(?: .*)?)",
        ]
    )
)


def _is_off(profile: paths.Tree, way: str) -> bool:
    return value_at(profile, way) not in ("", *_ON)


def _is_unknown(words: list[str]) -> bool:
    line = " ".join(words)
    if words[0] == "qos" or (words[0] == "interface" and words[2:3] == ["qos"]):
        return not _UNDERSTOOD.fullmatch(line)
    return bool(
        re.match(
            r"acl \S+ rule \S+ action set (class|dscp|cos)|system config snippet .*(qos_|datapath)"
            r"|interface \S+ link (pause|flow-?control)",
            line,
        )
    )


class Reader:
    def __init__(self, settings: Settings) -> None:
        self.tree = paths.tree_of(settings)
        self.qos = under(self.tree, "qos")
        self.audit = Audit({}, value_at(self.tree, "system", "hostname"))
        self.audit.unused = {
            f"qos {kind} {name}"
            for kind in _PROFILES
            for name in under(self.qos, kind)
            if name != GLOBAL
        }
        roce = under(self.qos, "roce")
        is_off = {value_at(roce, "enable"), value_at(roce, "state")} & {"off", "disabled"}
        self.mode = "" if "roce" not in self.qos or is_off else value_at(roce, "mode") or "lossless"
        queues = under(self.qos, "egress-queue-mapping", GLOBAL, "switch-priority")
        given = [number_at(queues, each, "traffic-class") for each in PRIORITIES]
        usual = [each if each in (3, 6) or not self.mode else 0 for each in PRIORITIES]
        self.queue_of = model.with_defaults(given, usual)
        interfaces = under(self.tree, "interface")
        self.bonds = {
            member: name
            for name, each in interfaces.items()
            for member in under(each, "bond", "member")
        }
        self.gateways = {
            name[4:]: (mtu, name)
            for name, each in interfaces.items()
            if name.startswith("vlan") and (mtu := number_at(each, "link", "mtu"))
        }
        units = [
            (mtu, name)
            for name, each in interfaces.items()
            if "." in name and (mtu := number_at(each, "link", "mtu"))
        ]
        self.tightest_units = {e[1].partition(".")[0]: e for e in sorted(units, reverse=True)}
        self.pools = self._pools()
        self._policies: dict[tuple[object, ...], model.Policy] = {}

    def _pools(self) -> dict[str, int]:
        """Each one's percent of the buffer."""
        usual = {"default-lossy": 100}
        if self.mode:
            usual = {
                "default-lossy": 50,
                "roce-lossy" if self.mode == "lossy" else "roce-lossless": 50,
            }
        listed = under(self.qos, "traffic-pool")
        given = {name: number_at(each, "memory-percent") for name, each in listed.items()}
        return {**usual, **{name: each for name, each in given.items() if each is not None}}

    def pool_flaws(self, priorities: list[int]) -> list[str]:
        advanced = under(self.qos, "advance-buffer-config", GLOBAL)
        own = (
            number_at(advanced, e, 1, "memory-percent")
            for e in ("ingress-service-pool", "ingress-pool")
        )
        lossless = sum(percent for name, percent in self.pools.items() if name.endswith("lossless"))
        if not next((each for each in own if each is not None), lossless):
            return ["no traffic pool has memory for lossless traffic"]
        for pool in (under(advanced, e, 1) for e in ("egress-service-pool", "egress-pool")):
            if value_at(pool, "memory-percent") == "0" and value_at(pool, "infinite") != "true":
                return ["the lossless egress pool has no memory"]
        if (total := sum(self.pools.values())) > 100 and self.mode != "lossless-single-ipool":
            return [f"its traffic pools total {total}% of the buffer, which NVUE does not apply"]
        return [
            f"priority {each} is in the lossy pool {pool}"
            for pool in ("roce-lossy", "mc-lossy")
            for each in priorities
            if str(each) in under(self.qos, "traffic-pool", pool, "switch-priority")
        ]

    def _profile(self, kind: str, name: str) -> paths.Tree:
        is_missing = name not in ("", GLOBAL) and name not in under(self.qos, kind)
        self.audit.refer(f"qos {kind} {name}", is_missing)
        return under(self.qos, kind, name or GLOBAL)

    def _policy(
        self, bound: dict[str, str], watchdog: bool, advertises: bool, paused: bool
    ) -> model.Policy:
        mapping, pfc, congestion, scheduler = (
            self._profile(kind, bound[kind]) for kind in _PROFILES
        )
        # The RoCE mode is the default-global profiles with other values, which are not listed.
        implied = {kind: bool(self.mode) and bound[kind] in ("", GLOBAL) for kind in _PROFILES}
        trust = {"l2": "pcp", "l3": "dscp", "both": "both", "port": "none"}.get(
            value_at(mapping, "trust"), "both" if implied["mapping"] else "pcp"
        )

        def table(kind: str, usual: list[int]) -> list[int]:
            given = (number_at(mapping, kind, at, "switch-priority") for at in range(len(usual)))
            return model.with_defaults(given, usual)

        usual = [3] * (implied["pfc"] and self.mode.startswith("lossless"))
        priorities = [int(each) for each in under(pfc, "switch-priority")] or usual
        ways = {"tx": model.SENDS_NO_PAUSES, "rx": model.IGNORES_PAUSES}
        flaws = [flaw for way, flaw in ways.items() if _is_off(pfc, way)]
        priorities = [] if len(flaws) == len(ways) else priorities
        size = number_at(pfc, "port-buffer")
        headroom = None if size is None else max(size - (number_at(pfc, "xoff-threshold") or 0), 0)
        metres = number_at(pfc, "cable-length") or number_at(self.qos, "roce", "cable-length")
        remark = self._profile("remark", bound["remark"])
        rewrites = (
            under(remark, "switch-priority")
            if value_at(remark, "rewrite") in ("l3", "both")
            else {}
        )

        def marking(queue: int) -> Marking | None:
            own = under(congestion, "traffic-class", queue)
            usual_queues = (0, 3) if self.mode else (0,)
            by_default = bound["congestion-control"] in ("", GLOBAL) and queue in usual_queues
            is_on = value_at(own, "ecn") in _ON if "ecn" in own else by_default
            if not is_on or number_at(own, "probability") == 0:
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
            share, dscp = None if strict else share, number_at(rewrites, priority, "dscp")
            return Lane(queue, pause, marking(queue), "bytes", strict, share, dscp)

        fixed = [number_at(mapping, "port-default-sp") or 0] * len(PRIORITIES)
        return model.policy(
            trust,
            table("dscp", [each // 8 for each in DSCPS]),
            fixed if trust == "none" else table("pcp", list(PRIORITIES)),
            lane,
            priorities,
            watchdog=watchdog,
            advertises=advertises,
            link_pause=paused,
            drops_early=lambda lane: (
                value_at(congestion, "traffic-class", lane.queue, "red") in _ON
            ),
            flaws=[*flaws, *self.pool_flaws(priorities)] if priorities else [],
            headroom=headroom,
            metres=metres or (model.USUAL_METRES if implied["pfc"] else _USUAL_METRES)
            if headroom is None
            else None,
        )

    def port(self, name: str) -> model.Port:
        own = under(self.tree, "interface", name)
        bond = under(self.tree, "interface", self.bonds.get(name, name))
        bound = {
            kind: value_at(bond, "qos", kind, "profile") or value_at(own, "qos", kind, "profile")
            for kind in (*_PROFILES, "remark", "link-pause")
        }
        pause = under(self.qos, "link-pause", bound["link-pause"])
        watchdog = under(own, "qos").get("pfc-watchdog")
        flags = (
            watchdog is not None and not _is_off(watchdog, "state"),
            value_at(own, "lldp", TLVS[0]) in _ON,
            bool(bound["link-pause"]) and not (_is_off(pause, "tx") and _is_off(pause, "rx")),
        )
        identity = (*bound.values(), *flags)
        if identity not in self._policies:
            self._policies[identity] = self.audit.with_missing(self._policy(bound, *flags))
        vlan = [value_at(each, "access") for each in under(bond, "bridge", "domain").values()]
        mtu, speed = number_at(bond, "link", "mtu") or 9216, value_at(own, "link", "speed")
        policy, bundle = self._policies[identity], self.bonds.get(name)
        carried = vlan if all(vlan) else self.gateways
        routed = [*map(self.gateways.get, carried), self.tightest_units.get(bundle or name)]
        gateway = min(filter(None, routed), default=None)
        return model.Port(
            policy, mtu, listings.megabits(speed), bundle, "".join(vlan), gateway=gateway
        )

    def _vxlan(self) -> list[str]:
        """It carries ECN as RFC 6040 says, but by default makes up the DSCP from the switch priority."""
        vxlan = under(self.tree, "nve", "vxlan")
        self.audit.has_vxlan = value_at(vxlan, "enable") in _ON or value_at(vxlan, "state") in _ON
        keeping = {"encapsulation": ("copy",), "decapsulation": ("preserve", "copy")}
        return [
            model.through_vxlan(
                "DSCP", f"`nv set nve vxlan {step} dscp action {actions[0]}` keeps it"
            )
            for step, actions in keeping.items()
            if self.audit.has_vxlan and value_at(vxlan, step, "dscp", "action") not in actions
        ]

    def audited(self, ports: list[str], settings: Settings) -> Audit:
        audit = self.audit
        audit.ports = {name: self.port(name) for name in ports}
        audit.note(caveats=self._vxlan())
        unknown = filter(_is_unknown, (paths.words_of(*each) for each in settings.items()))
        audit.note_unknown(
            (
                words[1] if words[0] == "interface" else model.EVERYWHERE,
                " ".join(
                    ["nv set", *words[: 4 if words[0] == "system" else None]]
                ),  # a snippet is free text
            )
            for words in unknown
        )
        return audit


class Auditor(Syntax):
    def audit(self, settings: Settings) -> Audit:
        reader = Reader(settings)
        listed = limits.ports(filter(self.port, (*under(reader.tree, "interface"), *reader.bonds)))
        # NVUE lists only the ports that have a setting; default-global holds on the others too.
        return reader.audited(listed or ["swp*"], settings)

    def unlisted(self, settings: Settings, ports: list[str]) -> dict[str, model.Port]:
        return Reader(settings).audited(ports, settings).ports if ports else {}
