"""NX-OS: what each port does, with every reference followed."""

from __future__ import annotations

import functools
import re

from ....model.intent import Marking
from ... import blocks, model, names
from ...blocks import INTERFACE, Lines, last_word, layered, number_in
from ...model import Lane, Settings
from .parse import INHERIT, INPUT, NETWORK, PFC, QUEUING, SHARE, WATCHDOG, Syntax

_INPUT_QUEUING = "service-policy type queuing input"
_OUTPUT = "service-policy type qos output"
_PEER_LINK_MTU = 9216  # which cannot be set
_ALL_IN_GROUP_0 = (0,) * 64, (0,) * 8


def _named_in(binding: str | None) -> str:
    return last_word((binding or "").removesuffix(" no-stats"))


class Reader(blocks.Reader):
    policies = ("policy-map type",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.by_group_once = functools.cache(self._by_group)
        self.inherited_once = functools.cache(self._inherited)
        self.audit.unused = {each for each in self.audit.unused if "control-plane" not in each}
        self.network = self._by_group("network-qos", self.system.get(NETWORK))
        self.profiles = {last_word(e): e for e in self.top if e.startswith("port-profile ")}
        self.by_vlan = {
            vlan: self.block(header)
            for header in self.top
            if header.startswith("vlan configuration ") and INPUT in self.block(header)
            for vlan in names.numbers(last_word(header), 4095)
        }

    def _policy(self, kind: str, binding: str | None) -> str:
        name = _named_in(binding)
        return self.follow(f"policy-map type {kind} {name}", bool(name) and name[:8] != "default-")

    def _by_group(self, kind: str, binding: str | None) -> dict[int, dict[str, str]]:
        """The classes of a policy that goes by qos-group. Older models let users define them."""
        found = {}
        for header, lines in self.classes_of(self._policy(kind, binding)).items():
            name = last_word(header)
            fixed = re.fullmatch(r"(?:c-.*q|class)(\d|-default)", name)
            is_stock = fixed or re.fullmatch(r"class-(fcoe|all-flood|ip-multicast)", name)
            matches = self.block(self.follow(f"class-map type {kind} {name}", not is_stock))
            own = [number_in(line) for line in matches if line.startswith("match qos-group")]
            for group in own or ([0 if fixed[1] == "-default" else int(fixed[1])] if fixed else []):
                found[group or 0] = lines
        return found

    def _inherited(self, header: str, seen: tuple[str, ...] = ()) -> dict[str, str]:
        """A block's lines, over those of the port profiles above it that are enabled."""
        own = self.block(header)
        if INHERIT not in own or header in seen:
            return own
        name = last_word(own[INHERIT])
        profile = self.follow(self.profiles.get(name, f"port-profile {name}"))
        if "state enabled" not in self.block(profile):
            return own
        return layered(self._inherited(profile, (*seen, header)), own)

    def lines_of(self, header: str) -> dict[str, str]:
        """Those that are in effect."""
        lines = self.inherited_once(header).items()
        return {name: e for name, e in lines if name == "switchport" or not e.startswith("no ")}

    def paused(self, group: int) -> list[int]:
        line = self.network.get(group, {}).get("pause", "")
        found = re.search(r"pfc-cos ([\d,-]+)", line)
        return names.numbers(found[1]) if found else [group] * bool(line)

    @property
    def pauses(self) -> list[str]:
        return [each["pause"] for each in self.network.values() if "pause" in each]

    def class_mtu(self, group: int) -> int:
        """A lossless class's MTU sizes its buffer, so it is no limit once RoCE's packets fit."""
        mtu = number_in(self.network.get(group, {}).get("mtu")) or 1500
        return Syntax.largest_mtu if mtu >= model.LARGEST_ROCE else mtu

    def _pfc(self, mode: str) -> tuple[list[int], list[str], list[str]]:
        """Its priorities, flaws and caveats."""
        offered = [each for group in self.network for each in self.paused(group)]
        if mode != "on":
            auto = ["its PFC is on auto, so it is on only if DCBX agrees"]
            return [], [], auto * (mode == "auto" and bool(offered))
        if "priority-flow-control override-interface mode off" in self.top:
            return [], ["`priority-flow-control override-interface mode off` turns its PFC off"], []
        flaws = ["PFC is on, but no network-qos policy pauses a class"] * (not offered)
        flaws += [model.SENDS_NO_PAUSES] * any(each.endswith(" receive") for each in self.pauses)
        if "hardware qos ing-pg-hdrm-reserve percent 0" in self.top:
            flaws.append("`hardware qos ing-pg-hdrm-reserve` leaves it no headroom")
        return offered, flaws, []

    def _marking(self, queue: Lines, group: int) -> tuple[Marking | None, str]:
        older = self.network.get(group, {}).get("congestion-control", "")
        return blocks.marking_in(queue.get("random-detect") or queue.get("afd") or older)

    def _mtu(self, lines: Lines, is_paused: bool) -> int:
        own = number_in(lines.get("mtu")) or 1500
        is_by_class = any(
            not last_word(each).startswith("c-")
            for each in self.classes_of(self._policy("network-qos", self.system.get(NETWORK)))
        )
        if "vpc peer-link" in lines:
            own = _PEER_LINK_MTU
        elif is_by_class and "mtu" not in lines and lines.get("switchport") != "no switchport":
            own = number_in(self.network.get(0, {}).get("mtu")) or 1500  # as on a Nexus 3000
        return min(
            [own, *(self.class_mtu(e) for e in self.network if is_paused and self.paused(e))]
        )

    def port(self, name: str) -> model.Port:
        own = self.lines_of(INTERFACE + name)
        bundle = blocks.bundle_in(own, "port-channel")
        of_bundle = self.lines_of(INTERFACE + bundle) if bundle else {}
        vlan = number_in(layered(own, of_bundle).get("switchport access vlan"))
        lines = layered(self.system, self.by_vlan.get(vlan or 0, {}), own, of_bundle)
        classes = self.classified_once(self._policy("qos", lines.get(INPUT)), *_ALL_IN_GROUP_0)
        output = next((each for each in lines.values() if each.startswith(_OUTPUT)), None)
        leaving = self.classified_once(self._policy("qos", output), *_ALL_IN_GROUP_0)
        queues = self.by_group_once("queuing", lines.get(QUEUING))
        mode = lines.get(PFC, f"{PFC} auto").split()[2:] or ["auto"]
        pfc, flaws, caveats = self._pfc(mode[0])

        def lane(group: int) -> Lane:
            own = queues.get(group, {})
            share = number_in(own.get(SHARE) or own.get("bandwidth percent"))
            pause = next(iter(self.paused(group)), None) if pfc else None
            return Lane(group, pause, *self._marking(own, group), "priority" in own, share)

        ingress = self.by_group_once("queuing", lines.get(_INPUT_QUEUING))
        sizes = [each.get("pause", "") for group, each in ingress.items() if self.paused(group)]
        headroom = blocks.headroom_in([*self.pauses, *sizes])
        policy = model.policy(
            classes.trust,
            classes.of_dscp,
            classes.of_pcp,
            lane,
            pfc,
            marks=any(self._marking(each, group)[0] for group, each in queues.items()),
            watchdog=WATCHDOG in self.top and f"{WATCHDOG} on" in lines.get(WATCHDOG, ""),
            advertises=mode[0] == "auto" or "send-tlv" in mode,
            link_pause=blocks.has_link_pause(lines),
            drops_early=lambda lane: "random-detect" in queues.get(lane.queue, ()),
            flaws=flaws,
            caveats=[*caveats, *classes.caveats, *leaving.caveats],
            doubts=classes.doubts,
            headroom=headroom,
            metres=model.USUAL_METRES if headroom is None else None,
        )
        port = self.port_with(name, lines, policy, self._mtu(lines, bool(pfc)), bundle)
        written = self.block(INTERFACE + (bundle or name))
        inherited = (each for each in (INPUT, QUEUING) if each not in written)
        port.inherits = tuple(
            f"{lines[each]}, from a port profile"
            for each in inherited
            if each in (of_bundle or own)
        )
        return port

    def note_switch_wide(self) -> None:
        tunnels = [self.block(each) for each in self.top if re.match(r"interface nve ?\d", each)]
        self.audit.has_vxlan = bool(tunnels)
        if re.match(r"default-(fcoe|nq-[467]e)", _named_in(self.system.get(NETWORK))):
            # It pauses some class, and the configuration does not show which.
            self.audit.note_unknown([(model.EVERYWHERE, self.system[NETWORK])])
        for each in (each for each in tunnels if INPUT in each):
            self._policy("qos", each[INPUT])
        if any(INPUT not in each for each in tunnels):
            setting = "bind the classifying policy to its nve interface too"
            self.audit.note(caveats=[model.through_vxlan("DSCP", setting)])


class Auditor(Syntax):
    reader = Reader
