"""OS10: from text to settings, and from settings to commands."""

from __future__ import annotations

import re

from ...modes import TOP, Grammar, Mode
from ...outline import Outline

NETWORK, QUEUING = "service-policy input type network-qos", "service-policy output type queuing"
INPUT = "service-policy input type qos"
PFC, QUEUE_MAP = "priority-flow-control mode", "qos-map traffic-class"
KILOBYTE = 1024
HEADER = 32  # OS10 counts this much of the frame in its MTU
_SHARED = "|".join(
    [
        rf"(?:{NETWORK}|{QUEUING}|{INPUT}|{QUEUE_MAP}|trust-map (?:dscp|dot1p)) \S+|ets mode on",
        r"service-policy input type (?:application|control-plane) \S+",
    ]
)
_GRAMMAR = Grammar(
    {
        TOP: Mode(
            understood=r"hostname \S+|default mtu \d+|dcbx enable|qos-rate-adjust -?\d+",
            is_all_qos=False,
        ),
        "interface": Mode(
            r"interface .*",
            understood=rf"{_SHARED}|{PFC} (?:on|off)|flowcontrol (?:transmit|receive) (?:on|off)|random-detect \S+"
            r"|dcbx (?:version|tlv-select|port-role) .*",
            takes=r"service-policy|priority-flow-control|flowcontrol|trust-map|ets|description|mtu|speed"
            rf"|{QUEUE_MAP}$|channel-group|switchport|shutdown|ip(?:v6)? address|vlt-port-channel",
            is_all_qos=False,
        ),
        "system": Mode(
            "system qos",
            understood=rf"{_SHARED}|random-detect (?:ecn|pool \d \S+)|buffer-statistics-tracking"
            r"|(?:pfc-(?:max|shared|shared-headroom)|control-plane)-buffer-size \d+",
            takes="service-policy|trust-map",
        ),
        "wred": Mode(
            r"wred \S+",
            understood=r"random-detect (?:ecn|weight \d+|(?:color \w+ )?minimum-threshold \d+ maximum-threshold \d+ drop-probability \d+)",
            takes="random-detect",
        ),
        "trust map": Mode(
            r"trust (?:dscp|dot1p)-map \S+",
            understood=r"qos-group \d (?:dscp|dot1p) [\d,-]+(?: color \w+)?",
            takes="qos-group",
        ),
        "queue map": Mode(
            rf"{QUEUE_MAP} \S+",
            understood=r"queue \d qos-group [\d,-]+(?: type [mu]cast)?",
            takes="queue",
        ),
        "class map": Mode(r"class-map type (?:qos|queuing|network-qos) .*", understood="match .*"),
        "policy": Mode(r"policy-map type (?:qos|queuing|network-qos) \S+"),
        "class": Mode(
            r"class \S+",
            ("policy",),
            r"pause(?: buffer-size \d+ pause-threshold \d+ resume-threshold \d+)?|pfc-cos [\d,-]+|queue-limit .*"
            r"|bandwidth percent \d+|priority|random-detect \S+|shape .*|set (?:qos-group|dscp|cos|color) .*|police .*",
            "pause|pfc-cos|bandwidth|random-detect|set|trust(?! \\S+-map)",
        ),
        "access list": Mode(
            r"(?:ip|ipv6|mac) access-list .*",
            takes=r"(?:seq \d+ )?(?:permit|deny|remark)",
            is_all_qos=False,
        ),
        "other policy": Mode(
            r"(?:class|policy)-map type (?:application|control-plane) .*|control-plane",
            understood=r"(?:class|match|set|police|service-policy) .*",
            is_all_qos=False,
        ),
    },
    r"(?:no )?(?:qos|priority-flow-control|pfc|pause|dcbx?|ecn|w?red|random-detect|service-policy|flowcontrol"
    r"|class-map|policy-map|trust|ets|buffer|bandwidth percent)\b",
)


class Syntax(Outline):
    name, title = "os10", "Dell OS10"
    port_form, port_example = r"ethernet\d+/\d+/\d+(:\d+)?", "ethernet1/1/1"
    applies, has_watchdog, longest_cable, largest_mtu = False, False, 500, 9216 - HEADER
    setting_forms = "|".join(
        [
            rf"{NETWORK}|{QUEUING}|{INPUT}|set (?:qos-group|dscp)|\S+-buffer-size|random-detect pool \d|{PFC}|{QUEUE_MAP}(?= \S+$)|trust-map \w+|bandwidth percent|pause|pfc-cos",
            r"random-detect(?= \S+$)|flowcontrol \w+|hostname|(?:default )?mtu|speed|channel-group|switchport$|switchport (?:access vlan|mode)",
        ]
    )
    grammar, negatives = _GRAMMAR, "switchport"
    known_tops = (
        r"interface (ethernet|port-channel)|policy-map type |wred |trust \S+-map |system qos"
    )
    always_there = r"system qos"
    object_order = ("wred ", "trust ", "qos-map ", "class-map ", "policy-map ")
    interface_names = ("ethernet", "port-channel", "vlan")

    def spelt_out(self, line: str) -> str:
        line = re.sub(r"^class-map (?!type)", "class-map type qos ", line)
        line = re.sub(r"^(class-map type (?:queuing|network-qos)) match-a\w+", r"\1", line)
        return re.sub(r"^policy-map (?!type)", "policy-map type qos ", line)

    def lines(self, line: str, mode: str | None) -> list[str]:
        if line.startswith(("class type network-qos", "service-policy type ", "qos profile ")):
            raise ValueError("OS10 has no such command")
        return [line]

    def name_of(self, line: str, is_at_top: bool) -> str:
        # At the top this makes a map, and in a port it binds one.
        return line if is_at_top and line.startswith(QUEUE_MAP) else self.setting(line)
