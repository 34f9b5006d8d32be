"""SONiC: from text to settings, and from settings to commands."""

from __future__ import annotations

import json
import re
from typing import Dict, Iterator, Mapping, Tuple

from ... import limits
from ...model import OUR_NAME, Key, Settings
from ...platform import OWN, SWITCH_WIDE, Platform

Tables = Dict[str, Dict[str, Dict[str, str]]]
Rows = Dict[int, Tuple[str, Dict[str, str]]]  # of a port: for each index, the key and the row
LEFT_TO_SWITCH = "NULL"  # as a priority group's profile
WRED, _EMPTY = "WRED_PROFILE", "{}"
MAPS = {
    "dscp_to_tc_map": "DSCP_TO_TC_MAP",
    "dot1p_to_tc_map": "DOT1P_TO_TC_MAP",
    "tc_to_queue_map": "TC_TO_QUEUE_MAP",
    "tc_to_pg_map": "TC_TO_PRIORITY_GROUP_MAP",
    "pfc_to_queue_map": "MAP_PFC_PRIORITY_TO_QUEUE",
}
_START = re.compile(r'(?m)(?:^|(?<=\}))\s?[ \t]*(?:\{(?=\s*["}])|"[A-Z][A-Z_\d]+" *: *\{)')
_COMMAND = re.compile(
    r"(?m)^(?:\S*[$#] )?[ \t]*(?:sudo )?((?:config (?:interface (?:pfc|buffer|mtu|cable-length)|qos|buffer)"
    r"|ecnconfig -p|mmuconfig -p|pfc config|sonic-db-cli CONFIG_DB (?i:hm?set|h?del)) .*)"
)
RANGED = ("QUEUE", "BUFFER_PG", "BUFFER_QUEUE")
BY_PORT = ("PORT", "PORT_QOS_MAP", "PFC_WD", *RANGED)
_PATCHED = (*MAPS.values(), *BY_PORT, WRED, "SCHEDULER", "CABLE_LENGTH", "PORTCHANNEL")
COMPUTED = "pg_lossless_"  # buffermgrd writes these by itself


def tables_of(settings: Settings) -> Tables:
    tables: Tables = {}
    for key, value in settings.items():
        row = tables.setdefault(key[0], {}).setdefault(key[1], {})
        if key[2:]:
            row[key[2]] = value
    return tables


def name_in(reference: str) -> str:
    """Up to 202106 it is written [TABLE|name]."""
    return reference.strip("[]").rpartition("|")[2]


def _documents(text: str) -> Iterator[object]:
    """One after another, as `cat qos.json buffers.json` gives them. The outer braces may be missing."""
    first = _START.search(text)
    if first and first[0].strip().startswith('"'):
        text = "{" + text[first.start() :].rstrip().rstrip(",") + "}"
    decoder, end = json.JSONDecoder(strict=False), 0
    while start := _START.search(text, end):
        document, end = decoder.raw_decode(text, start.end() - len(start[0].lstrip()))
        yield document
    if not end:
        raise ValueError("no line begins with a brace")
    if commands := _COMMAND.findall(text, end):  # the audit lists a table that it does not know
        yield {"QOS_COMMANDS": {str(at): {"command": each} for at, each in enumerate(commands)}}


def _places_in(table: str, key: str) -> int:
    """A row's key may list ports, and a range of queues."""
    ends = [int(each) for each in re.findall(r"(?<![^|,-])(\d{1,3})(?![^,-])", key)] or [0]
    queues = max(ends) - min(ends) + 1 if table in RANGED else 1
    return (key.count(",") + 1) * queues if table in BY_PORT else 1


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


class Syntax(Platform):
    name, title = "sonic", "SONiC"
    suffix, comment = "json", ""
    port_form, port_example = r"Ethernet\d+", "Ethernet0"
    has_dcbx = False

    def parse(self, text: str) -> Settings:
        try:
            documents = [limits.shallow(each) for each in _documents(text)]
        except ValueError as error:
            raise self.unreadable(f"it is not JSON ({error})") from None
        known = (*_PATCHED, "DEVICE_METADATA", "BUFFER_POOL")
        tables = [table for each in documents if isinstance(each, dict) for table in each.items()]
        if not any(table in known for table, _ in tables):
            raise self.unreadable("it has none of CONFIG_DB's tables")
        settings: Settings = {}
        tally = limits.Tally()
        for table, rows in tables:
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
        return key[0] in ("BUFFER_PG", "BUFFER_PROFILE") and COMPUTED in key[1] + value

    def reach(self, key: Key) -> str:
        if key[0] == "CABLE_LENGTH":
            return key[-1]
        if key[0] in (*BY_PORT, "PORTCHANNEL") and key[1].lower() != "global":
            return key[1].partition("|")[0]
        return OWN if key[1].startswith(OUR_NAME) else SWITCH_WIDE

    def flaps(self, key: Key) -> bool:
        """The patch sorter takes the port down around these."""
        return key[0] in ("PORT_QOS_MAP", *RANGED)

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
        old, new = before.pop(WRED, {}), after.pop(WRED, {})
        loaded = {name: row for name, row in new.items() if old.get(name) != row}
        deleted = [f"{WRED}|{name}" for name in old if name not in new]
        return loaded, list(_patch(before, after)), deleted

    def commands(self, found: Settings, target: Settings) -> list[str]:
        loaded, patch, deleted = self._steps(found, target)
        lines = [f"load {WRED}|{name} {json.dumps(row)}" for name, row in loaded.items()]
        for each in patch:
            value = json.dumps(each["value"]) if "value" in each else ""
            lines.append(f"{each['op']} {each['path']} {value}".strip())
        return lines + [f"delete {each}" for each in deleted]
