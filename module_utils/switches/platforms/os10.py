"""Dell OS10. It is rendered and audited only, since no safe way of applying is confirmed."""

from __future__ import annotations

import functools
import re
from collections import ChainMap

from ...model.intent import Marking
from .. import listings, model, names
from ..connection import Dialect, Terminal
from ..model import OUR_NAME, PRIORITIES, Audit, Design, Key, Lane, Neighbour, Settings, Wanted
from ..outline import INTERFACE, Outline, blocks_of, children_of, last_word, number_in

_NETWORK, _QUEUING = "service-policy input type network-qos", "service-policy output type queuing"
_PFC, _QUEUE_MAP = "priority-flow-control mode", "qos-map traffic-class"
_HEADER = 32  # OS10 counts this much of the frame in its MTU


class _Reader:
    def __init__(self, settings: Settings) -> None:
        self.blocks, self.children = blocks_of(settings), children_of(settings)
        self.top, self.system = self.blocks[()], self.blocks.get(("system qos",), {})
        # Thousands of ports may share one long policy.
        self.table_once = functools.cache(self._table)
        self.classes_once = functools.cache(self._classes)
        self.audit = Audit({}, last_word(self.top.get("hostname")))
        self.audit.unused = {
            each
            for each in self.top
            if each.startswith(("policy-map type network-qos", "policy-map type queuing"))
        }

    def _follow(self, kind: str, binding: str | None) -> str:
        header = f"{kind} {last_word(binding)}"
        self.audit.unused.discard(header)
        if binding and header not in self.top and last_word(binding) != "default":
            self.audit.missing.add(header)
        return header

    def _table(self, kind: str, binding: str | None, usual: tuple[int, ...]) -> list[int]:
        """From lines like `qos-group 3 dscp 24-31`."""
        lines = self.blocks.get((self._follow(kind, binding),), {})
        table = [0] * len(usual) if lines else list(usual)
        for found in filter(
            None, (re.fullmatch(r"\S+ (\d) \S+ ([\d,-]+)( type ucast)?", line) for line in lines)
        ):
            for each in names.numbers(found[2], 63):
                table[each % len(table)] = int(found[1])
        return table

    def _classes(self, kind: str, binding: str | None) -> dict[int, dict[str, str]]:
        """By the qos-group or the queue that each matches."""
        found = {}
        for header, lines in self.children.get(
            self._follow(f"policy-map type {kind}", binding), {}
        ).items():
            for line in self.blocks.get((self._follow(f"class-map type {kind}", header),), {}):
                found.update(
                    dict.fromkeys(
                        names.numbers(last_word(line)) if line.startswith("match ") else (), lines
                    )
                )
        return found

    def _marking(self, queue: dict[str, str]) -> Marking | None:
        # The word after random-detect names a profile, even when that word is `ecn`.
        profile = self.blocks.get((self._follow("wred", queue.get("random-detect")),), {})
        curve = re.search(
            r"(?m)^random-detect (?:color green )?minimum-threshold (\d+) maximum-threshold (\d+) drop-probability (\d+)",
            "\n".join(profile.values()),
        )
        marks = "random-detect ecn" in (
            profile.get("random-detect"),
            self.system.get("random-detect"),
        )
        return (
            Marking(int(curve[1]) * 1000, int(curve[2]) * 1000, int(curve[3]))
            if curve and marks
            else None
        )

    def port(self, name: str) -> model.Port:
        lines = ChainMap(self.blocks.get((INTERFACE + name,), {}), self.system)
        dscp, pcp = lines.get("trust-map dscp"), lines.get("trust-map dot1p")
        queue_of = self.table_once(_QUEUE_MAP, lines.get(_QUEUE_MAP), tuple(PRIORITIES))
        queues, network = (
            self.classes_once("queuing", lines.get(_QUEUING)),
            self.classes_once("network-qos", lines.get(_NETWORK)),
        )
        is_on = lines.get(_PFC) == f"{_PFC} on"
        pauses = {
            group: names.numbers(last_word(each.get("pfc-cos")))
            for group, each in network.items()
            if is_on and "pause" in each
        }

        def lane(group: int) -> Lane:
            own, paused = queues.get(queue_of[group], {}), pauses.get(group, [])
            pause = group if group in paused else next(iter(paused), None)
            return Lane(
                queue_of[group],
                pause,
                self._marking(own),
                "bytes",
                "priority" in own,
                number_in(own.get("bandwidth percent")),
            )

        paused = any(
            lines.get(f"flowcontrol {way}", "").endswith(" on") for way in ("transmit", "receive")
        )
        policy = model.policy(
            model.trust_of(dscp, pcp),
            self.table_once("trust dscp-map", dscp, tuple(each // 8 for each in range(64))),
            self.table_once("trust dot1p-map", pcp, (1, 0, *range(2, 8)) if pcp else (0,) * 8),
            lane,
            [each for listed in pauses.values() for each in listed],
            marks=any(map(self._marking, queues.values())),
            advertises="dcbx enable" in self.top,
            flaws=(model.LINK_PAUSE,) * (paused and bool(pauses)),
        )
        mtu, bundle = (
            number_in(lines.get("mtu")),
            number_in(lines.get("channel-group"), "channel-group"),
        )
        return model.Port(
            policy,
            mtu and mtu - _HEADER,
            listings.megabits(last_word(lines.get("speed"))),
            f"port-channel{bundle}" if bundle else None,
            last_word(lines.get("switchport access vlan")),
        )


class Os10(Outline):
    name, title = "os10", "Dell OS10"
    network_os = ("os10", "dellos10", "dellemc.os10.os10")
    port_form, port_example = r"ethernet\d+/\d+/\d+(:\d+)?", "ethernet1/1/1"
    dialect = Dialect(
        r"^\s*% ?Error|(?i:syntax error|invalid input|(incomplete|ambiguous) command)",
        ("terminal length 0",),
    )
    applies, has_watchdog, longest_cable, largest_mtu = False, False, 100, 9216 - _HEADER
    indent = " "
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

    def audit(self, settings: Settings) -> Audit:
        reader = _Reader(settings)
        for name in self.interfaces(settings):
            reader.audit.ports[name] = reader.port(name)
        return reader.audit

    def _objects(self, design: Design) -> Wanted:
        intent, own = design.intent, [each.priority for each in design.intent.classes]
        by_pcp = [each if each in own else intent["default"].priority for each in PRIORITIES]
        kind, table = (
            ("dscp", intent.priority_by_dscp()) if intent.trust == "dscp" else ("dot1p", by_pcp)
        )
        entries = {
            group: names.folded(at for at, each in enumerate(table) if each == group)
            for group in sorted(set(table))
        }
        wanted = self.block((), *["dcbx enable"] * design.advertises)
        wanted.update(
            self.block(
                (f"trust {kind}-map {OUR_NAME}",),
                *(f"qos-group {group} {kind} {listed}" for group, listed in entries.items()),
            )
        )
        wanted.update(
            self.block(
                (f"{_QUEUE_MAP} {OUR_NAME}",),
                *(f"queue {each} qos-group {each}" for each in PRIORITIES),
            )
        )
        for priority in intent.lossless_priorities:
            wanted.update(
                self.block(
                    (f"class-map type network-qos {OUR_NAME}-PFC{priority}",),
                    f"match qos-group {priority}",
                )
            )
            wanted.update(
                self.block(
                    (
                        f"policy-map type network-qos {OUR_NAME}-PFC",
                        f"class {OUR_NAME}-PFC{priority}",
                    ),
                    "pause",
                    f"pfc-cos {priority}",
                )
            )
        for megabits in design.ports_by_speed():
            name, marking = f"{OUR_NAME}-{model.speed_name(megabits)}", intent.marking(megabits)
            curve = f"minimum-threshold {round(marking.minimum / 1000)} maximum-threshold {round(marking.maximum / 1000)} drop-probability {marking.probability}"
            wanted.update(
                self.block(
                    (f"wred {name}",), f"random-detect color green {curve}", "random-detect ecn"
                )
                if design.marked
                else {}
            )
            for each in intent.classes:
                wanted.update(
                    self.block(
                        (f"class-map type queuing {OUR_NAME}-Q{each.priority}",),
                        f"match queue {each.priority}",
                    )
                )
                lines = [
                    "priority" if each.strict else f"bandwidth percent {each.share}",
                    *[f"random-detect {name}"] * each.ecn,
                ]
                wanted.update(
                    self.block(
                        (f"policy-map type queuing {name}", f"class {OUR_NAME}-Q{each.priority}"),
                        *lines,
                    )
                )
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
            lines += [f"{_QUEUING} {OUR_NAME}-{model.speed_name(megabits)}", "ets mode on"]
            wanted.update(self.block((INTERFACE + port,), *lines))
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
