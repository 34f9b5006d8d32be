"""Dell OS10. It is rendered and audited only, since no safe way of applying is confirmed."""

from __future__ import annotations

import functools
import re
from collections import ChainMap

from ...model.intent import Marking
from .. import listings, model, names, outline
from ..connection import Dialect, Terminal
from ..model import OUR_NAME, PRIORITIES, Audit, Design, Key, Lane, Neighbour, Settings, Wanted
from ..outline import INTERFACE, Outline, last_word, number_in

_NETWORK, _QUEUING = "service-policy input type network-qos", "service-policy output type queuing"
_PFC, _QUEUE_MAP = "priority-flow-control mode", "qos-map traffic-class"
_HEADER = 32  # OS10 counts this much of the frame in its MTU


class _Reader(outline.Reader):
    policies = ("policy-map type network-qos", "policy-map type queuing")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # Thousands of ports may share one long policy.
        self.table_once = functools.cache(self._table)
        self.classes_once = functools.cache(self._classes)

    def _follow(self, kind: str, binding: str | None) -> str:
        name = last_word(binding)
        return self.follow(f"{kind} {name}", bool(binding) and name != "default")

    def _table(self, kind: str, binding: str | None, usual: tuple[int, ...]) -> list[int]:
        """From lines like `qos-group 3 dscp 24-31`."""
        lines = self.block(self._follow(kind, binding))
        table = [0] * len(usual) if lines else list(usual)
        for line in lines:
            if found := re.fullmatch(r"\S+ (\d) \S+ ([\d,-]+)( type ucast)?", line):
                for each in names.numbers(found[2], 63):
                    table[each % len(table)] = int(found[1])
        return table

    def _classes(self, kind: str, binding: str | None) -> dict[int, dict[str, str]]:
        """By the qos-group or the queue that each matches."""
        found: dict[int, dict[str, str]] = {}
        policy = self._follow(f"policy-map type {kind}", binding)
        for header, lines in self.children.get(policy, {}).items():
            for line in self.block(self._follow(f"class-map type {kind}", header)):
                if line.startswith("match "):
                    found |= dict.fromkeys(names.numbers(last_word(line)), lines)
        return found

    def _marking(self, queue: dict[str, str]) -> Marking | None:
        # The word after random-detect names a profile, even when that word is `ecn`.
        profile = self.block(self._follow("wred", queue.get("random-detect")))
        curve = re.search(
            r"(?m)^random-detect (?:color green )?minimum-threshold (\d+) maximum-threshold (\d+) drop-probability (\d+)",
            "\n".join(profile.values()),
        )
        marks = any(
            each.get("random-detect") == "random-detect ecn" for each in (profile, self.system)
        )
        if not curve or not marks:
            return None
        return Marking(int(curve[1]) * 1000, int(curve[2]) * 1000, int(curve[3]))

    def port(self, name: str) -> model.Port:
        lines = ChainMap(self.block(INTERFACE + name), self.system)
        dscp, pcp = lines.get("trust-map dscp"), lines.get("trust-map dot1p")
        queue_of = self.table_once(_QUEUE_MAP, lines.get(_QUEUE_MAP), tuple(PRIORITIES))
        queues = self.classes_once("queuing", lines.get(_QUEUING))
        network = self.classes_once("network-qos", lines.get(_NETWORK))
        is_on = lines.get(_PFC) == f"{_PFC} on"
        pauses = {
            group: names.numbers(last_word(each.get("pfc-cos")))
            for group, each in network.items()
            if is_on and "pause" in each
        }

        def lane(group: int) -> Lane:
            own, paused = queues.get(queue_of[group], {}), pauses.get(group, [])
            pause = group if group in paused else next(iter(paused), None)
            share = number_in(own.get("bandwidth percent"))
            return Lane(
                queue_of[group], pause, self._marking(own), "bytes", "priority" in own, share
            )

        flow_control = (lines.get(f"flowcontrol {way}", "") for way in ("transmit", "receive"))
        paused = any(each.endswith(" on") for each in flow_control)
        policy = model.policy(
            model.trust_of(dscp, pcp),
            self.table_once("trust dscp-map", dscp, tuple(each // 8 for each in range(64))),
            self.table_once("trust dot1p-map", pcp, (1, 0, *range(2, 8)) if pcp else (0,) * 8),
            lane,
            [each for listed in pauses.values() for each in listed],
            marks=any(map(self._marking, queues.values())),
            advertises="dcbx enable" in self.top,
            flaws=[model.LINK_PAUSE] * (paused and bool(pauses)),
        )
        mtu, bundle = number_in(lines.get("mtu")), outline.bundle_in(lines, "port-channel")
        return outline.port_in(lines, policy, mtu and mtu - _HEADER, bundle)


class Os10(Outline):
    name, title = "os10", "Dell OS10"
    network_os = ("os10", "dellos10", "dellemc.os10.os10")
    port_form, port_example = r"ethernet\d+/\d+/\d+(:\d+)?", "ethernet1/1/1"
    dialect = Dialect(
        r"^\s*% ?Error|(?i:syntax error|invalid input|(incomplete|ambiguous) command)",
        ("terminal length 0",),
    )
    applies, has_watchdog, longest_cable, largest_mtu = False, False, 100, 9216 - _HEADER
    reader, indent = _Reader, " "
    setting_forms = "|".join(
        [
            rf"{_NETWORK}|{_QUEUING}|{_PFC}|{_QUEUE_MAP}(?= \S+$)|trust-map \w+|bandwidth percent|pause|pfc-cos",
            r"random-detect(?= \S+$)|flowcontrol \w+|hostname|mtu|speed|channel-group|switchport access vlan",
        ]
    )
    nested_only = rf"service-policy |{_PFC} |pfc-cos |trust-map "
    known_tops = (
        r"interface (ethernet|port-channel)|policy-map type |wred |trust \S+-map |system qos"
    )
    always_there = r"system qos"
    object_order = ("wred ", "trust ", "qos-map ", "class-map ", "policy-map ")
    interface_names = ("ethernet", "port-channel")

    def lines(self, line: str, around: Key) -> list[str]:
        if line.startswith(("class type network-qos", "service-policy type ", "qos profile ")):
            raise ValueError("OS10 has no such command")
        return [line]

    def key_of(self, around: Key, line: str) -> Key:
        # At the top this makes a map, and in a port it binds one.
        return (
            (line,) if not around and line.startswith(_QUEUE_MAP) else super().key_of(around, line)
        )

    def _objects(self, design: Design) -> Wanted:
        intent, table = design.intent, design.intent.priority_by_trust()
        kind = "dscp" if intent.trust == "dscp" else "dot1p"
        wanted = self.block((), *["dcbx enable"] * design.advertises)
        for group in sorted(set(table)):
            listed = names.folded(at for at, each in enumerate(table) if each == group)
            wanted |= self.block(
                (f"trust {kind}-map {OUR_NAME}",), f"qos-group {group} {kind} {listed}"
            )
        for queue in PRIORITIES:
            wanted |= self.block((f"{_QUEUE_MAP} {OUR_NAME}",), f"queue {queue} qos-group {queue}")
        for priority in intent.lossless_priorities:
            name, policy = (
                f"{OUR_NAME}-PFC{priority}",
                f"policy-map type network-qos {OUR_NAME}-PFC",
            )
            wanted |= self.block(
                (f"class-map type network-qos {name}",), f"match qos-group {priority}"
            )
            wanted |= self.block((policy, f"class {name}"), "pause", f"pfc-cos {priority}")
        for megabits in design.ports_by_speed():
            name, marking = model.name_for(megabits), intent.marking(megabits)
            curve = f"random-detect color green minimum-threshold {round(marking.minimum / 1000)} maximum-threshold {round(marking.maximum / 1000)} drop-probability {marking.probability}"
            if design.marked:
                wanted |= self.block((f"wred {name}",), curve, "random-detect ecn")
            for each in intent.classes:
                own = f"{OUR_NAME}-Q{each.priority}"
                wanted |= self.block(
                    (f"class-map type queuing {own}",), f"match queue {each.priority}"
                )
                lines = ["priority" if each.strict else f"bandwidth percent {each.share}"]
                lines += [f"random-detect {name}"] * each.ecn
                wanted |= self.block((f"policy-map type queuing {name}", f"class {own}"), *lines)
        return wanted

    def wanted(self, design: Design, theirs: Settings, audit: Audit) -> Wanted:
        intent, wanted = design.intent, self._objects(design)
        for port, megabits in design.ports.items():
            lines = ["mtu 9216"] * self.is_too_small(port, design, audit)
            lines += ["flowcontrol receive off", "flowcontrol transmit off"]
            lines += [
                f"trust-map {'dscp' if intent.trust == 'dscp' else 'dot1p'} {OUR_NAME}",
                f"{_QUEUE_MAP} {OUR_NAME}",
            ]
            lines += [f"{_NETWORK} {OUR_NAME}-PFC", f"{_PFC} on"] * bool(intent.lossless_priorities)
            lines += [f"{_QUEUING} {model.name_for(megabits)}", "ets mode on"]
            wanted |= self.block((INTERFACE + port,), *lines)
        return wanted

    def running(self, link: Terminal) -> str:
        return link.send("show running-configuration")

    def saved(self, link: Terminal) -> None:
        return None

    def speeds(self, link: Terminal) -> dict[str, int | None]:
        return listings.status_table(self, link.send("show interface status"))

    def neighbours(self, link: Terminal) -> list[Neighbour]:
        columns = ("Loc PortID", "Rem Host Name", "Rem Chassis Id", "Rem Port Id")
        return listings.neighbour_table(link.send("show lldp neighbors"), *columns)
