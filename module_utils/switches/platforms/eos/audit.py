"""EOS: what each port does, with every reference followed."""

from __future__ import annotations

import functools
import re

from ... import blocks, model
from ...blocks import INTERFACE, Lines, last_word, layered, number_in
from ...model import DSCPS, PRIORITIES, Lane, Settings
from .parse import (
    GLOBAL_RED,
    LARGEST_MTU,
    MMU,
    PFC,
    RED,
    RED_BY_DELAY,
    TIMEOUT,
    WATCHDOG,
    Syntax,
    usual_class,
)

_SYNTAX, _INPUT = Syntax(), "service-policy type qos input"
_CELL = 254  # bytes, in the newer chips


def _mapped(
    top: dict[str, str], kind: str, usual: list[int], to: str = "traffic-class"
) -> list[int]:
    lines = (top.get(f"qos map {kind} {each} to {to}") for each in range(len(usual)))
    return model.with_defaults((number_in(line, f"to {to}") for line in lines), usual)


def maps_in(top: dict[str, str]) -> tuple[list[int], list[int], list[int]]:
    """The traffic class of each DSCP and of each priority, and the queue of each traffic class."""
    return (
        _mapped(top, "dscp", [usual_class(each // 8) for each in DSCPS]),
        _mapped(top, "cos", [usual_class(each) for each in PRIORITIES]),
        _mapped(top, "traffic-class", list(PRIORITIES), "tx-queue"),
    )


def _bytes_in(line: str | None) -> int | None:
    return int(last_word(line)) * (_CELL if " cells " in line else 1) if line else None


def _with_any_red(lines: Lines) -> dict[str, str]:
    """A queue with either form of ECN overrides one with the other."""
    form = lines.get(RED) or lines.get(RED_BY_DELAY)
    return {**lines, RED: form} if form else dict(lines)


class Reader(blocks.Reader):
    policies, sets_class = ("qos profile ",), "set traffic-class"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.of_dscp, self.of_pcp, self.queue_of = maps_in(self.top)
        self.queues_once = functools.cache(self._queues)
        applied = self.top.get(f"{MMU} apply", "").removesuffix(" apply")
        buffers = self.block(self.follow(applied)) if applied else {}
        self.headroom = _bytes_in(buffers.get("ingress headroom"))
        self.headroom_pool = _bytes_in(self.top.get("platform trident mmu headroom-pool limit"))

    def _queues(self, header: str) -> list[tuple[int, dict[str, str]]]:
        return [
            (int(name[-1]), _with_any_red(each))
            for name, each in self.children.get(header, {}).items()
            if re.fullmatch(r"(uc-)?tx-queue \d", name)
        ]

    def _with_template(self, header: str) -> dict[str, str]:
        """An interface's lines, over the commands of its `interface profile`."""
        own = self.block(header)
        if "profile" not in own:
            return own
        template = self.block(self.follow(f"interface profile {last_word(own['profile'])}"))
        commands = (each.removeprefix("command ") for each in template.values())
        return layered({_SYNTAX.setting(each): each for each in commands}, own)

    def _layers(self, port: str) -> tuple[dict[str, str], dict[int, dict[str, str]]]:
        """A port's own lines override its profile's, and its port-channel's override both."""
        bundle = blocks.bundle_in(self._with_template(INTERFACE + port), "Port-Channel")
        lines: dict[str, str] = {}
        queues: dict[int, dict[str, str]] = {}
        for header in (INTERFACE + each for each in (port, bundle) if each):
            own = self._with_template(header)
            bound = own.get("service-profile")
            profile = self.follow(f"qos profile {last_word(bound)}") if bound else ""
            lines = layered(lines, self.block(profile), own)
            for queue, theirs in (*self.queues_once(profile), *self.queues_once(header)):
                queues[queue] = layered(queues.get(queue, {}), theirs)
        return lines, queues

    def routed_mtu(self, lines: Lines) -> int:
        return number_in(lines.get("mtu") or self.block("interface defaults").get("mtu")) or 1500

    def _classes(self, lines: Lines, is_routed: bool) -> tuple[str, blocks.Classified]:
        trust = {"qos trust dscp": "dscp", "qos trust cos": "pcp", "no qos trust": "none"}.get(
            lines.get("qos trust", ""), "dscp" if is_routed else "pcp"
        )
        # Packets that say nothing take the port's own class of service.
        untagged = self.of_pcp[number_in(lines.get("qos cos")) or 0]
        of_dscp = tuple(self.of_dscp) if trust == "dscp" else (untagged,) * 64
        of_pcp = tuple(self.of_pcp) if trust == "pcp" else (untagged,) * 8
        vlan = self.block(f"interface Vlan{last_word(lines.get('switchport access vlan'))}")
        if not (bound := layered({} if is_routed else vlan, lines).get(_INPUT)):
            return trust, blocks.Classified(of_dscp, of_pcp)
        policy = self.follow(f"policy-map type quality-of-service {last_word(bound)}")
        classes = self.classified_once(policy, of_dscp, of_pcp)
        return classes.trust, classes

    def _pfc(self, lines: Lines) -> tuple[list[int], list[str], list[str]]:
        """Its priorities, flaws and caveats."""
        mode = last_word(lines.get(PFC))
        listed = [e for e in PRIORITIES if lines.get(f"{PFC} priority {e}", "").endswith("no-drop")]
        if mode == "auto":
            return [], [], ["its PFC is on auto, so it is on only if DCBX agrees"]
        if mode != "on":
            return [], [f"it has a no-drop priority, but no `{PFC} on`"] * bool(listed), []
        if f"{PFC} all off" in self.top:
            return [], [f"`{PFC} all off` turns its PFC off"], []
        flaws = ["PFC is on, but no priority is no-drop"] * (not listed)
        if listed and self.headroom_pool is not None and self.headroom_pool < (self.headroom or 1):
            flaws.append("the headroom pool's limit leaves it no headroom")
        return listed, flaws, []

    def port(self, name: str) -> model.Port:
        lines, queues = self._layers(name)
        if last_word(self.top.get("switchport default mode")) == "routed":
            lines.setdefault("switchport", "no switchport")
        is_routed = lines.get("switchport") == "no switchport"
        trust, classes = self._classes(lines, is_routed)
        pfc, flaws, caveats = self._pfc(lines)
        shared = self.top.get(GLOBAL_RED, "")

        def lane(number: int) -> Lane:
            queue = self.queue_of[number]
            own = queues.get(queue, {})
            pause = next((each for each in pfc if self.of_pcp[each] == number), None)
            # A queue below a round-robin one is round-robin too.
            strict = not any("priority" in each for at, each in queues.items() if at >= queue)
            marking = blocks.marking_in(own.get(RED, shared))
            return Lane(queue, pause, *marking, strict, number_in(own.get("bandwidth percent")))

        policy = model.policy(
            trust,
            classes.of_dscp,
            classes.of_pcp,
            lane,
            pfc,
            marks=any(blocks.marking_in(each.get(RED, ""))[0] for each in queues.values()),
            watchdog=TIMEOUT in self.top and not lines.get(WATCHDOG, "").startswith("no "),
            advertises="dcbx mode" in lines,
            link_pause=blocks.has_link_pause(lines),
            drops_early=lambda lane: any(
                each.startswith("random-detect drop") for each in queues.get(lane.queue, ())
            ),
            flaws=flaws,
            caveats=[*caveats, *classes.caveats],
            doubts=classes.doubts,
            headroom=self.headroom,
            metres=model.USUAL_METRES if self.headroom is None else None,
        )
        limits = (number_in(e) for e in lines.values() if e.startswith(("l2 mtu ", "l2 mru ")))
        frame = min(filter(None, limits), default=None)
        mtu = frame - 18 if frame else LARGEST_MTU
        mtu = min(mtu, self.routed_mtu(lines)) if is_routed else mtu
        port = self.port_with(name, lines, policy, mtu, blocks.bundle_in(lines, "Port-Channel"))
        if "service-profile" in lines and "profile" in lines:
            port.inherits = (lines["profile"],)
        return port

    def note_switch_wide(self) -> None:
        tunnels = [self.block(each) for each in self.top if re.match(r"interface Vxlan ?\d", each)]
        needs = {
            "DSCP": "vxlan qos dscp propagation encapsulation",
            "ECN": "vxlan qos ecn propagation",
        }
        self.audit.has_vxlan = bool(tunnels)
        actions = (
            e for key, lines in self.blocks.items() if "traffic-policies" in key[:1] for e in lines
        )
        if any(each.startswith(("set traffic class", "set dscp")) for each in actions):
            self.audit.note(doubts=["a traffic policy sets a class or a DSCP, and is not followed"])
        self.audit.note(
            caveats=[
                model.through_vxlan(what, f"add `{line}`")
                for what, line in needs.items()
                if any(line not in each for each in tunnels)
            ]
        )


class Auditor(Syntax):
    reader, indent = Reader, "   "
