"""OS10: what each port does, with every reference followed."""

from __future__ import annotations

import functools
import re

from ....model.intent import Marking
from ... import blocks, model, names
from ...blocks import INTERFACE, Lines, last_word, layered, number_in
from ...model import PRIORITIES, Lane, Settings
from .parse import HEADER, INPUT, KILOBYTE, NETWORK, PFC, QUEUE_MAP, QUEUING, Syntax


class _Reader(blocks.Reader):
    policies = ("policy-map type network-qos", "policy-map type queuing")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.table_once = functools.cache(self._table)
        self.classes_once = functools.cache(self._classes)

    def _follow(self, kind: str, binding: str | None) -> str:
        name = last_word(binding)
        return self.follow(
            f"{kind} {name}", bool(binding) and name not in ("default", "class-default")
        )

    def _table(self, kind: str, binding: str | None, usual: tuple[int, ...]) -> tuple[int, ...]:
        """From lines like `qos-group 3 dscp 24-31`."""
        lines = self.block(self._follow(kind, binding))
        table = [0] * len(usual) if lines else list(usual)
        for line in lines:
            if found := re.fullmatch(r"\S+ (\d) \S+ ([\d,-]+)( type ucast| color \w+)?", line):
                for each in names.numbers(found[2], 63):
                    table[each % len(table)] = int(found[1])
        return tuple(table)

    def _classes(self, kind: str, binding: str | None) -> dict[int, dict[str, str]]:
        """By the qos-group or the queue that each matches."""
        found: dict[int, dict[str, str]] = {}
        for header, lines in self.classes_of(
            self._follow(f"policy-map type {kind}", binding)
        ).items():
            for line in self.block(self._follow(f"class-map type {kind}", header)):
                if line.startswith("match "):
                    found |= dict.fromkeys(names.numbers(last_word(line)), lines)
        return found

    def _marking(self, queue: Lines, port: Lines) -> Marking | None:
        """A queue's profile, or else its port's, or else that of the lossless pool."""
        bound = queue.get("random-detect") or port.get("random-detect")
        bound = bound or self.system.get("random-detect pool 1")
        # The word after random-detect names a profile, even when that word is `ecn`.
        profile = self.block(self._follow("wred", bound))
        curve = re.search(
            r"(?m)^random-detect (?:color green )?minimum-threshold (\d+) maximum-threshold (\d+) drop-probability (\d+)",
            "\n".join(profile.values()),
        )
        marks = any(
            each.get("random-detect") == "random-detect ecn" for each in (profile, self.system)
        )
        if not curve or not marks or not int(curve[3]):
            return None
        return Marking(int(curve[1]) * 1000, int(curve[2]) * 1000, int(curve[3]))

    def routed_mtu(self, lines: Lines) -> int | None:
        mtu = number_in(lines.get("mtu") or self.top.get("default mtu"))
        return mtu and mtu - HEADER

    def _classified_by(self, lines: Lines) -> tuple[str, blocks.Classified]:
        dscp, pcp = lines.get("trust-map dscp"), lines.get("trust-map dot1p")
        usual = tuple(each // 8 for each in range(64)) if dscp else (0,) * 64
        of_dscp = self.table_once("trust dscp-map", dscp, usual)
        of_pcp = self.table_once("trust dot1p-map", pcp, (1, 0, *range(2, 8)) if pcp else (0,) * 8)
        if INPUT not in lines:
            return model.trust_of(dscp, pcp), blocks.Classified(of_dscp, of_pcp)
        policy = self._follow("policy-map type qos", lines[INPUT])
        classes = self.classified_once(policy, of_dscp, of_pcp)
        return classes.trust, classes

    def port(self, name: str) -> model.Port:
        own = self.block(INTERFACE + name)
        bundle = blocks.bundle_in(own, "port-channel")
        of_bundle = self.block(f"{INTERFACE}{bundle}")
        lines = layered(self.system, own, of_bundle)
        trust, classes = self._classified_by(lines)
        queue_of = self.table_once(QUEUE_MAP, lines.get(QUEUE_MAP), tuple(PRIORITIES))
        queues = self.classes_once("queuing", lines.get(QUEUING))
        network = self.classes_once("network-qos", lines.get(NETWORK))
        is_on = lines.get(PFC) == f"{PFC} on"
        paused = {group: each for group, each in network.items() if is_on and "pause" in each}
        pauses = {group: names.numbers(last_word(e.get("pfc-cos"))) for group, e in paused.items()}
        pfc = [each for listed in pauses.values() for each in listed]

        def lane(group: int) -> Lane:
            queue, listed = queues.get(queue_of[group], {}), pauses.get(group, [])
            pause = group if group in listed else next(iter(listed), None)
            share, marking = number_in(queue.get("bandwidth percent")), self._marking(queue, own)
            return Lane(queue_of[group], pause, marking, "bytes", "priority" in queue, share)

        flaws = ["PFC is on, but no network-qos policy pauses a priority"] * (is_on and not pfc)
        flaws += [
            f"`{line}` leaves it no lossless buffer"
            for line in ("pfc-max-buffer-size 0", "pfc-shared-buffer-size 0")
            if pfc and line in self.system.values()
        ]
        headroom = blocks.headroom_in((each["pause"] for each in paused.values()), KILOBYTE)
        policy = model.policy(
            trust,
            classes.of_dscp,
            classes.of_pcp,
            lane,
            pfc,
            marks=any(self._marking(each, own) for each in queues.values()),
            advertises="dcbx enable" in self.top,
            link_pause=blocks.has_link_pause(lines),
            drops_early=lambda lane: "random-detect" in queues.get(lane.queue, ()),
            flaws=flaws,
            caveats=classes.caveats,
            doubts=classes.doubts,
            headroom=headroom,
            metres=model.USUAL_METRES if headroom is None else None,
        )
        return self.port_with(name, lines, policy, self.routed_mtu(lines), bundle)

    def note_switch_wide(self) -> None:
        self.audit.has_vxlan = "nve" in self.top
        caveat = model.through_vxlan("ECN", "check that the model carries it")
        self.audit.note(caveats=[caveat] * self.audit.has_vxlan)


class Auditor(Syntax):
    reader, indent = _Reader, " "
