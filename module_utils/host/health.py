"""What lies between a job and the wire. All of it is only read, so it is safe beside a job."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from .. import commands
from ..files import read_text
from ..qos import nic
from ..rdma import counters
from . import pci, pcie

_DARK_DBM = -30  # a lane that a breakout cable does not use
_CLOSED = re.compile(
    r"(?m)hook input [^\n]*policy drop|^:INPUT DROP|^-A INPUT -j (REJECT|DROP)|^\s*reject with icmpx"
)
_PORT_ERRORS = ("rx_crc_errors", "rx_frame_errors")


def optics(text: str) -> dict[str, float]:
    """From `ethtool -m`. Empty for copper."""

    def dbm(label: str) -> list[float]:
        return [float(each) for each in re.findall(rf"(?m)^\s*{label}\s*:.*/ *(\S+) dBm", text)]

    lanes = dbm(r"(?:Receiver signal average|Rcvr signal avg) optical power\s*(?:\(Channel \d+\))?")
    lit = [each for each in lanes if each > _DARK_DBM] or [_DARK_DBM] * len(lanes)
    limits = {side: dbm(f"Laser rx power {side} warning threshold") for side in ("low", "high")}
    found = {"weakest_dbm": min(lit), "strongest_dbm": max(lit)} if lit else {}
    # A module with no limits gives 0 mW for them.
    return {**found, **{f"{side}_dbm": n[0] for side, n in limits.items() if n and n[0] > -40}}


def closed_rails(rules: str, rails: dict[str, str]) -> list[str]:
    """Those that a firewall's text does not let in as a whole. `rails` has each port's subnet."""
    if not _CLOSED.search(rules):
        return []
    letting_in = [
        re.findall(r"[\w.:/*+-]+", line)
        for line in rules.splitlines()
        if re.search("(?i)accept|trusted", line) and "dport" not in line
    ]
    words = {word for line in letting_in for word in line}
    prefixes = tuple(word[:-1] for word in words if word[1:] and word[-1] in "*+")
    return [
        name
        for name, subnet in rails.items()
        if not {name, subnet} & words and not name.startswith(prefixes)
    ]


def function_of(port: str, root: Path = Path("/")) -> Path | None:
    device = root / "sys/class/net" / port / "device"
    return device if (device / "class").is_file() else None


def gpus(root: Path = Path("/")) -> list[dict[str, Any]]:
    return [
        pcie.describe(root / pci.DEVICES / each["address"]) for each in pci.survey(root)["gpus"]
    ]


def _port(name: str, root: Path) -> dict[str, Any]:
    directory, function = root / "sys/class/net" / name, function_of(name, root)
    found: dict[str, Any] = {
        "name": name,
        "megabits": nic.Nic(name, [], root).megabits,
        "downs": int(read_text(directory / "carrier_down_count", "0")),
        "errors": sum(
            int(read_text(directory / "statistics" / each, "0")) for each in _PORT_ERRORS
        ),
        "pcie": pcie.describe(function) if function else None,
    }
    if function and commands.has("ethtool"):

        def ask(*options: str) -> str:
            return commands.system("ethtool", *options, name, seconds=20).output

        firmware = re.search(r"firmware-version: *(\S+)", ask("--driver"))
        fec = counters.parse(ask("--include-statistics", "--show-fec"))
        found.update(
            model=read_text(function / "device"),
            firmware=firmware[1] if firmware else None,
            fec_uncorrectable=fec.get("uncorrectable_blocks"),
            optics=optics(ask("--module-info")),
        )
    return found


def _missing_libraries(wanted: list[str], prefix: Path) -> list[str]:
    known = commands.system("ldconfig", "--print-cache").output.split()
    ours = [
        *prefix.glob("runtime/python/optireduce/*.so"),
        *prefix.glob("dpdk/lib/dpdk/pmds-*/*.so"),
    ]
    linked = commands.system("ldd", *map(str, ours)).output if ours else ""
    lost = re.findall(r"(\S+) => not found", linked)
    return sorted({*lost, *(name for name in wanted if name not in known)})


def survey(
    rails: dict[str, str], libraries: list[str], prefix: str, root: Path = Path("/")
) -> dict[str, Any]:
    """`rails` has each port's subnet."""

    def arp_ignore(name: str) -> int:
        return int(read_text(root / "proc/sys/net/ipv4/conf" / name / "arp_ignore", "0"))

    rules = (
        commands.system(*each).output for each in (("nft", "list", "ruleset"), ("iptables-save",))
    )
    return {
        "rails": {name: [_port(each, root) for each in nic.physical(name, root)] for name in rails},
        "gpus": gpus(root),
        "closed_rails": closed_rails("\n".join(rules), rails),
        "answers_any_arp": [name for name in rails if not arp_ignore(name) + arp_ignore("all")],
        "clock": read_text(
            root / "sys/devices/system/clocksource/clocksource0/current_clocksource"
        ),
        "missing_libraries": _missing_libraries(libraries, Path(prefix)),
    }
