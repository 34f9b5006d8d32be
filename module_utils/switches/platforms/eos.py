"""Arista EOS: one QoS profile for each speed, applied in a configuration session with a timer."""

from __future__ import annotations

import functools
import re
from collections import ChainMap
from typing import Mapping

from ...core.refusal import Refusal
from .. import listings, model, names, outline
from ..connection import Dialect, Terminal
from ..model import DSCPS, PRIORITIES, Audit, Design, Key, Lane, Neighbour, Settings, Wanted
from ..outline import INTERFACE, Outline, last_word, number_in

_SESSION = "shorttail-"
_PFC = "priority-flow-control"
_WATCHDOG = f"{_PFC} pause watchdog"
_TIMEOUT = f"{_WATCHDOG} default timeout"
_LARGEST_MTU = 9214
_MAP = re.compile(
    r"(qos map (dscp|cos|traffic-class)) ([\d ,-]+) (to (?:traffic-class|tx-queue).*)"
)
_DEFAULTS = {
    "priority": "priority strict",
    "dcbx mode": "no dcbx mode",
    **{each: f"no {each}" for each in ("bandwidth percent", "random-detect ecn minimum-threshold")},
    **{f"flowcontrol {way}": f"no flowcontrol {way}" for way in ("send", "receive")},
    **{f"{_PFC} priority {each}": f"no {_PFC} priority {each}" for each in PRIORITIES},
}


def _usual_class(priority: int) -> int:
    """EOS ranks background traffic, priority 1, below best effort."""
    return {0: 1, 1: 0}.get(priority, priority)


def _mapped(
    top: dict[str, str], kind: str, usual: list[int], to: str = "traffic-class"
) -> list[int]:
    lines = (top.get(f"qos map {kind} {each} to {to}") for each in range(len(usual)))
    return model.with_defaults((number_in(line, f"to {to}") for line in lines), usual)


def _maps(top: dict[str, str]) -> tuple[list[int], list[int], list[int]]:
    """The traffic class of each DSCP and of each priority, and the queue of each traffic class."""
    return (
        _mapped(top, "dscp", [_usual_class(each // 8) for each in DSCPS]),
        _mapped(top, "cos", [_usual_class(each) for each in PRIORITIES]),
        _mapped(top, "traffic-class", list(PRIORITIES), "tx-queue"),
    )


class _Reader(outline.Reader):
    policies = ("qos profile ",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.of_dscp, self.of_pcp, self.queue_of = _maps(self.top)
        # Thousands of ports may share one long policy.
        self.matches_once = functools.cache(self._matches)
        self.queues_once = functools.cache(self._queues)
        self.by_policy_once = functools.cache(self._by_policy)

    def _matches(self, name: str) -> list[str] | None:
        """A class's `dscp N` and `cos N`, or None if it matches on anything else."""
        matches = []
        for line in self.block(self.follow(f"class-map type qos match-any {name}")):
            listed = re.fullmatch(r"match (ip|ipv6) access-group (\S+)", line)
            acl = listed and f"{listed[1]} access-list {listed[2]}"
            entries = self.block(acl) if acl else [line]
            for entry in entries:
                found = re.fullmatch(
                    r"(?:match|\d+ permit ip\w* any any) (dscp|cos) ([\w, -]+)", entry
                )
                if not found:
                    return None
                matches += [f"{found[1]} {each}" for each in names.numbers(found[2], 63)]
        return matches

    def _by_policy(
        self, name: str, dscps: tuple[int, ...], pcps: tuple[int, ...]
    ) -> tuple[list[int], list[int], list[str]]:
        """The maps as an input policy changes them, and its caveats."""
        of_dscp, of_pcp = list(dscps), list(pcps)
        header, caveats = self.follow(f"policy-map type quality-of-service {name}"), []
        for each, lines in reversed(list(self.children.get(header, {}).items())):  # the first wins
            chosen = number_in(lines.get("set traffic-class"))
            is_default = each == "class class-default"
            matches = [] if is_default else self.matches_once(last_word(each))
            if chosen is None:
                continue
            if is_default:
                of_dscp, of_pcp = [chosen] * 64, [chosen] * 8
            elif matches is None:
                caveats.append(
                    f"{each} of the policy {name} goes by more than DSCP and CoS, and {model.NOT_FOLLOWED}"
                )
            for kind, value in map(str.split, matches or []):
                table = of_dscp if kind == "dscp" else of_pcp
                table[int(value) % len(table)] = chosen
        return of_dscp, of_pcp, caveats

    def _queues(self, header: str) -> list[tuple[int, dict[str, str]]]:
        blocks = self.children.get(header, {}).items()
        return [
            (int(name[-1]), each)
            for name, each in blocks
            if re.fullmatch(r"(uc-)?tx-queue \d", name)
        ]

    def _layers(self, port: str) -> tuple[Mapping[str, str], Mapping[int, Mapping[str, str]]]:
        """A port's own lines override its profile's, and its port-channel's override both."""
        bundle = outline.bundle_in(self.block(INTERFACE + port), "Port-Channel")
        lines: ChainMap[str, str] = ChainMap()
        queues: dict[int, ChainMap[str, str]] = {}
        for header in (INTERFACE + each for each in (port, bundle) if each):
            bound = self.block(header).get("service-profile", "no ")
            profile = (
                [] if bound.startswith("no ") else [self.follow(f"qos profile {last_word(bound)}")]
            )
            for layer in (*profile, header):
                lines.maps.insert(0, self.block(layer))
                for queue, theirs in self.queues_once(layer):
                    queues.setdefault(queue, ChainMap()).maps.insert(0, theirs)
        return lines, queues

    def port(self, name: str) -> model.Port:
        lines, queues = self._layers(name)
        routed = lines.get("switchport") == "no switchport"
        trust = {"qos trust dscp": "dscp", "qos trust cos": "pcp", "no qos trust": "none"}.get(
            lines.get("qos trust", ""), "dscp" if routed else "pcp"
        )
        # Packets that say nothing take the port's own class of service.
        untagged = self.of_pcp[number_in(lines.get("qos cos")) or 0]
        of_dscp = list(self.of_dscp) if trust == "dscp" else [untagged] * 64
        of_pcp = list(self.of_pcp) if trust == "pcp" else [untagged] * 8
        caveats: list[str] = []
        if bound := lines.get("service-policy type qos input"):
            if not bound.startswith("no "):
                of_dscp, of_pcp, caveats = self.by_policy_once(
                    last_word(bound), tuple(of_dscp), tuple(of_pcp)
                )
            trust = model.trust_of(len(set(of_dscp)) > 1, len(set(of_pcp)) > 1)
        is_on = lines.get(_PFC) in (f"{_PFC} on", f"{_PFC} mode on")
        pfc = [
            at for at in PRIORITIES if lines.get(f"{_PFC} priority {at}", "").endswith("no-drop")
        ]
        pfc = pfc if is_on and f"{_PFC} all off" not in self.top else []
        markings = {
            at: outline.marking_in(each.get("random-detect ecn minimum-threshold", ""))
            for at, each in queues.items()
        }

        def lane(number: int) -> Lane:
            queue = self.queue_of[number]
            share = number_in(queues.get(queue, {}).get("bandwidth percent"))
            pause = next((each for each in pfc if self.of_pcp[each] == number), None)
            # A queue below a round-robin one is round-robin too.
            strict = not any("priority" in each for at, each in queues.items() if at >= queue)
            return Lane(queue, pause, *markings.get(queue, (None, "bytes")), strict, share)

        flow_control = (lines.get(f"flowcontrol {way}", "") for way in ("send", "receive"))
        policy = model.policy(
            trust,
            of_dscp,
            of_pcp,
            lane,
            pfc,
            marks=any(marking for marking, _ in markings.values()),
            watchdog=_TIMEOUT in self.top and not lines.get(_WATCHDOG, "").startswith("no "),
            advertises="dcbx mode" in lines,
            link_pause=any(each.endswith(" on") for each in flow_control),
            caveats=caveats,
        )
        frame = number_in(lines.get("l2 mtu"))
        mtu = frame - 18 if frame else _LARGEST_MTU
        if routed:
            mtu = number_in(lines.get("mtu")) or 1500
        return outline.port_in(lines, policy, mtu, outline.bundle_in(lines, "Port-Channel"))


class Eos(Outline):
    name, title = "eos", "Arista EOS"
    network_os = ("eos", "arista.eos.eos")
    port_form, port_example = r"Ethernet\d+(/\d+){0,2}", "Ethernet1/1"
    dialect = Dialect(
        r"^% ?(?i:invalid|incomplete|ambiguous|error|unavailable|not supported|authorization|cannot|unable)|^Maximum number|^Cannot |pendingCommitTimer state",
        ("terminal length 0", "terminal width 512"),
        enables=True,
    )
    reverts, longest_cable, largest_mtu = True, 100, _LARGEST_MTU
    reader, indent = _Reader, "   "
    setting_forms = "|".join(
        [
            r"qos map (?:dscp|cos|traffic-class) \d+ to [a-z-]+|qos trust|qos cos|service-profile|service-policy type qos input",
            rf"{_PFC} priority \d|{_WATCHDOG} (?:default [a-z-]+|action)|{_WATCHDOG}$|{_PFC}(?=$| on$| mode on$)",
            r"priority(?=$| strict$)|bandwidth percent|random-detect ecn minimum-threshold|set traffic-class",
            r"dcbx mode|dcbx ets qos map cos \d|dcbx ets traffic-class \d|flowcontrol (?:send|receive)",
            r"hostname|mtu|l2 mtu|speed|channel-group|switchport$|switchport access vlan",
        ]
    )
    nested_only = rf"service-profile |{_PFC} (on|priority)|(uc-)?tx-queue \d|qos trust "
    known_tops = r"interface (Ethernet|Port-Channel|Management)|qos "
    always_there = r"(uc-|mc-)?tx-queue \d"
    object_order = ("qos profile ",)
    interface_names = ("Ethernet", "Port-Channel")

    def lines(self, line: str, around: Key) -> list[str]:
        if not around and line.startswith(
            ("policy-map type qos ", "policy-map type queuing ", "system qos")
        ):
            raise ValueError("EOS has no such command")
        found = _MAP.fullmatch(line)
        if not found:
            return [line]
        values = names.numbers(found[3], 63 if found[2] == "dscp" else 7)
        return [f"{found[1]} {each} {found[4]}" for each in values]

    def folded(self, lines: list[str]) -> list[str]:
        values: dict[tuple[str, str], list[str]] = {}
        for line in lines:
            if found := _MAP.fullmatch(line):
                values.setdefault((found[1], found[4]), []).append(found[3])
            else:
                values[line, ""] = []
        return [" ".join([start, *each, end]).strip() for (start, end), each in values.items()]

    def default(self, key: Key) -> str | None:
        found = len(key) == 1 and re.fullmatch(r"qos map (dscp|cos) (\d+) to traffic-class", key[0])
        if found:
            return f"{key[0]} {_usual_class(int(found[2]) // (8 if found[1] == 'dscp' else 1))}"
        if key[-1] == _WATCHDOG:  # a profile's line is printed, though it is the port's default
            return _WATCHDOG if key[0].startswith(INTERFACE) else None
        return f"no {_PFC}" if key[-1] == _PFC else _DEFAULTS.get(key[-1])

    def negation(self, key: Key, line: str) -> str:
        if key[-1] == "qos trust" or key[-1] == _WATCHDOG:  # "no" is a value of its own for these
            return f"default {key[-1]}"
        short = key[-1] in ("mtu", "l2 mtu") or key[-1].startswith(_WATCHDOG)
        return f"no {key[-1]}" if short else super().negation(key, line)

    def _profile(self, design: Design, megabits: int, queues: dict[str, str]) -> Wanted:
        intent, header = design.intent, f"qos profile {model.name_for(megabits)}"
        lines = [f"qos trust {'dscp' if intent.trust == 'dscp' else 'cos'}"]
        if intent.lossless_priorities:
            lines.append(f"{_PFC} on")
            lines += [f"{_PFC} priority {each} no-drop" for each in intent.lossless_priorities]
            lines.append(_WATCHDOG if design.watches else f"no {_WATCHDOG}")
        wanted = self.block((header,), *lines)
        marking = intent.marking(megabits)
        for each in sorted(intent.classes, key=lambda each: queues[each.name]):
            shared = ["no priority", f"bandwidth percent {each.share}"]
            lines = ["priority strict"] if each.strict else shared
            if each.ecn:
                lines.append(
                    f"random-detect ecn {outline.thresholds(marking)} max-mark-probability {marking.probability} weight 0"
                )
            wanted |= self.block((header, queues[each.name]), *lines)
        return wanted

    def _switch_wide(self, design: Design, top: dict[str, str]) -> list[str]:
        intent, lines = design.intent, []
        of_dscp, of_pcp, _ = _maps(top)
        if intent.trust == "dscp":
            now = [of_pcp.index(each) if each in of_pcp else 0 for each in of_dscp]
            for dscp, priority in model.shared_dscp_map(intent, now).items():
                lines.append(f"qos map dscp {dscp} to traffic-class {of_pcp[priority]}")
        if design.watches and _TIMEOUT not in top:
            lines += [f"{_TIMEOUT} 0.20", f"{_WATCHDOG} default recovery-time 0.40"]
            lines += [f"{_WATCHDOG} default polling-interval 0.100", f"{_WATCHDOG} action drop"]
        for each in intent.classes if design.advertises else ():
            lines.append(f"dcbx ets qos map cos {each.priority} traffic-class {each.priority}")
            if each.share:
                lines.append(f"dcbx ets traffic-class {each.priority} bandwidth {each.share}")
        return lines

    def wanted(self, design: Design, theirs: Settings, audit: Audit) -> Wanted:
        top = outline.blocks_of(theirs)[()]
        _, of_pcp, queue_of = _maps(top)
        numbers = {each.name: queue_of[of_pcp[each.priority]] for each in design.intent.classes}
        shared = [each.name for each in design.intent.classes if not each.strict]
        for each in (each for each in design.intent.classes if each.strict):
            if above := [other for other in shared if numbers[other] > numbers[each.name]]:
                raise self.cannot(
                    f"the strict class {each.name} in a queue below that of {above[0]}, which has a share",
                    "Give the strict classes the highest priorities",
                )
        word = design.queue_word or "uc-tx-queue"
        queues = {name: f"{word} {number}" for name, number in numbers.items()}
        wanted = self.block((), *self._switch_wide(design, top))
        overriding: dict[str, list[Key]] = {}
        for key in (key for key in theirs if key[0].startswith(INTERFACE) and len(key) > 1):
            in_queue = key[1] in queues.values() and key[-1] in _DEFAULTS
            if in_queue or re.fullmatch(
                rf"qos trust|{_PFC}( priority \d)?|flowcontrol \w+", key[1]
            ):
                overriding.setdefault(key[0], []).append(key)
        for megabits, ports in design.ports_by_speed().items():
            wanted |= self._profile(design, megabits, queues)
            for port in ports:
                carrier = INTERFACE + self.carrier(port, design, audit)
                if self.is_too_small(port, design, audit) and (carrier, "l2 mtu") in theirs:
                    wanted[carrier, "l2 mtu"] = None
                elif self.is_too_small(port, design, audit):
                    wanted[carrier, "mtu"] = f"mtu {_LARGEST_MTU}"
                for header in dict.fromkeys((INTERFACE + port, carrier)):
                    wanted |= dict.fromkeys(overriding.get(header, []))
                    wanted |= self.block((header,), f"service-profile {model.name_for(megabits)}")
                wanted |= self.block((INTERFACE + port,), *["dcbx mode ieee"] * design.advertises)
        return wanted

    def traits(self, link: Terminal, ports: list[str]) -> model.Traits:
        listing = link.send(f"show running-config all interfaces {ports[0]}")
        return {"queue_word": "uc-tx-queue" if "uc-tx-queue" in listing else "tx-queue"}

    def running(self, link: Terminal) -> str:
        return link.send("show running-config")

    def saved(self, link: Terminal) -> str:
        return link.send("show startup-config")

    def speeds(self, link: Terminal) -> dict[str, int | None]:
        return listings.status_table(self, link.send("show interfaces status"))

    def neighbours(self, link: Terminal) -> list[Neighbour]:
        listing = link.send("show lldp neighbors detail")
        parts = re.split(r"(?m)^Interface (\S+) detected \d+ LLDP neighbors:", listing)
        return [
            listings.neighbour_in(port, each)
            for port, text in zip(parts[1::2], parts[2::2])
            for each in re.split(r"(?m)^ {1,3}Neighbor ", text)[1:]
        ]

    def settle(self, link: Terminal, ours_may_be_pending: bool) -> None:
        listing = link.send("show configuration sessions")
        for name, state in re.findall(r"(?m)^[ *]*(\S+) +(pending\w*)", listing):
            if ours_may_be_pending and re.fullmatch(rf"{_SESSION}[\w-]+", name):
                link.send(f"configure session {name} abort")
            elif state != "pending":
                raise Refusal(
                    f"the session {names.printable(name)} is waiting for its commit to be confirmed",
                    "Wait until that is over",
                )

    def stage(
        self, link: Terminal, found: Settings, target: Settings, label: str, seconds: int
    ) -> None:
        link.send(f"configure session {_SESSION}{label}")
        for line in self.commands(found, target):
            link.send(line.strip())
        timer = f"timer {seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        link.send(f"commit {timer}" if seconds else "commit")

    def confirm(self, link: Terminal, label: str) -> None:
        link.send(f"configure session {_SESSION}{label} commit")

    def save(self, link: Terminal, settings: Settings) -> None:
        link.send("write memory")
