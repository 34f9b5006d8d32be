"""EOS: from text to settings, and from settings to commands."""

from __future__ import annotations

import re

from ... import names
from ...blocks import INTERFACE
from ...model import OUR_NAME, PRIORITIES, Key
from ...modes import TOP, Grammar, Mode
from ...outline import Outline

PFC = "priority-flow-control"
WATCHDOG = f"{PFC} pause watchdog"
TIMEOUT = f"{WATCHDOG} default timeout"
MMU = "platform trident mmu queue profile"
RED, RED_BY_DELAY = "random-detect ecn minimum-threshold", "random-detect ecn delay"
GLOBAL_RED = "qos random-detect ecn global-buffer"
LARGEST_MTU = 9214
_MAP = re.compile(
    r"(qos map (dscp|cos|traffic-class)) ([\w ,-]+) (to (?:traffic-class|tx-queue).*)"
)
DEFAULTS = {
    "priority": "priority strict",
    "dcbx mode": "no dcbx mode",
    **{each: f"no {each}" for each in ("bandwidth percent", RED)},
    **{f"flowcontrol {way}": f"no flowcontrol {way}" for way in ("send", "receive")},
    **{f"{PFC} priority {each}": f"no {PFC} priority {each}" for each in PRIORITIES},
}

_SIZE = r"\d+ (?:[km]?bytes|segments|m(?:icro|illi)seconds)"
_CURVE = rf"minimum-threshold {_SIZE} maximum-threshold {_SIZE}(?: (?:max-mark|mark|drop)-probability \d+)?(?: weight \d+)?"
_OF_A_PORT = "|".join(
    [
        r"qos trust (?:dscp|cos)|qos (?:cos|dscp) \d+|service-policy type qos input \S+|shape rate .*",
        rf"{PFC}(?: mode)? (?:on|auto|off)|{PFC} priority [0-7] (?:no-)?drop",
        rf"{WATCHDOG}(?: port (?:action|timer) .*)?",
    ]
)
_STARTS_IN_A_PORT = rf"qos (?:trust|cos|dscp)|service-policy|shape|{PFC}(?! all| pause watchdog (?:def|act|over|hard))"
_GRAMMAR = Grammar(
    {
        TOP: Mode(
            understood="|".join(
                [
                    r"qos map (?:dscp|cos) [\w ,-]+ to traffic-class [0-7](?: drop-precedence \d)?",
                    r"qos map traffic-class [\d ,-]+ to (?:(?:uc-|mc-)?tx-queue|cos|dscp|exp) \d+|qos map exp .*",
                    r"qos rewrite (?:cos|dscp)|qos tx-queue (?:shape|\d scheduler) .*",
                    rf"{GLOBAL_RED} {_CURVE}|qos random-detect ecn allow non-ect.*",
                    rf"{PFC} all off|{WATCHDOG} (?:default|action|override|hardware)\b.*",
                    r"dcbx (?:ets|application) .*|hostname \S+|switchport default .*",
                    rf"{MMU} \S+ apply|platform trident mmu headroom-pool limit (?:bytes |cells )?\d+",
                ]
            ),
            takes=r"qos (?:map|rewrite|random-detect)",
            is_all_qos=False,
        ),
        "interface profile": Mode(
            r"interface profile \S+",
            understood=rf"command (?:{_OF_A_PORT}|service-profile \S+|dcbx mode \w+|flowcontrol \w+ \w+)",
            takes="command",
            is_all_qos=False,
        ),
        "interface": Mode(
            r"interface .*",
            understood=rf"{_OF_A_PORT}|service-profile \S+|dcbx mode (?:ieee|cee)|service-policy type pbr .*"
            r"|flowcontrol (?:send|receive) (?:on|off|desired)",
            takes=rf"{_STARTS_IN_A_PORT}|service-profile|dcbx mode|flowcontrol|description|(?:l2 )?mtu|l2 mru|speed"
            r"|channel-group|switchport(?! default)|shutdown|ip(?:v6)? (?:address|enable)|vxlan|profile|mlag(?= \d)",
            is_all_qos=False,
        ),
        "profile": Mode(r"qos profile \S+", understood=_OF_A_PORT, takes=_STARTS_IN_A_PORT),
        "queue": Mode(
            r"(?:uc-|mc-)?tx-queue \d",
            ("interface", "profile"),
            r"priority strict|bandwidth (?:percent|guaranteed(?: percent)?) \d+(?: \w+)?|shape rate .*"
            rf"|random-detect ecn (?:count|{_CURVE}|delay threshold {_SIZE})|latency maximum .*"
            rf"|random-detect (?:non-ect|drop(?: drop-precedence \d)?) {_CURVE}",
            r"priority|bandwidth|shape|random-detect",
        ),
        "class map": Mode(r"class-map type qos match-any \S+", understood=r"match .*"),
        "policy": Mode(r"policy-map type quality-of-service \S+", understood=r"counter.*"),
        "class": Mode(
            r"class \S+",
            ("policy",),
            r"set (?:traffic-class|dscp|cos|drop-precedence) \w+|police .*",
            "set",
        ),
        "access list": Mode(
            r"(?:ip|ipv6|mac) access-list .*",
            takes=r"(?:\d+ )?(?:permit|deny|remark)",
            is_all_qos=False,
        ),
        "other policy": Mode(
            r"(?:class|policy)-map type (?:copp|pbr|control-plane|tapagg|pdp) .*",
            understood=r"(?:\d+ )?(?:class|match|set|shape|bandwidth|police) .*",
            is_all_qos=False,
        ),
        "buffers": Mode(
            rf"{MMU} \S+",
            understood=r"ingress (?:headroom|(?:priority-group \d )?reserved|resume)(?: bytes| cells)? \d+"
            r"|ingress (?:priority-group \d )?threshold [\d/]+|egress (?:uni|multi)cast queue \d .*",
            takes="ingress|egress",
        ),
    },
    rf"(?:no |command )?(?:qos|{PFC}|pfc|dcbx?|ecn|w?red|random-detect|service-p\w+|flowcontrol|(?:uc-|mc-)?tx-queue|class-map"
    r"|policy-map|buffer|bandwidth percent|queue-monitor ecn|platform .*(?:mmu|qos|buffer|pfc|voq))\b",
)


def usual_class(priority: int) -> int:
    """EOS ranks background traffic, priority 1, below best effort."""
    return {0: 1, 1: 0}.get(priority, priority)


class Syntax(Outline):
    name, title = "eos", "Arista EOS"
    port_form, port_example = r"Ethernet\d+(/\d+){0,2}", "Ethernet1/1"
    reverts, longest_cable, largest_mtu = True, 500, LARGEST_MTU
    setting_forms = "|".join(
        [
            r"qos map (?:dscp|cos|traffic-class) \d+ to [a-z-]+|qos trust|qos cos|service-profile|service-policy type qos input",
            rf"{PFC} priority \d|{WATCHDOG} (?:default [a-z-]+|action)|{WATCHDOG}$|{PFC}(?=$|(?: mode)? (?:on|auto|off)$)",
            r"priority(?=$| strict$)|bandwidth percent|set (?:traffic-class|dscp)",
            rf"{RED}|{RED_BY_DELAY}|{GLOBAL_RED}|ingress headroom|platform trident mmu headroom-pool limit",
            r"dcbx mode|dcbx ets qos map cos \d|dcbx ets traffic-class \d|flowcontrol (?:send|receive)",
            r"hostname|mtu|l2 mtu|speed|channel-group|switchport$|switchport (?:access vlan|mode|default mode)|profile",
        ]
    )
    grammar, negatives = _GRAMMAR, rf"priority|switchport|qos trust|{WATCHDOG}"
    bears_on_all = rf"interface (defaults|Vlan|Vxlan)|{MMU}"
    known_tops = r"interface (Ethernet|Port-Channel|Management)|qos "
    always_there = r"(uc-|mc-)?tx-queue \d"
    object_order = ("qos profile ", MMU)
    interface_names = ("Ethernet", "Port-Channel", "Vlan")

    def spelt_out(self, line: str) -> str:
        line = re.sub(
            r"^policy-map (?:type qos )?(?=\S+$)", "policy-map type quality-of-service ", line
        )
        line = re.sub(r"^class-map (?=match-any )", "class-map type qos ", line)
        line = re.sub(r"^(qos map traffic-class .* to )uc-", r"\1", line)
        return re.sub(r"^service-policy input", "service-policy type qos input", line)

    def name_of(self, line: str, is_at_top: bool) -> str:
        return f"{MMU} apply" if re.fullmatch(rf"{MMU} \S+ apply", line) else self.setting(line)

    def lines(self, line: str, mode: str | None) -> list[str]:
        if mode == TOP and re.match(r"policy-map type (queuing|network-qos) |system qos", line):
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
            return f"{key[0]} {usual_class(int(found[2]) // (8 if found[1] == 'dscp' else 1))}"
        if key[-1] == WATCHDOG:  # a profile's line is printed, though it is the port's default
            return WATCHDOG if key[0].startswith(INTERFACE) else None
        return f"no {PFC}" if key[-1] == PFC else DEFAULTS.get(key[-1])

    def is_ours(self, key: Key, value: str) -> bool:
        return super().is_ours(key, value) or value.startswith(f"{MMU} {OUR_NAME}")

    def flaps(self, key: Key) -> bool:
        return super().flaps(key) or key[0].startswith(MMU)

    def negation(self, key: Key, line: str) -> str:
        if key[-1] == "qos trust" or key[-1] == WATCHDOG:  # "no" is a value of its own for these
            return f"default {key[-1]}"
        short = key[-1] in ("mtu", "l2 mtu") or key[-1].startswith(WATCHDOG)
        return f"no {key[-1]}" if short else super().negation(key, line)
