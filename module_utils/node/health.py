"""What lies between a job and the wire. All of it is only read, so it is safe beside a job."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import Any, Dict, Iterator

from ..core import commands
from ..core.files import read_text
from ..core.refusal import Refusal
from ..qos import nic
from ..rdma import counters
from ..system import ethtool, pcie
from ..system.pcie import function_of, gpus
from . import firewall

_DARK_DBM = -30  # a lane that a breakout cable does not use
_PORT_ERRORS = ("rx_crc_errors", "rx_frame_errors")
# An ethtool without the option is from before the kernel counted; some drivers reject the question.
_NO_FEC_COUNTS = "bad command line argument|Invalid argument"
Unread = Dict[
    str, Dict[str, str]
]  # for each thing that could not be read, the cause and the remedy


@contextlib.contextmanager
def _reading(what: str, unread: Unread) -> Iterator[None]:
    """One thing that cannot be read costs none of the others."""
    try:
        yield
    except Refusal as refusal:
        unread[what] = {"cause": refusal.cause, "remedy": refusal.remedy}


def optics(text: str) -> dict[str, float]:
    """From `ethtool -m`. Empty for copper."""

    def dbm(label: str) -> list[float]:
        line = rf"(?m)^\s*{label}\s*:.*/ *(-?\d+(?:\.\d+)?|-inf) dBm"
        return [float(each) for each in re.findall(line, text)]

    lanes = dbm(
        r"(?:Receiver|Rcvr) signal (?:(?:average|avg) optical power|OMA)\s*(?:\(Channel \d+\))?"
    )
    lit = [each for each in lanes if each > _DARK_DBM] or [_DARK_DBM] * len(lanes)
    limits = {side: dbm(f"Laser rx power {side} warning threshold") for side in ("low", "high")}
    found = {"weakest_dbm": min(lit), "strongest_dbm": max(lit)} if lit else {}
    # A module with no limits gives 0 mW for them.
    return {**found, **{f"{side}_dbm": n[0] for side, n in limits.items() if n and n[0] > -40}}


def _count(path: Path) -> int:
    if not (text := read_text(path)).isdigit():
        raise Refusal(f"{path} gives no number", "Check that /sys is mounted, and read `dmesg`")
    return int(text)


def _light(name: str, function: Path) -> dict[str, float]:
    try:
        text = ethtool.ask(name, "--module-info")
        found = optics(text)
        if text and "weakest_dbm" not in found and ("dBm" in text or "Identifier" not in text):
            cause = (
                f"`ethtool --module-info {name}` describes the module in a form that is not known"
            )
            raise Refusal(cause, "Install a newer ethtool")
    except Refusal:
        # With no module to read, drivers answer with any of several errors.
        kind = re.search(r"Port: (.+)", ethtool.ask(name))
        if (function / "physfn").exists() or (kind and kind[1].strip().upper() != "FIBRE"):
            return {}
        raise
    return found


def _port(name: str, root: Path) -> dict[str, Any]:
    directory, function = root / "sys/class/net" / name, function_of(name, root)
    unread: Unread = {}
    found: dict[str, Any] = {
        "name": name,
        "megabits": nic.Nic(name, [], root).megabits,
        "downs": 0,
        "errors": 0,
        "pcie": pcie.describe(function) if function else None,
        "unread": unread,
    }
    with _reading("flaps", unread):
        found["downs"] = _count(directory / "carrier_down_count")
    with _reading("damaged frames", unread):
        found["errors"] = sum(_count(directory / "statistics" / each) for each in _PORT_ERRORS)
    if not function:
        return found
    with _reading("firmware", unread):
        firmware = re.search(r"firmware-version: *(\S+)", ethtool.ask(name, "--driver"))
        found.update(model=read_text(function / "device"), firmware=firmware and firmware[1])
    with _reading("FEC errors", unread):
        fec = ethtool.ask(name, "--include-statistics", "--show-fec", none_if=_NO_FEC_COUNTS)
        found["fec_uncorrectable"] = counters.parse(fec).get("uncorrectable_blocks")
    with _reading("optical power", unread):
        found["optics"] = _light(name, function)
    return found


def _missing_libraries(wanted: list[str], prefix: Path) -> list[str]:
    remedy = "Run it on the node"
    known = commands.must(remedy, "ldconfig", "--print-cache").split() if wanted else []
    ours = [
        *prefix.glob("runtime/python/optireduce/*.so"),
        *prefix.glob("dpdk/lib/dpdk/pmds-*/*.so"),
    ]
    linked = commands.system("ldd", *map(str, ours)) if ours else commands.Outcome(0, "")
    lost = [
        *re.findall(r"(\S+) => not found", linked.output),
        *re.findall(r"version `(\S+)' not found", linked.output),
    ]
    if linked.status != 0 and not lost:
        raise commands.failure("`ldd` on the runtime", linked, "Run `make deploy`", None)
    return sorted({*lost, *(name for name in wanted if name not in known)})


def survey(
    rails: dict[str, str], libraries: list[str], prefix: str, root: Path = Path("/")
) -> dict[str, Any]:
    """`rails` has each port's subnet."""

    def arp_ignore(name: str) -> int:
        return int(read_text(root / "proc/sys/net/ipv4/conf" / name / "arp_ignore", "0"))

    unread: Unread = {}
    closed, missing = [], []
    with _reading("firewall", unread):
        closed = firewall.closed_rails(firewall.rules(root), rails)
    with _reading("libraries", unread):
        missing = _missing_libraries(libraries, Path(prefix))
    return {
        "rails": {name: [_port(each, root) for each in nic.physical(name, root)] for name in rails},
        "gpus": gpus(root),
        "closed_rails": closed,
        "answers_any_arp": [name for name in rails if not arp_ignore(name) + arp_ignore("all")],
        "clock": read_text(
            root / "sys/devices/system/clocksource/clocksource0/current_clocksource"
        ),
        "missing_libraries": missing,
        "unread": unread,
    }
