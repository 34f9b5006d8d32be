"""The Xid and SXid events in the kernel's log, and whose fault each one is.

The sorting follows the immediate actions in NVIDIA's Xid catalogue, and the Fabric Manager's guide.
"""

from __future__ import annotations

import re
from typing import Iterable, Literal, TypedDict

from ..core import commands

Blame = Literal["hardware", "doubtful", "application", "harmless"]


class Event(TypedDict):
    device: str
    name: str  # as in "Xid 79"
    meaning: str
    blame: Blame
    count: int


_NEED_A_RESET = {
    46: "the GPU stopped processing",
    48: "a double-bit ECC error",
    54: "its auxiliary power is not connected",
    62: "a micro-controller halted",
    64: "a bad row of memory could not be remapped",
    74: "an NVLink error",
    79: "it has fallen off the bus",
    95: "an uncontained memory error",
    109: "a context switch timed out",
    110: "a security fault",
    119: "its GSP firmware did not answer",
    120: "an error in its GSP firmware",
    136: "an NVLink could not be trained",
    140: "an ECC error that was not recovered",
    143: "it could not be initialised",
    151: "a key rotation failed",
    156: "a part of it is to be retired",
    158: "a fatal time-out",
    167: "a fatal PCIe time-out",
    169: "a micro-controller halted",
    171: "an uncorrectable DRAM error",
    172: "an uncorrectable SRAM error",
}
_DOUBTFUL = {
    61: "a micro-controller's warning",
    63: "a bad row or page of memory was taken out of use",
    92: "many single-bit ECC errors",
    93: "its InfoROM is wearing out",
    94: "a contained memory error",
    155: "software took an NVLink down",
    157: "a faulty part could not be retired",
    160: "a memory channel is to be retired",
    161: "a memory channel could not be retired",
    168: "it has lost some of its memory",
}
_OF_APPLICATIONS = {
    *(8, 11, 13, 25, 31, 32, 37, 39, 40, 41, 43, 45, 60, 68, 69, 70, 71, 72, 75, 76, 77, 80),
    *(82, 83, 84, 85, 86, 88, 89, *range(96, 106), *range(126, 136), 137, 139),
}
_HARMLESS = {14, 38, 44, 66, 67, 106, 107, 108, 121, 141, 152, 153, 162}
_NVLINK_5, _RECOVERY = range(144, 151), 154
_ALWAYS_FATAL = {10003, 10006, 12020, 22003, 22011, *range(23001, 23018)}
_HOT, _COOLED = 10004, 10005
_DOUBTFUL_SWITCH = {
    _HOT: "it is too hot, and has slowed its links",
    20009: "a link has a high rate of errors",
    20012: "a link is broken or inconsistent",
}

_ADDRESS = r"(?:PCI:)?(?P<device>(?:[0-9a-fA-F]{4,8}:)?[0-9a-fA-F]{2}:[0-9a-fA-F]{2})(?:\.\d)?"
_EVENT = re.compile(rf"\b(?P<kind>S?Xid) \({_ADDRESS}\): (?P<code>\d{{1,6}})\b,? *(?P<text>.*)")
# The driver says so without an Xid too, and on three lines when it is being loaded.
_NAMED = re.compile(rf"NVRM: (?:The NVIDIA )?GPU (?:at )?{_ADDRESS}")
_STAMP = re.compile(r"(?:<\d+>)?\[\s*(\d+\.\d+)\]")


def _of_a_gpu(code: int, text: str) -> tuple[Blame, str]:
    if code in _NEED_A_RESET:
        return "hardware", _NEED_A_RESET[code]
    if code == _RECOVERY:
        action = re.search(r"to 0x\w+ \((.*?)\)", text)
        return "hardware", f"the driver asks for: {action[1] if action else 'recovery'}"
    if code in _NVLINK_5:  # one that is not fatal brings an Xid 154 if it matters
        is_fatal = not re.search(r"(?i)\bnon-?fatal", text)
        return ("hardware", "a fatal NVLink error") if is_fatal else ("harmless", "")
    if code in _OF_APPLICATIONS or code in _HARMLESS:
        return ("harmless" if code in _HARMLESS else "application"), ""
    return "doubtful", _DOUBTFUL.get(code, "see NVIDIA's Xid catalogue")


def _of_a_switch(code: int, text: str) -> tuple[Blame, str]:
    if code in _ALWAYS_FATAL or text.startswith(("Fatal", "Severity 1")):
        return "hardware", "a fatal error"
    return ("doubtful", _DOUBTFUL_SWITCH[code]) if code in _DOUBTFUL_SWITCH else ("harmless", "")


def _stamp(line: str) -> float | None:
    found = _STAMP.match(line)
    return float(found[1]) if found else None


def end_of(lines: Iterable[str]) -> float:
    """By the log's own clock, which drifts from the system's."""
    return max((_stamp(each) or 0 for each in lines), default=0)


def events(lines: Iterable[str], after: float = -1) -> list[Event]:
    """Those that still stand, and came more than `after` seconds after the boot."""
    found: list[Event] = []
    named = "?"
    for line in (each for each in lines if "NVRM" in each or "Xid" in each):
        if (stamp := _stamp(line)) is not None and stamp <= after:
            continue
        if "NVRM: loading NVIDIA" in line:  # a fault that outlasts a reload is logged again
            found = []
        if gpu := _NAMED.search(line):
            named = gpu["device"]
        if logged := _EVENT.search(line):
            kind, device, code, text = logged.groups()
        elif "fallen off the bus" in line:
            kind, device, code, text = "Xid", named, "79", ""
        else:
            continue
        number = int(code)
        device = f"{'GPU' if kind == 'Xid' else 'NVSwitch'} {device[-10:].lower()}"
        if (kind, number) == ("Xid", _RECOVERY) and re.search(r"to 0x0+ ", text):
            found = [each for each in found if each["device"] != device]
        elif (kind, number) == ("SXid", _COOLED):
            found = [n for n in found if (n["device"], n["name"]) != (device, f"SXid {_HOT}")]
        else:
            blame, meaning = (_of_a_gpu if kind == "Xid" else _of_a_switch)(number, text)
            new = Event(
                device=device, name=f"{kind} {number}", meaning=meaning, blame=blame, count=0
            )
            if not (same := [each for each in found if {**each, "count": 0} == new]):
                found.append(new)
            (same[0] if same else new)["count"] += bool(logged) or not same
    return found


def _journal(choice: str) -> list[str] | None:
    """None if it cannot be read. It exits with 1 for that, and also if no line matches."""
    chosen = ("--dmesg", "--boot", choice, "--output=short-monotonic")
    outcome = commands.system("journalctl", "--no-pager", "--quiet", *chosen)
    is_read = outcome.status == 0 or (outcome.status == 1 and not outcome.output.strip())
    return [each for each in outcome.output.splitlines() if _stamp(each)] if is_read else None


def kernel_log() -> tuple[list[str], float]:
    """The journal has what the kernel's own buffer has since lost. Also returns up to when neither has it."""
    ring = commands.system("dmesg")
    lines = ring.output.splitlines() if ring.status == 0 else []
    start = (_stamp(lines[0]) or 0) if lines else float("inf")
    if start < 1:
        return lines, 0
    matches = _journal("--grep=NVRM|SXid")
    older = [each for each in matches or [] if (_stamp(each) or start) < start]
    if ring.status != 0 and not older:
        raise commands.failure("`dmesg`", ring, "Run it as the machine's root", None)
    is_kept = matches or (matches is not None and _journal("--lines=1"))
    return older + lines, 0 if is_kept else start
