"""Cisco NX-OS on a Nexus 9000 with eight queues. Lines take effect at once, and nothing reverts."""

from __future__ import annotations

import functools
import re
from collections import ChainMap

from ...model import headroom
from ...model.intent import Intent
from .. import listings, model, names, outline
from ..connection import Dialect, Rejected, Terminal
from ..model import OUR_NAME, PRIORITIES, Audit, Design, Key, Lane, Neighbour, Settings, Wanted
from ..outline import INTERFACE, Outline, last_word, marking_in, number_in, thresholds

_SYSTEM = "system qos"
_NETWORK, _QUEUING, _INPUT = (
    f"service-policy type {each}" for each in ("network-qos", "queuing output", "qos input")
)
_PFC, _WATCHDOG = "priority-flow-control mode", "priority-flow-control watch-dog-interval"
_SHARE = "bandwidth remaining percent"
_CHECKPOINT = "bootflash:shorttail-checkpoint"
_STRICT_LEVELS, _CABLE_COVERED = 3, 100
_DEFAULTS = {
    _PFC: f"{_PFC} auto",
    _WATCHDOG: f"{_WATCHDOG} off",
    "mtu": "mtu 1500",
    **{f"flowcontrol {way}": f"flowcontrol {way} off" for way in ("send", "receive")},
}


def _network_class(group: int) -> str:
    return f"class type network-qos c-8q-nq{group or '-default'}"


def _queue_class(group: int) -> str:
    return f"class type queuing c-out-8q-q{group or '-default'}"


class _Reader(outline.Reader):
    policies = ("policy-map type",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # Thousands of ports may share one long policy.
        self.by_group_once = functools.cache(self._by_group)
        self.matches_once = functools.cache(self._matches)
        self.classified_once = functools.cache(self._classified)
        self.audit.unused = {each for each in self.audit.unused if "control-plane" not in each}
        self.network = self._by_group("network-qos", self.system.get(_NETWORK))

    def _classes(self, kind: str, binding: str | None) -> dict[str, dict[str, str]]:
        name = re.sub(r" no-stats$", "", binding or "").rpartition(" ")[2]
        is_users = bool(name) and not name.startswith("default-")
        header = self.follow(f"policy-map type {kind} {name}", is_users)
        inner = self.children.get(header, {})
        return {each: {} for each in self.block(header) if each.startswith("class ")} | inner

    def _by_group(self, kind: str, binding: str | None) -> dict[int, dict[str, str]]:
        """The classes of a policy that goes by qos-group. Older models let users define them."""
        found = {}
        for header, lines in self._classes(kind, binding).items():
            name = last_word(header)
            matches = self.block(f"class-map type {kind} {name}")
            own = [number_in(line) for line in matches if line.startswith("match qos-group")]
            fixed = re.fullmatch(r"(?:c-.*q|class)(\d|-default)", name)
            for group in own or ([0 if fixed[1] == "-default" else int(fixed[1])] if fixed else []):
                found[group or 0] = lines
        return found

    def _matches(self, name: str) -> tuple[set[int], set[int]] | None:
        """A class's DSCPs and priorities, or None if it goes by more than that."""
        headers = [f"class-map type qos match-{how} {name}" for how in ("any", "all")]
        header = next((each for each in headers if each in self.top), None)
        if not header:
            self.audit.missing.add(f"class-map type qos {name}")
        lines = [line.split() for line in self.block(header or "") if line.startswith("match ")]
        values = {
            kind: {int(words[2]) for words in lines if words[1] == kind}
            for kind in ("dscp", "cos", "precedence")
        }
        dscps = values["dscp"] | {
            step * 8 + low for step in values["precedence"] for low in range(8)
        }
        needs_both = header == headers[1] and dscps and values["cos"]
        if needs_both or any(words[1] not in values for words in lines):
            return None
        return dscps, values["cos"]

    def _classified(self, binding: str) -> tuple[list[int], list[int], list[str]]:
        groups, caveats = {}, []
        for header, lines in self._classes("qos", binding).items():
            groups[last_word(header)] = number_in(lines.get("set qos-group")) or 0
        rest = groups.pop("class-default", 0)
        of_dscp, of_pcp = [rest] * 64, [rest] * 8
        for name, group in reversed(groups.items()):  # the first wins
            matches = self.matches_once(name)
            if matches is None:
                caveats.append(
                    f"the class {name} goes by more than DSCP or CoS, and {model.NOT_FOLLOWED}"
                )
            for table, values in zip((of_dscp, of_pcp), matches or ()):
                for value in values:
                    table[value] = group
        return of_dscp, of_pcp, caveats

    def paused(self, group: int) -> list[int]:
        line = self.network.get(group, {}).get("pause", "")
        found = re.search(r"pfc-cos ([\d,-]+)", line)
        return names.numbers(found[1]) if found else [group] * ("no-drop" in line)

    def port(self, name: str) -> model.Port:
        own = self.block(INTERFACE + name)
        bundle = outline.bundle_in(own, "port-channel")
        lines = ChainMap(self.block(INTERFACE + bundle) if bundle else {}, own, self.system)
        of_dscp, of_pcp, caveats = self.classified_once(lines.get(_INPUT, ""))
        queues = self.by_group_once("queuing", lines.get(_QUEUING))
        mode = lines.get(_PFC, f"{_PFC} auto").split()[2:]
        offered = [each for group in self.network for each in self.paused(group)]
        if mode[0] == "auto" and offered:
            caveats = [*caveats, "its PFC is on auto, so it is on only if DCBX agrees"]
        pfc = offered if mode[0] == "on" else []

        def lane(group: int) -> Lane:
            own = queues.get(group, {})
            share = number_in(own.get(_SHARE) or own.get("bandwidth percent"))
            pause = next(iter(self.paused(group)), None) if pfc else None
            marking, unit = marking_in(own.get("random-detect", ""))
            return Lane(group, pause, marking, unit, "priority" in own, share)

        policy = model.policy(
            model.trust_of(len(set(of_dscp)) > 1, len(set(of_pcp)) > 1),
            of_dscp,
            of_pcp,
            lane,
            pfc,
            marks=any(marking_in(each.get("random-detect", ""))[0] for each in queues.values()),
            watchdog=_WATCHDOG in self.top and _WATCHDOG in lines,
            advertises=mode[0] == "auto" or "send-tlv" in mode,
            link_pause=any(f"flowcontrol {way}" in lines for way in ("send", "receive")),
            caveats=caveats,
        )
        # A lossless class has an MTU of its own.
        lossless = [each for group, each in self.network.items() if pfc and self.paused(group)]
        mtu = min(number_in(each.get("mtu")) or 1500 for each in (lines, *lossless))
        return outline.port_in(lines, policy, mtu, bundle)


class Nxos(Outline):
    name, title = "nxos", "Cisco NX-OS"
    network_os = ("nxos", "cisco.nxos.nxos")
    port_form, port_example = r"Ethernet\d+(/\d+){1,2}", "Ethernet1/1"
    dialect = Dialect(
        r"^\s*% |^ERROR|(?i:invalid .*at '\^'|syntax error|permission denied|unable to|failed|no free banks|insufficient)",
        ("terminal length 0", "terminal width 511", "terminal dont-ask"),
    )
    reader = _Reader
    setting_forms = "|".join(
        [
            rf"{_NETWORK}|{_QUEUING}|{_INPUT}|{_PFC}|{_WATCHDOG}|{_SHARE}|bandwidth percent",
            r"pause|priority(?=$| level)|random-detect(?= minimum)|set qos-group|flowcontrol (?:send|receive)",
            r"hostname|switchname|mtu|speed|channel-group|switchport access vlan",
        ]
    )
    nested_only = rf"service-policy |{_PFC} |pause |set qos-group|class type "
    known_tops = r"interface (Ethernet|port-channel|mgmt)|(policy|class)-map type |system qos"
    always_there = rf"{_SYSTEM}|class type (network-qos|queuing) c-\S+"
    removed_first = rf"service-policy|{_SHARE}|pause|priority$"
    object_order = ("class-map ", "policy-map ", _SYSTEM)
    interface_names = ("Ethernet", "port-channel")

    def lines(self, line: str, around: Key) -> list[str]:
        if not around and line.startswith(
            ("qos profile ", "qos map dscp", "trust dot1p-map", "trust dscp-map")
        ):
            raise ValueError("NX-OS has no such command")
        found = re.fullmatch(r"match (dscp|cos|precedence) ([\w, -]+)", line)
        if found and around and around[0].startswith("class-map type qos"):
            values = names.numbers(found[2], 63 if found[1] == "dscp" else 7)
            return [f"match {found[1]} {each}" for each in values]
        # What may be left out of a command.
        line = re.sub(
            r"^class-map (?:type qos )?(?!type)(match-a\w+ )?",
            lambda each: f"class-map type qos {each[1] or 'match-all '}",
            line,
        )
        line = re.sub(r"^policy-map (?!type)", "policy-map type qos ", line)
        line = re.sub(r"^service-policy input", _INPUT, line)
        return [re.sub(r"^class type qos ", "class ", line)]

    def default(self, key: Key) -> str | None:
        return _DEFAULTS.get(key[-1])

    def is_free(self, key: Key, theirs: Settings) -> bool:
        stock = key[0] == _SYSTEM and last_word(theirs[key]).startswith("default-")
        return stock or super().is_free(key, theirs) or (key[-1] == _PFC and " on" in theirs[key])

    def _groups(self, intent: Intent) -> dict[str, int]:
        """Strict queues run from 7 downwards, and what no class matches is in group 0."""
        default, others = intent["default"], intent.matched
        strict = sorted((each for each in others if each.strict), key=lambda each: -each.priority)
        if default.strict or len(strict) > _STRICT_LEVELS:
            raise self.cannot(
                f"a strict default class, or more than {_STRICT_LEVELS} strict classes",
                "Give that class a share",
            )
        groups = {"default": 0, **{each.name: 7 - level for level, each in enumerate(strict)}}
        shared = [each for each in others if not each.strict]
        for each in sorted(shared, key=lambda each: not each.lossless):
            choices = (each.priority, *PRIORITIES)
            groups[each.name] = next(group for group in choices if group not in groups.values())
        for each in intent.classes:
            if each.lossless and groups[each.name] != each.priority:
                raise self.cannot(
                    f"the lossless class {each.name} on priority {each.priority}, as its queue would be {groups[each.name]}",
                    "Queue 0 is for the default class and the highest are for strict ones: choose a priority between",
                )
        return groups

    def _classifier(self, intent: Intent, groups: dict[str, int]) -> Wanted:
        policy = f"policy-map type qos {OUR_NAME}-IN"
        wanted = self.block((policy,))
        for each in intent.matched:
            name = f"{OUR_NAME}-{each.priority}"  # a user's name for it never reaches the switch
            match = f"dscp {each.dscp}" if intent.trust == "dscp" else f"cos {each.priority}"
            wanted |= self.block((f"class-map type qos match-any {name}",), f"match {match}")
            wanted |= self.block((policy, f"class {name}"), f"set qos-group {groups[each.name]}")
        return wanted

    def _network(self, design: Design, groups: dict[str, int], theirs: Settings) -> Wanted:
        """The switch has one such policy. Someone else's stays, if it pauses what ours would."""
        intent, reader = design.intent, _Reader(theirs)
        pauses = {groups[each.name]: [each.priority] * each.lossless for each in intent.classes}
        roomy = all(
            (number_in(reader.network.get(each, {}).get("mtu")) or 1500) >= design.mtu
            for each in intent.lossless_priorities
        )
        pauses_alike = all(reader.paused(group) == each for group, each in pauses.items())
        if not intent.lossless_priorities or (roomy and pauses_alike):
            return {}
        header, buffer = f"policy-map type network-qos {OUR_NAME}", ""
        if intent.cable_metres > _CABLE_COVERED:
            fastest, mtu = max(design.ports.values()), self.largest_mtu
            room = headroom.headroom(fastest, mtu, intent.cable_metres, headroom.SPECTRUM_4)
            buffer = f" buffer-size {room + 4 * mtu} pause-threshold {4 * mtu} resume-threshold {2 * mtu}"
        wanted = self.block((_SYSTEM,), f"{_NETWORK} {OUR_NAME}")
        for group, paused in sorted(pauses.items(), reverse=True):
            lines = [f"mtu {self.largest_mtu}"]
            lines += [f"pause{buffer} pfc-cos {each}" for each in paused]
            wanted |= self.block((header, _network_class(group)), *lines)
        return wanted

    def _queuing(self, intent: Intent, megabits: int, groups: dict[str, int]) -> Wanted:
        header = f"policy-map type queuing {model.name_for(megabits)}"
        marking = intent.marking(megabits)
        classes = {groups[each.name]: each for each in intent.classes}
        wanted: Wanted = {}
        for group in reversed(PRIORITIES):
            each = classes.get(group)
            share = f"{_SHARE} {each.share if each else 0}"
            lines = [f"priority level {8 - group}" if each and each.strict else share]
            if each and each.ecn:
                lines.append(
                    f"random-detect {thresholds(marking)} drop-probability {marking.probability} weight 0 ecn"
                )
            wanted |= self.block((header, _queue_class(group)), *lines)
        return wanted

    def wanted(self, design: Design, theirs: Settings, audit: Audit) -> Wanted:
        intent, groups = design.intent, self._groups(design.intent)
        wanted = {**self._classifier(intent, groups), **self._network(design, groups, theirs)}
        wanted |= self.block((), *[f"{_WATCHDOG} on"] * design.watches)
        mode = f"on{' send-tlv' * design.advertises}" if intent.lossless_priorities else "off"
        for megabits, ports in design.ports_by_speed().items():
            wanted |= self._queuing(intent, megabits, groups)
            for port in ports:
                header = INTERFACE + self.carrier(port, design, audit)
                lines = [f"{_INPUT} {OUR_NAME}-IN", f"{_QUEUING} {model.name_for(megabits)}"]
                if (number_in(theirs.get((header, "mtu"))) or 1500) < design.mtu:
                    lines.append(f"mtu {self.largest_mtu}")
                lines += [f"{_WATCHDOG} on"] * design.watches
                if not theirs.get((header, _PFC), "").startswith(f"{_PFC} {mode}"):
                    lines.append(f"{_PFC} {mode}")
                wanted |= self.block((header,), *lines)
                wanted |= {(header, f"flowcontrol {way}"): None for way in ("send", "receive")}
        return wanted

    def remarks(self, design: Design) -> list[str]:
        beyond = design.intent.lossless_priorities and design.intent.cable_metres > _CABLE_COVERED
        return [
            "Its headroom is computed for the most wasteful buffer that is known, not for this chip."
        ] * bool(beyond)

    def running(self, link: Terminal) -> str:
        return link.send("show running-config")

    def saved(self, link: Terminal) -> str:
        return link.send("show startup-config")

    def speeds(self, link: Terminal) -> dict[str, int | None]:
        return listings.status_table(self, link.send("show interface status"))

    def neighbours(self, link: Terminal) -> list[Neighbour]:
        try:
            listing = link.send("show lldp neighbors detail")
        except Rejected as error:
            if "No neighbour information" not in error.cause:
                raise
            return []
        return [
            listings.neighbour_in(local[1], each)
            for each in re.split(r"(?m)^(?=Chassis id:)", listing)
            if (local := re.search(r"(?m)^Local Port id: (\S+)", each))
        ]

    def counters(self, link: Terminal, ports: list[str]) -> dict[str, dict[str, int]]:
        listing = link.send("show interface priority-flow-control")
        rows = re.findall(r"(?m)^(\S+) +\w+ +(?:Off|On +\(\w+\)) +(\d+) +(\d+)", listing)
        return {
            port: {"pauses_received": int(received), "pauses_sent": int(sent)}
            for port, received, sent in rows
        }

    def stage(
        self, link: Terminal, found: Settings, target: Settings, label: str, seconds: int
    ) -> None:
        if seconds:  # for an engineer at the console; our own way back touches our lines alone
            link.send(f"checkpoint file {_CHECKPOINT}-{label}", 300)
        link.send("configure terminal")
        for line in self.commands(found, target):
            link.send(line.strip())
        link.send("end")

    def settle(self, link: Terminal, ours_may_be_pending: bool) -> None:
        if ours_may_be_pending:
            listing = link.send("dir bootflash:")
            for name in re.findall(r"(?m)\s(shorttail-checkpoint-[\w-]+)\s*$", listing):
                link.send(f"delete bootflash:{name}")

    def confirm(self, link: Terminal, label: str) -> None:
        link.send(f"delete {_CHECKPOINT}-{label}")

    def save(self, link: Terminal, settings: Settings) -> None:
        link.send("copy running-config startup-config", 300)
