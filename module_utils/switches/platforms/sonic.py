"""Community SONiC: rows of CONFIG_DB, applied as a JSON patch. Nothing reverts by itself."""

from __future__ import annotations

import json
import math
import re
from typing import Dict, Iterable, Iterator, Mapping

from ...model.intent import Marking
from .. import limits, listings, model, names
from ..connection import FILE, Rejected, Shell
from ..model import DSCPS, OUR_NAME, PRIORITIES, Audit, Design, Key, Lane, Settings, Wanted
from ..platform import OWN, SWITCH_WIDE, Platform

Tables = Dict[str, Dict[str, Dict[str, str]]]
_WRED, _EMPTY = "WRED_PROFILE", "{}"
_MAPS = {
    "dscp_to_tc_map": "DSCP_TO_TC_MAP",
    "dot1p_to_tc_map": "DOT1P_TO_TC_MAP",
    "tc_to_queue_map": "TC_TO_QUEUE_MAP",
    "tc_to_pg_map": "TC_TO_PRIORITY_GROUP_MAP",
    "pfc_to_queue_map": "MAP_PFC_PRIORITY_TO_QUEUE",
}
_RANGED = ("QUEUE", "BUFFER_PG", "BUFFER_QUEUE")
_BY_PORT = ("PORT", "PORT_QOS_MAP", "PFC_WD", *_RANGED)
_PATCHED = (*_MAPS.values(), *_BY_PORT, _WRED, "SCHEDULER", "CABLE_LENGTH", "PORTCHANNEL")
_STOCK = re.compile(r"AZURE.*|scheduler\.\d+|.*_(lossless|lossy)_profile|NULL")
_COMPUTED = "pg_lossless_"  # buffermgrd writes these by itself
_TABLE_LENGTHS = (5, 40, 300)  # a SKU's table of headroom has only these
_COUNTERS = {
    "pfc counters": {"Port Rx": ("PFC", "pauses_received"), "Port Tx": ("PFC", "pauses_sent")},
    "queue wredcounters": {"Port": ("EcnMarked/pkts", "ecn_marks")},
    "queue counters": {"Port": ("Drop/pkts", "queue_drops")},
    "priority-group drop counters": {"Port": ("PG", "ingress_drops")},
}


def tables_of(settings: Settings) -> Tables:
    tables: Tables = {}
    for key, value in settings.items():
        row = tables.setdefault(key[0], {}).setdefault(key[1], {})
        if key[2:]:
            row[key[2]] = value
    return tables


def _name(reference: str) -> str:
    """Up to 202106 it is written [TABLE|name]."""
    return reference.strip("[]").rpartition("|")[2]


def _by_index(rows: dict[str, dict[str, str]]) -> dict[str, dict[int, tuple[str, dict[str, str]]]]:
    """For each port and index, the row's key and the row. A chassis puts more words in front."""
    found: dict[str, dict[int, tuple[str, dict[str, str]]]] = {}
    for key, row in rows.items():
        ports, indexes = ["", *key.split("|")][-2:]
        for port in ports.split(","):
            found.setdefault(port, {}).update(
                dict.fromkeys(names.numbers(indexes, 255), (key, row))
            )
    return found


def _places_in(table: str, key: str) -> int:
    """A row's key may list ports, and a range of queues."""
    ends = [int(each) for each in re.findall(r"(?<![^|,-])(\d{1,3})(?![^,-])", key)] or [0]
    queues = max(ends) - min(ends) + 1 if table in _RANGED else 1
    return (key.count(",") + 1) * queues if table in _BY_PORT else 1


class _Reader:
    def __init__(self, settings: Settings) -> None:
        self.tables = tables = tables_of(settings)
        self.metadata = tables.get("DEVICE_METADATA", {}).get("localhost", {})
        self.audit = Audit({}, self.metadata.get("hostname", ""))
        self.audit.unused = {
            f"{table}|{name}"
            for table in (_WRED, "DSCP_TO_TC_MAP")
            for name in tables.get(table, {})
        }
        self.ranged = {table: _by_index(tables.get(table, {})) for table in _RANGED}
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
        self.lengths = {
            port: length
            for row in tables.get("CABLE_LENGTH", {}).values()
            for port, length in row.items()
        }

    def _follow(self, table: str, reference: str) -> dict[str, str]:
        name = _name(reference)
        self.audit.refer(f"{table}|{name}", bool(name) and name not in self.tables.get(table, {}))
        return self.tables.get(table, {}).get(name, {})

    def _marking(self, queue: dict[str, str]) -> Marking | None:
        profile = self._follow(_WRED, queue.get("wred_profile", ""))
        marks_green = profile.get("ecn") == "ecn_all" or "green" in profile.get("ecn", "")
        if not marks_green or profile.get("wred_green_enable", "").lower() != "true":
            return None
        least, most = (int(profile.get(f"green_{end}_threshold", 0)) for end in ("min", "max"))
        return Marking(least, most, int(profile.get("green_drop_probability", 100)))

    def lacks_headroom(self, port: str, priority: int) -> bool:
        """Without the buffer tables, as in a part of a configuration, that cannot be told."""
        _, row = self.ranged["BUFFER_PG"].get(port, {}).get(priority, ("", {}))
        profile, profiles = _name(row.get("profile", "")), self.tables.get("BUFFER_PROFILE", {})
        has_room = profile == "NULL" or "xoff" in profiles.get(profile, {})
        return port in self.ranged["BUFFER_PG"] and "BUFFER_POOL" in self.tables and not has_room

    def port(self, name: str) -> model.Port:
        own = self.bound.get(name, {})
        bound = {**self.bound.get("global", {}), **own}
        maps = {field: self._follow(table, bound.get(field, "")) for field, table in _MAPS.items()}
        pfc = names.numbers(own.get("pfc_enable", ""))
        queues = {index: row for index, (_, row) in self.ranged["QUEUE"].get(name, {}).items()}

        def lane(number: int) -> Lane:
            queue = int(maps["tc_to_queue_map"].get(str(number), 0))
            group = int(maps["tc_to_pg_map"].get(str(number), 0))
            scheduler = self._follow("SCHEDULER", queues.get(queue, {}).get("scheduler", ""))
            strict = scheduler.get("type") == "STRICT"
            share = int(scheduler["weight"]) if "weight" in scheduler and not strict else None
            marking = self._marking(queues.get(queue, {}))
            return Lane(queue, group if group in pfc else None, marking, "bytes", strict, share)

        computes = (
            self.metadata.get("buffer_model") != "dynamic" and self.lengths.get(name, "0m") != "0m"
        )
        bare = [each for each in pfc if self.lacks_headroom(name, each) and not computes]
        policy = model.policy(
            model.trust_of(maps["dscp_to_tc_map"], maps["dot1p_to_tc_map"]),
            [int(maps["dscp_to_tc_map"].get(str(each), 0)) for each in DSCPS],
            [int(maps["dot1p_to_tc_map"].get(str(each), 0)) for each in PRIORITIES],
            lane,
            pfc,
            marks=any(map(self._marking, queues.values())),
            watchdog=name in self.tables.get("PFC_WD", {}),
            flaws=[f"priority {each} has no headroom in BUFFER_PG" for each in bare],
        )
        row, bundle = self.tables.get("PORT", {}).get(name, {}), self.bundles.get(name)
        mtu = self.tables.get("PORTCHANNEL", {}).get(bundle or "", row).get("mtu", 9100)
        megabits, vlan = int(row.get("speed", 0)) or None, self.vlans.get(bundle or name, "")
        return model.Port(policy, int(mtu), megabits, bundle, vlan, row.get("alias", ""))


def _patch(
    old: Mapping[str, object], new: Mapping[str, object], path: str = ""
) -> Iterator[dict[str, object]]:
    """Each operation is at the highest level that appears or goes: no table may be left empty."""
    for name in {**new, **old}:
        inner = f"{path}/{name.replace('~', '~0').replace('/', '~1')}"
        before, after = old.get(name), new.get(name)
        if name not in new:
            yield {"op": "remove", "path": inner}
        elif isinstance(before, dict) and isinstance(after, dict):
            yield from _patch(before, after, inner)
        elif before != after:
            yield {"op": "replace" if name in old else "add", "path": inner, "value": after}


class Sonic(Platform):
    name, title = "sonic", "SONiC"
    network_os = ("sonic",)
    suffix, comment = "json", ""
    port_form, port_example = r"Ethernet\d+", "Ethernet0"
    has_dcbx = False

    def parse(self, text: str) -> Settings:
        try:
            document = json.JSONDecoder(strict=False).raw_decode(text[max(text.find("{"), 0) :])[0]
        except ValueError as error:
            raise self.unreadable(f"it is not JSON ({error})") from None
        known = (*_PATCHED, "DEVICE_METADATA", "BUFFER_POOL")
        if not isinstance(document, dict) or not any(table in document for table in known):
            raise self.unreadable("it has none of CONFIG_DB's tables")
        settings: Settings = {}
        tally = limits.Tally()
        for table, rows in limits.shallow(document).items():
            for key, row in rows.items() if isinstance(rows, dict) else ():
                fields = row if isinstance(row, dict) else {}
                tally.add((len(fields) or 1) * _places_in(table, key))
                settings.update({} if fields else {(table, key): _EMPTY})
                for name, value in fields.items():
                    settings[table, key, name] = (
                        value if isinstance(value, str) else json.dumps(value)
                    )
        return settings

    def is_derived(self, key: Key, value: str) -> bool:
        return key[0] in ("BUFFER_PG", "BUFFER_PROFILE") and _COMPUTED in key[1] + value

    def audit(self, settings: Settings) -> Audit:
        reader = _Reader(settings)
        named = (*reader.tables.get("PORT", {}), *reader.bound, *reader.ranged["QUEUE"])
        for name in limits.ports(filter(self.port, named)):
            reader.audit.ports[name] = reader.port(name)
        return reader.audit

    def _objects(self, design: Design) -> Tables:
        intent, lossless = design.intent, design.intent.lossless_priorities
        # Group 0 holds the lossy classes, unless priority 0 is itself lossless.
        lossy = next(each for each in PRIORITIES if each not in lossless)
        maps: dict[str, Iterable[int]] = {
            f"{'DSCP' if intent.trust == 'dscp' else 'DOT1P'}_TO_TC_MAP": intent.priority_by_trust(),
            "TC_TO_QUEUE_MAP": PRIORITIES,
            "TC_TO_PRIORITY_GROUP_MAP": [
                each if each in lossless else lossy for each in PRIORITIES
            ],
            "MAP_PFC_PRIORITY_TO_QUEUE": PRIORITIES,
        }
        tables: Tables = {
            table: {OUR_NAME: {str(at): str(each) for at, each in enumerate(values)}}
            for table, values in maps.items()
        }
        for each in intent.classes:
            row = {"type": "DWRR", "weight": str(each.share)} if each.share else {"type": "STRICT"}
            tables.setdefault("SCHEDULER", {})[f"{OUR_NAME}_{each.share or 'STRICT'}"] = row
        for megabits in design.ports_by_speed() if design.marked else ():
            marking, row = intent.marking(megabits), {"ecn": "ecn_all"}
            for colour in ("green", "yellow", "red"):
                row[f"wred_{colour}_enable"] = "true"
                row[f"{colour}_min_threshold"] = str(marking.minimum)
                row[f"{colour}_max_threshold"] = str(marking.maximum)
                row[f"{colour}_drop_probability"] = str(marking.probability)
            tables.setdefault(_WRED, {})[f"{OUR_NAME}_{model.speed_name(megabits)}"] = row
        return tables

    def _indexed(
        self, reader: _Reader, table: str, port: str, rows: dict[int, dict[str, str | None]]
    ) -> Wanted:
        """Keys may not overlap, so a range that holds one of these indexes is taken apart."""
        wanted: Wanted = {}
        there = reader.ranged[table].get(port, {})
        split = {there[index][0] for index in rows if index in there}
        split -= {f"{port}|{index}" for index in rows}
        for index, (key, row) in there.items():
            if key in split and not key.startswith(f"{port}|"):
                raise self.cannot(
                    f"a change to {table}|{key}, which other ports share",
                    "Give each port its own row",
                )
            for field, value in row.items() if key in split else ():
                wanted[table, key, field], wanted[table, f"{port}|{index}", field] = None, value
        for index, fields in rows.items():
            wanted |= {(table, f"{port}|{index}", name): each for name, each in fields.items()}
        return wanted

    def _buffers(self, design: Design, reader: _Reader, port: str) -> Wanted:
        lossless, metres = design.intent.lossless_priorities, math.ceil(design.intent.cable_metres)
        is_dynamic, wanted = reader.metadata.get("buffer_model") == "dynamic", {}
        if is_dynamic:
            groups = reader.ranged["BUFFER_PG"].get(port, {})
            bare = [at for at in lossless if at not in groups or reader.lacks_headroom(port, at)]
            wanted = self._indexed(
                reader, "BUFFER_PG", port, {at: {"profile": "NULL"} for at in bare}
            )
        elif metres > _TABLE_LENGTHS[-1]:
            raise self.cannot(
                f"headroom for {metres} m of cable with the traditional buffer model",
                "Use its dynamic model, or the lossy profile",
            )
        else:
            metres = next(each for each in _TABLE_LENGTHS if each >= metres)
        if int(float(reader.lengths.get(port, "0m").rstrip("m"))) < metres:
            row = next(iter(reader.tables.get("CABLE_LENGTH", {})), "AZURE")
            wanted["CABLE_LENGTH", row, port] = f"{metres}m"
        queues, profile = reader.ranged["BUFFER_QUEUE"].get(port, {}), "egress_lossless_profile"
        if profile in reader.tables.get("BUFFER_PROFILE", {}):
            lossy: dict[int, dict[str, str | None]] = {
                each: {"profile": profile}
                for each in lossless
                if each in queues and "lossy" in queues[each][1].get("profile", "")
            }
            wanted |= self._indexed(reader, "BUFFER_QUEUE", port, lossy)
        return wanted

    def wanted(self, design: Design, theirs: Settings, audit: Audit) -> Wanted:
        intent, reader, objects = design.intent, _Reader(theirs), self._objects(design)
        references = (value for key, value in theirs.items() if key[0] in _BY_PORT)
        if any(each.startswith("[") and "|" in each for each in references):
            raise self.cannot(
                "a patch in a release before 202111",
                "Upgrade it, or apply the settings sheet by hand",
            )
        wanted: Wanted = {
            (table, key, name): value
            for table, rows in objects.items()
            for key, row in rows.items()
            for name, value in row.items()
        }
        lossless = ",".join(map(str, intent.lossless_priorities)) or None
        poll = reader.tables.get("PFC_WD", {}).get("GLOBAL", {}).get("POLL_INTERVAL", 0)
        for port, megabits in design.ports.items():
            bound = {
                field: OUR_NAME if table in objects else None for field, table in _MAPS.items()
            }
            bound.update(pfc_enable=lossless, pfcwd_sw_enable=lossless if design.watches else None)
            wanted |= {("PORT_QOS_MAP", port, field): value for field, value in bound.items()}
            wred = f"{OUR_NAME}_{model.speed_name(megabits)}"
            queues: dict[int, dict[str, str | None]] = {
                each.priority: {
                    "scheduler": f"{OUR_NAME}_{each.share or 'STRICT'}",
                    "wred_profile": wred if each.ecn else None,
                }
                for each in intent.classes
            }
            wanted |= self._indexed(reader, "QUEUE", port, queues)
            wanted |= self._buffers(design, reader, port) if lossless else {}
            # GLOBAL is left alone: a patch may add it, but none may take it out again.
            watched, milliseconds = reader.tables.get("PFC_WD", {}), str(max(200, int(poll)))
            timers = {
                "action": "drop",
                "detection_time": milliseconds,
                "restoration_time": milliseconds,
            }
            if design.watches and port not in watched:
                wanted |= {("PFC_WD", port, field): value for field, value in timers.items()}
            elif not design.watches:
                wanted |= {("PFC_WD", port, field): None for field in watched.get(port, {})}
            if (audit.ports[port].mtu or 0 if port in audit.ports else 9100) < design.mtu:
                carrier = self.carrier(port, design, audit)
                table = "PORT" if carrier == port else "PORTCHANNEL"
                wanted[table, carrier, "mtu"] = str(self.largest_mtu)
        return wanted

    def is_free(self, key: Key, theirs: Settings) -> bool:
        row = {
            field: theirs.get(("PORT_QOS_MAP", self.reach(key), field), "AZURE") for field in _MAPS
        }
        is_stock = all(_STOCK.fullmatch(each) or each == OUR_NAME for each in row.values())
        of_the_port = key[0] == "PFC_WD" or key[-1] in ("pfc_enable", "pfcwd_sw_enable")
        return (
            super().is_free(key, theirs)
            or key[0] == "CABLE_LENGTH"
            or bool(_STOCK.fullmatch(theirs[key]))
            or (of_the_port and is_stock)
        )

    def reach(self, key: Key) -> str:
        if key[0] == "CABLE_LENGTH":
            return key[-1]
        if key[0] in (*_BY_PORT, "PORTCHANNEL") and key[1].lower() != "global":
            return key[1].partition("|")[0]
        return OWN if key[1].startswith(OUR_NAME) else SWITCH_WIDE

    def flaps(self, key: Key) -> bool:
        """The patch sorter takes the port down around these."""
        return key[0] in ("PORT_QOS_MAP", *_RANGED)

    def render(self, settings: Settings) -> str:
        return json.dumps(tables_of(settings), indent=2) + "\n"

    def _steps(
        self, found: Settings, target: Settings
    ) -> tuple[dict[str, dict[str, str]], list[dict[str, object]], list[str]]:
        """Most releases let no patch add or remove a WRED profile, so ours are loaded before it and deleted after."""
        before, after = (
            {table: rows for table, rows in tables_of(each).items() if table in _PATCHED}
            for each in (found, target)
        )
        old, new = before.pop(_WRED, {}), after.pop(_WRED, {})
        loaded = {name: row for name, row in new.items() if old.get(name) != row}
        deleted = [f"{_WRED}|{name}" for name in old if name not in new]
        return loaded, list(_patch(before, after)), deleted

    def commands(self, found: Settings, target: Settings) -> list[str]:
        loaded, patch, deleted = self._steps(found, target)
        lines = [f"load {_WRED}|{name} {json.dumps(row)}" for name, row in loaded.items()]
        for each in patch:
            value = json.dumps(each["value"]) if "value" in each else ""
            lines.append(f"{each['op']} {each['path']} {value}".strip())
        return lines + [f"delete {each}" for each in deleted]

    def running(self, link: Shell) -> str:
        return link.run("show", "runningconfiguration", "all", root=True)

    def saved(self, link: Shell) -> str:
        return link.run("cat", "/etc/sonic/config_db.json", root=True)

    def neighbours(self, link: Shell) -> list[model.Neighbour]:
        columns = ("LocalPort", "RemoteDevice", "RemotePortID")
        found = []
        for row in listings.rows(link.run("show", "lldp", "table")):
            if all(each in row for each in columns):
                port, system, port_id = (row[each] for each in columns)
                found.append(
                    model.Neighbour(port, system, "", port_id, row.get("RemotePortDescr", ""))
                )
        return found

    def counters(self, link: Shell, ports: list[str]) -> dict[str, dict[str, int]]:
        found: dict[str, dict[str, int]] = {}
        for command, tables in _COUNTERS.items():
            try:
                listing = link.run("show", *command.split())
            except Rejected:  # older releases lack some, which are then absent from the result
                continue
            for row in listings.rows(listing):
                for first, (column, name) in (each for each in tables.items() if each[0] in row):
                    cells = (cell for heading, cell in row.items() if heading.startswith(column))
                    counts = [listings.count(cell) for cell in cells]
                    if any(each is not None for each in counts):
                        own = found.setdefault(row[first], {})
                        own[name] = own.get(name, 0) + sum(filter(None, counts))
        return found

    def settle(self, link: Shell, ours_may_be_pending: bool) -> None:
        if ours_may_be_pending:
            listing = link.run("config", "list-checkpoints", root=True)
            for name in re.findall(r"shorttail-[\w-]+", listing):
                link.run("config", "delete-checkpoint", name, root=True)

    def stage(
        self, link: Shell, found: Settings, target: Settings, label: str, seconds: int
    ) -> None:
        loaded, patch, deleted = self._steps(found, target)
        if seconds:  # for an engineer at the console; our own way back touches our rows alone
            link.run("config", "checkpoint", f"shorttail-{label}", root=True)
        if loaded:
            link.run("config", "load", "-y", FILE, file=json.dumps({_WRED: loaded}), root=True)
        # The sorter tries its moves against the YANG models one by one.
        text, limit = json.dumps(patch), 300 + 5 * len(patch)
        for options in (["--dry-run"], []) if patch else ():
            link.run("config", "apply-patch", *options, FILE, file=text, root=True, seconds=limit)
        for key in deleted:
            link.run("sonic-db-cli", "CONFIG_DB", "del", key, root=True)

    def confirm(self, link: Shell, label: str) -> None:
        link.run("config", "delete-checkpoint", f"shorttail-{label}", root=True)

    def save(self, link: Shell, settings: Settings) -> None:
        link.run("config", "save", "-y", root=True)
