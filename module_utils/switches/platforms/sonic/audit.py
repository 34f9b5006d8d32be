"""SONiC: what each port does, with every reference followed."""

from __future__ import annotations

import functools
import re

from ....model.intent import Marking
from ... import limits, model, names
from ...model import DSCPS, PRIORITIES, Audit, Lane, Settings
from .buffers import BufferTables
from .parse import MAPS, RANGED, WRED, Rows, Syntax, name_in, tables_of

_MORE_MAPS = {
    "pfc_to_pg_map": "PFC_PRIORITY_TO_PRIORITY_GROUP_MAP",
    "tc_to_dscp_map": "TC_TO_DSCP_MAP",
}
_QOS_TABLES = re.compile(r"QOS|PFC|ECN|WRED|BUFFER|ROCE|QUEUE|SCHEDULER|DSCP|_TC_|^TC_|LOSSLESS")
# The fields that the audit follows, or knows to leave RoCE's losses alone.
_UNDERSTOOD = {
    "PORT_QOS_MAP": "|".join(
        [
            *MAPS,
            *_MORE_MAPS,
            "pfc_enable|pfcwd_sw_enable|scheduler|tc_to_dot1p_map|mpls_tc_to_tc_map",
        ]
    ),
    "QUEUE": "scheduler|wred_profile",
    "SCHEDULER": "type|weight|priority|meter_type|[cp](ir|bs)",
    WRED: r"ecn|wred_(green|yellow|red)_enable|(green|yellow|red)_(m(in|ax)_threshold|drop_probability)",
    "BUFFER_POOL": "type|mode|size|xoff|percentage",
    "BUFFER_PROFILE": "pool|size|xon|xon_offset|xoff|(dynamic|static)_th|headroom_type|packet_discard_action",
    "BUFFER_PG": "profile",
    "BUFFER_QUEUE": "profile",
    **dict.fromkeys(
        (*MAPS.values(), *_MORE_MAPS.values(), "TC_TO_DOT1P_MAP", "MPLS_TC_TO_TC_MAP"), r"\d+"
    ),
    **dict.fromkeys(
        (f"BUFFER_PORT_{way}_PROFILE_LIST" for way in ("INGRESS", "EGRESS")), "profile_list"
    ),
    **dict.fromkeys(
        ("PFC_WD", "DEFAULT_LOSSLESS_BUFFER_PARAMETER", "LOSSLESS_TRAFFIC_PATTERN"), ".*"
    ),
}


@functools.lru_cache(1024)
def _is_understood(table: str, field: str) -> bool:
    if table == "ACL_RULE":
        return not re.fullmatch(r"(?i)(set_)?(dscp|tc)_action|set_(dscp|tc|pcp)", field)
    if table in _UNDERSTOOD:
        return bool(re.fullmatch(_UNDERSTOOD[table], field))
    return not _QOS_TABLES.search(table)


def _by_index(rows: dict[str, dict[str, str]]) -> dict[str, Rows]:
    """For each port and index, the row's key and the row. A chassis puts more words in front."""
    found: dict[str, Rows] = {}
    for key, row in rows.items():
        ports, indexes = ["", *key.split("|")][-2:]
        for port in ports.split(","):
            found.setdefault(port, {}).update(
                dict.fromkeys(names.numbers(indexes, 255), (key, row))
            )
    return found


class Reader:
    def __init__(self, settings: Settings) -> None:
        self.tables = tables = tables_of(settings)
        self.metadata = tables.get("DEVICE_METADATA", {}).get("localhost", {})
        self.audit = Audit({}, self.metadata.get("hostname", ""))
        self.audit.unused = {
            f"{table}|{name}"
            for table in (WRED, "DSCP_TO_TC_MAP")
            for name in tables.get(table, {})
        }
        self.ranged = {table: _by_index(tables.get(table, {})) for table in RANGED}
        # Old releases list many ports in one key.
        self.bound = {
            port: row
            for key, row in tables.get("PORT_QOS_MAP", {}).items()
            for port in key.split(",")
        }
        self.bundles = dict(key.split("|")[:-3:-1] for key in tables.get("PORTCHANNEL_MEMBER", {}))
        members = tables.get("VLAN_MEMBER", {}).items()
        self.vlans = dict(
            key.split("|")[:-3:-1] for key, row in members if row.get("tagging_mode") == "untagged"
        )
        self.buffers = BufferTables(tables)
        routed = {key.partition("|")[0] for key in tables.get("VLAN_INTERFACE", {})}
        self.gateways: dict[str, tuple[int, str]] = {}
        for vlan, _, member in (key.partition("|") for key in tables.get("VLAN_MEMBER", {})):
            own = int(tables.get("VLAN", {}).get(vlan, {}).get("mtu", 9100)), vlan
            if vlan in routed:
                self.gateways[member] = min(own, self.gateways.get(member, own))
        for name, row in tables.get("VLAN_SUB_INTERFACE", {}).items():
            if "mtu" in row:  # it may be named Eth0.10 or Po1.10
                parent = re.sub(r"^Eth(?=\d)", "Ethernet", name.partition(".")[0])
                parent, own = re.sub(r"^Po(?=\d)", "PortChannel", parent), (int(row["mtu"]), name)
                self.gateways[parent] = min(own, self.gateways.get(parent, own))

    def _follow(self, table: str, reference: str) -> dict[str, str]:
        name = name_in(reference)
        self.audit.refer(f"{table}|{name}", bool(name) and name not in self.tables.get(table, {}))
        return self.tables.get(table, {}).get(name, {})

    def _has_wred(self, queue: dict[str, str]) -> bool:
        profile = self._follow(WRED, queue.get("wred_profile", ""))
        return profile.get("wred_green_enable", "").lower() == "true"

    def _marking(self, queue: dict[str, str]) -> Marking | None:
        profile = self._follow(WRED, queue.get("wred_profile", ""))
        marks_green = profile.get("ecn") == "ecn_all" or "green" in profile.get("ecn", "")
        if not marks_green or not self._has_wred(queue):
            return None
        least, most = (int(profile.get(f"green_{end}_threshold", 0)) for end in ("min", "max"))
        chance = int(profile.get("green_drop_probability", 100))
        return Marking(least, most, chance) if chance else None

    def port(self, name: str) -> model.Port:
        own = self.bound.get(name, {})
        bound = {**self.bound.get("global", {}), **own}
        maps = {
            field: self._follow(table, bound.get(field, ""))
            for field, table in {**MAPS, **_MORE_MAPS}.items()
        }
        pfc = names.numbers(own.get("pfc_enable", ""))
        groups = {int(maps["pfc_to_pg_map"].get(str(each), each)): each for each in pfc}
        queues = {index: row for index, (_, row) in self.ranged["QUEUE"].get(name, {}).items()}
        of_dscp = [int(maps["dscp_to_tc_map"].get(str(each), 0)) for each in DSCPS]
        of_pcp = [int(maps["dot1p_to_tc_map"].get(str(each), 0)) for each in PRIORITIES]

        def lane(number: int) -> Lane:
            queue = int(maps["tc_to_queue_map"].get(str(number), 0))
            pause = groups.get(int(maps["tc_to_pg_map"].get(str(number), 0)))
            scheduler = self._follow("SCHEDULER", queues.get(queue, {}).get("scheduler", ""))
            strict = scheduler.get("type") == "STRICT"
            share = int(scheduler["weight"]) if "weight" in scheduler and not strict else None
            marking, dscp = (
                self._marking(queues.get(queue, {})),
                maps["tc_to_dscp_map"].get(str(number)),
            )
            return Lane(queue, pause, marking, "bytes", strict, share, int(dscp) if dscp else None)

        lanes = {number: lane(number) for number in {*of_dscp, *of_pcp}}
        lossless = [each for each in lanes.values() if each.pause is not None]
        stops, egress = maps["pfc_to_queue_map"], self.ranged["BUFFER_QUEUE"].get(name, {})
        profiles = [
            name_in(egress[e.queue][1].get("profile", "")) for e in lossless if e.queue in egress
        ]
        for each in profiles:
            self._follow("BUFFER_PROFILE", each)
        room = self.buffers.room(
            name, list(groups), self.ranged["BUFFER_PG"].get(name, {}), profiles
        )
        room.flaws += [
            f"{model.IGNORES_PAUSES}, as priority {each.pause} does not stop queue {each.queue}"
            for each in lossless
            if stops and int(stops.get(str(each.pause), 0)) != each.queue
        ]
        is_asymmetric = pfc and self.tables.get("PORT", {}).get(name, {}).get("pfc_asym") == "on"
        policy = model.policy(
            model.trust_of(maps["dscp_to_tc_map"], maps["dot1p_to_tc_map"]),
            of_dscp,
            of_pcp,
            lanes.__getitem__,
            pfc,
            marks=any(map(self._marking, queues.values())),
            watchdog=name in self.tables.get("PFC_WD", {}),
            drops_early=lambda lane: self._has_wred(queues.get(lane.queue, {})),
            flaws=dict.fromkeys(room.flaws),
            caveats=["its PFC is asymmetric, so pauses stop its lossy queues too"]
            * bool(is_asymmetric),
            doubts=dict.fromkeys(room.doubts),
            headroom=min(room.sizes, default=None),
            metres=min(room.lengths, default=None),
        )
        row, bundle = self.tables.get("PORT", {}).get(name, {}), self.bundles.get(name)
        mtu = self.tables.get("PORTCHANNEL", {}).get(bundle or "", row).get("mtu", 9100)
        megabits, vlan = int(row.get("speed", 0)) or None, self.vlans.get(bundle or name, "")
        policy, gateway = self.audit.with_missing(policy), self.gateways.get(bundle or name)
        return model.Port(policy, int(mtu), megabits, bundle, vlan, row.get("alias", ""), gateway)

    def note_switch_wide(self) -> None:
        audit = self.audit
        audit.has_vxlan = "VXLAN_TUNNEL" in self.tables
        caveat = model.through_vxlan("DSCP and ECN", "check what its chip does with them")
        audit.note(caveats=[caveat] * audit.has_vxlan)
        audit.note_unknown(
            (place, f"{table}|{key} {field} {value}")
            for table, rows in self.tables.items()
            if table == "ACL_RULE" or _QOS_TABLES.search(table)
            for key, row in rows.items()
            for field, value in row.items()
            if not _is_understood(table, field)
            for place in [
                key.partition("|")[0] if key.partition("|")[0] in audit.ports else model.EVERYWHERE
            ]
        )


class Auditor(Syntax):
    def audit(self, settings: Settings) -> Audit:
        reader = Reader(settings)
        named = (*reader.tables.get("PORT", {}), *reader.bound, *reader.ranged["QUEUE"])
        for name in limits.ports(filter(self.port, named)):
            reader.audit.ports[name] = reader.port(name)
        reader.note_switch_wide()
        return reader.audit
