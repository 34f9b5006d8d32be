"""NX-OS: from text to settings, and from settings to commands."""

from __future__ import annotations

import re

from ... import names
from ...model import Key, Settings, Wanted
from ...modes import TOP, Block, Grammar, Mode
from ...outline import Outline

SYSTEM = "system qos"
NETWORK, QUEUING, INPUT = (
    f"service-policy type {each}" for each in ("network-qos", "queuing output", "qos input")
)
PFC, WATCHDOG = "priority-flow-control mode", "priority-flow-control watch-dog-interval"
INHERIT = "inherit port-profile"
SHARE = "bandwidth remaining percent"
_DEFAULTS = {
    PFC: f"{PFC} auto",
    WATCHDOG: f"{WATCHDOG} off",
    "mtu": "mtu 1500",
    **{f"flowcontrol {way}": f"flowcontrol {way} off" for way in ("send", "receive")},
}

_SIZE = r"\d+ (?:[km]?bytes|packets|[mu]s)"
_RED = "|".join(
    [
        rf"random-detect(?: minimum-threshold {_SIZE} maximum-threshold {_SIZE}(?: drop-probability \d+)?(?: weight \d+)?(?: cap-average)?"
        r"| threshold (?:burst|mesh)-optimized)?(?: ecn)?",
        rf"random-detect non-ecn .*|afd queue-desired {_SIZE}(?: ecn)?",
    ]
)
_BUFFER = r"buffer-size \d+ pause-threshold \d+ resume-threshold \d+"
_BINDING = r"service-policy type (?:qos|queuing) (?:in|out)put \S+(?: no-stats)?"
_OF_A_PORT = "|".join(
    [
        rf"{_BINDING}|{PFC} (?:auto|on|off)(?: send-tlv)?|flowcontrol (?:send|receive) (?:on|off|desired)",
        rf"{WATCHDOG} (?:on|off)(?: disable-action| interface-multiplier \d+)*|priority-flow-control long-distance",
    ]
)
_STARTS_IN_A_PORT = (
    rf"service-policy(?! type network)|{PFC}|priority-flow-control$|flowcontrol|{INHERIT}|description|mtu|speed"
    r"|channel-group|switchport|shutdown|ip(?:v6)? address|vpc(?! domain)|qos-mode|state enabled"
)
_GRAMMAR = Grammar(
    {
        TOP: Mode(
            understood=r"(?:host|switch)name \S+|system (?:jumbomtu \d+|default switchport)|qos statistics|copp profile .*"
            rf"|{WATCHDOG} \w+|priority-flow-control (?:watch-dog|auto-restore|fixed-restore) .*"
            r"|priority-flow-control override-interface mode off|hardware qos ing-pg-hdrm-reserve percent \d+"
            r"|hardware qos (?:ns-buffer-profile|ns-mcq3-alias|etrap|afd profile|min-buffer|burst-detect|oq-stats)\b.*",
            is_all_qos=False,
        ),
        "interface": Mode(
            r"interface .*|port-profile (?:type \S+ )?\S+|vlan configuration [\d,-]+",
            understood=rf"{_OF_A_PORT}|qos-mode (?:pipe|uniform)",
            takes=_STARTS_IN_A_PORT,
            is_all_qos=False,
        ),
        "system": Mode(
            SYSTEM, understood=rf"{_BINDING}|{NETWORK} \S+|fex .*", takes="service-policy"
        ),
        "class map": Mode(r"class-map type (?:qos|queuing|network-qos) .*", understood="match .*"),
        "policy": Mode(r"policy-map type (?:qos|queuing|network-qos) .*"),
        "network class": Mode(
            r"class type network-qos \S+",
            ("policy",),
            rf"mtu \d+|pause(?: no-drop)?(?: {_BUFFER})?(?: pfc-cos [\d,-]+)?(?: no-drop)?(?: receive)?"
            r"|congestion-control (?:tail-drop|(?:random-detect )?ecn|random-detect)(?: threshold \S+)?(?: ecn| forward-nonecn)?"
            r"|match (?:cos|qos-group) .*|set cos \d|multicast-optimize|queue-limit .*|dpp set-qos-group \d",
            "mtu|pause|congestion-control",
        ),
        "queuing class": Mode(
            r"class type queuing \S+",
            ("policy",),
            rf"priority(?: level \d)?|bandwidth (?:remaining )?percent \d+|{_RED}|shape .*|queue-limit .*|pause {_BUFFER}",
            "priority|bandwidth|random-detect|afd|pause",
        ),
        "class": Mode(
            r"class \S+",
            ("policy",),
            r"set (?:qos-group|dscp|cos|precedence|dlb) .*|police .*",
            "set",
        ),
        "access list": Mode(
            r"(?:ip|ipv6|mac) access-list .*",
            takes=r"(?:\d+ )?(?:permit|deny|remark)",
            is_all_qos=False,
        ),
        "control plane": Mode(
            r"(?:class|policy)-map type (?:control-plane|psp) .*|control-plane",
            understood=r"(?:class|match|set|police|service-policy|logging) .*",
            is_all_qos=False,
        ),
    },
    r"(?:no )?(?:(?:mls |hardware )?qos|priority-flow-control|pfc|pause|dcbx?|ecn|w?red|random-detect|service-policy|flowcontrol"
    r"|class-map|policy-map|class type|buffer|untagged cos|hardware profile (?:pfc|buffer(?! (?:info|monitor))))\b",
)


class Syntax(Outline):
    name, title = "nxos", "Cisco NX-OS"
    port_form, port_example = r"Ethernet\d+(/\d+){1,2}", "Ethernet1/1"
    setting_forms = "|".join(
        [
            rf"{NETWORK}|service-policy type queuing input|{QUEUING}|{INPUT}|{PFC}|{WATCHDOG}|{SHARE}|bandwidth percent",
            r"pause|priority(?=$| level)|random-detect(?! non-ecn)|afd|congestion-control|set (?:qos-group|dscp)|flowcontrol (?:send|receive)",
            r"hostname|switchname|mtu|speed|channel-group|switchport$|switchport (?:access vlan|mode)|inherit port-profile",
        ]
    )
    grammar, negatives = _GRAMMAR, "switchport"
    bears_on_all = r"interface (Vlan|nve)|vlan configuration"
    known_tops = (
        r"interface (Ethernet|port-channel|mgmt)|(policy|class)-map type |system qos|port-profile "
    )
    always_there = rf"{SYSTEM}|class type (network-qos|queuing) c-\S+"
    removed_first = rf"service-policy|{SHARE}|pause|priority$"
    object_order = ("class-map ", "policy-map ", SYSTEM)
    interface_names = ("Ethernet", "port-channel", "Vlan")

    def spelt_out(self, line: str) -> str:
        line = re.sub(
            r"^class-map (?:type qos )?(?!type)(match-a\w+ )?",
            lambda each: f"class-map type qos {each[1] or 'match-all '}",
            line,
        )
        line = re.sub(r"^(class-map type (?:queuing|network-qos)) match-any", r"\1", line)
        line = re.sub(
            r"^policy-map (?:type qos )?(?:match-first )?(?!type)", "policy-map type qos ", line
        )
        line = re.sub(r"^service-policy (?=(in|out)put)", "service-policy type qos ", line)
        return re.sub(r"^class type qos ", "class ", line)

    def lines(self, line: str, mode: str | None) -> list[str]:
        if mode == TOP and re.match(r"qos profile |qos map dscp|trust (dot1p|dscp)-map", line):
            raise ValueError("NX-OS has no such command")
        found = re.fullmatch(r"match (dscp|cos|precedence) ([\w, -]+)", line)
        if not found or mode != "class map":
            return [line]
        values = names.numbers(found[2], 63 if found[1] == "dscp" else 7)
        return [f"match {found[1]} {each}" for each in values]

    def as_defined(self, line: str, top: Block) -> str:
        other = line.replace("class-map type qos match-all ", "class-map type qos match-any ")
        return other if other in top.inner else line

    def keeps_negation(self, block: Block, name: str) -> bool:
        overrides = (
            INHERIT in block.inner and name != INHERIT and re.fullmatch(self.setting_forms, name)
        )
        return bool(overrides) or super().keeps_negation(block, name)

    def default(self, key: Key) -> str | None:
        return _DEFAULTS.get(key[-1])

    def plain(self, settings: Settings | Wanted) -> Settings:
        """Under a port profile, a default value overrides the profile's."""
        return {
            key: value
            for key, value in settings.items()
            if value is not None and (value != self.default(key) or (key[0], INHERIT) in settings)
        }
