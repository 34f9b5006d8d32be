"""A port's settings through the kernel's DCB interface, which any vendor's driver may have.

The settings, here and in mlnx_qos.py:
  dcbx     "host" or "firmware"
  dscp     for each DSCP its priority, or None where it has no entry; empty if tags are trusted
  ets      for each priority, its [traffic class, algorithm, share]
  pfc      the lossless priorities
  buffers  each priority's buffer, and each buffer's size
"""

from __future__ import annotations

import json
import re
from typing import Any

from ..core import commands
from ..core.refusal import Refusal

PRIORITIES = range(8)
_TRIES = 5
_REMEDY = "Read `dmesg` on the node, where the driver may give its reason"
_UNSUPPORTED = re.compile(r"not supported|Attribute not found|No such attribute", re.IGNORECASE)


def _show(kind: str, port: str) -> dict[str, Any] | None:
    outcome = commands.system("dcb", "--json", "-N", kind, "show", "dev", port)
    if outcome.status != 0 and _UNSUPPORTED.search(outcome.output):
        return None
    found = re.search(r"\{.*\}", outcome.output, re.DOTALL)
    try:
        shown: dict[str, Any] = json.loads(found[0] if found and outcome.status == 0 else "")
    except ValueError:
        raise Refusal(
            f"`dcb {kind} show dev {port}` cannot be read: {outcome.output.strip()[:200]!r}",
            _REMEDY,
        ) from None
    return shown


def _owner(shown: dict[str, Any]) -> str:
    """Drivers differ in how they say that the NIC itself talks to the switch; none says `host` for it."""
    return "host" if shown.get("host") else "firmware"


def _dscp(shown: dict[str, Any]) -> list[int | None]:
    # With two entries for one DSCP, the kernel gives drivers the higher priority.
    entries = dict(
        sorted((int(dscp), int(priority)) for dscp, priority in shown.get("dscp_prio", []))
    )
    return [entries.get(dscp) for dscp in range(64)] if entries else []


def read(port: str) -> dict[str, Any]:
    """Only what the driver has."""
    try:
        return _read(port)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise Refusal(
            f"`dcb` describes {port} in a form that is not known ({error!r})",
            "Use iproute2 5.12 or later",
        ) from None


def _read(port: str) -> dict[str, Any]:
    pfc, found = _show("pfc", port), {}
    ets = _show("ets", port)
    if pfc is None and ets is None:
        return {}
    if pfc is not None:
        found["pfc"] = [each for each in PRIORITIES if pfc["prio_pfc"][each]]
    settings: dict[str, Any] = dict(found)
    if ets is not None:
        settings["ets"] = [
            [each, ets["tc_tsa"][each], ets["tc_bw"][each] if ets["tc_tsa"][each] == "ets" else 0]
            for each in ets["prio_tc"]
        ]
        settings["traffic_classes"] = ets["ets_cap"]
    if (dcbx := _show("dcbx", port)) is not None:
        settings["dcbx"] = _owner(dcbx)
    if (app := _show("app", port)) is not None:
        settings["dscp"] = _dscp(app)
    if (buffer := _show("buffer", port)) is not None:
        settings["buffers"] = {"of_priority": buffer["prio_buffer"], "sizes": buffer["buffer_size"]}
    return settings


def by_class(ets: list[list[Any]]) -> list[tuple[str, int]]:
    """Each traffic class's algorithm and share. One that no priority uses is strict, and idle."""
    used = {number: (algorithm, share) for number, algorithm, share in ets}
    return [used.get(number, ("strict", 0)) for number in PRIORITIES]


def _map(values: Any) -> list[str]:
    return [f"{key}:{value}" for key, value in enumerate(values)]


def _write_dscp(port: str, wanted: list[int | None]) -> None:
    """`dcb app replace` may fail halfway on mlx5, so what has to go goes first."""
    entries = {
        (int(dscp), int(priority))
        for dscp, priority in (_show("app", port) or {}).get("dscp_prio", [])
    }
    target = {(dscp, priority) for dscp, priority in enumerate(wanted) if priority is not None}
    for verb, pairs in (("del", entries - target), ("add", target - entries)):
        if pairs:
            listed = [f"{dscp}:{priority}" for dscp, priority in sorted(pairs)]
            commands.must(_REMEDY, "dcb", "app", verb, "dev", port, "dscp-prio", *listed)


def write(port: str, name: str, value: Any) -> None:
    """`dcb` numbers its requests by the clock, and rejects an answer if the second changes between two."""
    for tries_left in reversed(range(_TRIES)):
        try:
            return _write(port, name, value)
        except Refusal as refusal:
            if "Protocol error" not in refusal.cause or not tries_left:
                raise
    return None


def _write(port: str, name: str, value: Any) -> None:
    if name == "dscp":
        _write_dscp(port, value)
        return
    if name == "dcbx":
        # mlx5 takes "no flag" for the firmware and rejects lld-managed; other drivers want it.
        if (
            value == "firmware"
            and commands.system("dcb", "dcbx", "set", "dev", port, "lld-managed", "ieee").status
            == 0
        ):
            return
        kind, words = "dcbx", ["host", "ieee"] if value == "host" else []
    elif name == "pfc":
        kind, words = (
            "pfc",
            ["prio-pfc", *_map("on" if each in value else "off" for each in PRIORITIES)],
        )
    elif name == "ets":
        algorithms, shares = zip(*by_class(value))
        kind, words = (
            "ets",
            [
                "tc-tsa",
                *_map(algorithms),
                "tc-bw",
                *_map(shares),
                "prio-tc",
                *_map(each[0] for each in value),
            ],
        )
    else:
        kind, words = (
            "buffer",
            ["prio-buffer", *_map(value["of_priority"]), "buffer-size", *_map(value["sizes"])],
        )
    commands.must(_REMEDY, "dcb", kind, "set", "dev", port, *words)
