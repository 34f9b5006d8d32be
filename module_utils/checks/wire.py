"""Each rail's cable: flaps, damaged frames, FEC errors and optical power."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import Iterator, TypedDict

from ..core.files import read_text
from ..core.refusal import Refusal
from ..model.evidence import Fault, Node
from ..model.plan import Plan
from ..qos import nic
from ..rdma import counters
from ..system import ethtool, pcie
from .definition import Faults, Judgement, NodeCheck, reads, warnings

_MOST_DOWNS = 4  # a boot, a new MTU and PFC each bounce a link
_DARK_DBM = -30  # a lane that a breakout cable does not use
_PORT_ERRORS = ("rx_crc_errors", "rx_frame_errors")
# An ethtool without the option is from before the kernel counted; some drivers reject the question.
_NO_FEC_COUNTS = "bad command line argument|Invalid argument"


class Wire(TypedDict):
    downs: int
    errors: int
    fec_uncorrectable: int | None
    optics: dict[str, float]
    unread: dict[str, Fault]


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
            cause = "describes the module in a form that is not known"
            raise Refusal(f"`ethtool --module-info {name}` {cause}", "Install a newer ethtool")
    except Refusal:
        # With no module to read, drivers answer with any of several errors.
        kind = re.search(r"Port: (.+)", ethtool.ask(name))
        if (function / "physfn").exists() or (kind and kind[1].strip().upper() != "FIBRE"):
            return {}
        raise
    return found


def _wire(name: str, root: Path) -> Wire:
    found = Wire(downs=0, errors=0, fec_uncorrectable=None, optics={}, unread={})

    @contextlib.contextmanager
    def reading(what: str) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            found["unread"][what] = {"cause": refusal.cause, "remedy": refusal.remedy}

    directory = root / "sys/class/net" / name
    with reading("flaps"):
        found["downs"] = _count(directory / "carrier_down_count")
    with reading("damaged frames"):
        found["errors"] = sum(_count(directory / "statistics" / each) for each in _PORT_ERRORS)
    if function := pcie.function_of(name, root):
        with reading("FEC errors"):
            fec = ethtool.ask(name, "--include-statistics", "--show-fec", none_if=_NO_FEC_COUNTS)
            found["fec_uncorrectable"] = counters.parse(fec).get("uncorrectable_blocks")
        with reading("optical power"):
            found["optics"] = _light(name, function)
    return found


@reads("cabling")
def wires(plan: Plan, root: Path) -> dict[str, list[Wire]]:
    rails = (each["name"] for each in plan["rail_ports"])
    return {rail: [_wire(each, root) for each in nic.physical(rail, root)] for rail in rails}


def _faults(ports: list[Wire]) -> Faults:
    for port in ports:
        light, cable = port["optics"], "Clean or replace the cable and its optics"
        if port["downs"] > _MOST_DOWNS:
            yield f"its link has gone down {port['downs']} times since boot", cable
        if port["errors"]:
            yield f"{port['errors']} frames have arrived damaged since boot", cable
        if port["fec_uncorrectable"]:
            yield f"FEC could not correct {port['fec_uncorrectable']} blocks since boot", cable
        if light.get("weakest_dbm", 99) < light.get("low_dbm", -99):
            yield f"it receives {light['weakest_dbm']} dBm, under {light['low_dbm']}", cable
        if light.get("strongest_dbm", -99) > light.get("high_dbm", 99):
            cause = f"it receives {light['strongest_dbm']} dBm, over {light['high_dbm']}"
            yield cause, "Use optics for a shorter reach, or an attenuator"


def _rail(ports: list[Wire], is_virtual: bool) -> Judgement:
    read = ["flaps", "damaged frames"]
    # A guest's NIC may be a virtual function that does not say so, and is told nothing of the wire.
    unread = [
        (f"its {what} could not be read: {why['cause']}", why["remedy"])
        for port in ports
        for what, why in port["unread"].items()
        if what in read or not is_virtual
    ]
    read += ["FEC errors"] * any(port["fec_uncorrectable"] is not None for port in ports)
    read += ["weak light"] * any("low_dbm" in port["optics"] for port in ports)
    return warnings(_faults(ports), f"no sign of {', '.join(read)}", unread)


@NodeCheck("host.wire", "a clean, steady link", "port", explains=True)
def wire(node: Node) -> dict[str, Judgement]:
    is_virtual = "hypervisor" in node["facts"]["cpu_flags"]
    return {rail: _rail(ports, is_virtual) for rail, ports in wires.of(node).items()}
