"""Each GPU's errors, memory, clocks and heat."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Dict, Iterator, TypedDict

from ..core import commands
from ..core.refusal import Refusal
from ..core.text import some_of
from ..model.evidence import Node
from ..model.plan import Plan
from ..node import gpus, notes, nvidia_smi, xids
from ..plan import restart
from .definition import Judgement, NodeCheck, failed, not_applicable, reads, untested, warned, worst
from .gains import gain

Values = Dict[str, str]
REBOOT = "Reboot the node, and if it happens again, send nvidia-bug-report.sh's file to the vendor"
_REPLACE = "Ask the vendor to replace the GPU"
_COOL = "Check the fans, the heat sink and the air at the inlet"
_POWER = "Check the power supplies and their cables"
_WATCH = "Nothing is needed yet. If it recurs, run `dcgmi diag -r 3`"
_MOST_RETIRED_PAGES = 60
_CLOCKS = r"Clocks \w+ Reasons/"
_FLAGS = {
    "Remapped Rows/Remapping Failure Occurred": ("could not remap a bad row of memory", _REPLACE),
    "Remapped Rows/Pending": ("has a bad row of memory that only a reset remaps", REBOOT),
    "Retired Pages/Pending.*": ("has a bad page of memory that only a reset retires", REBOOT),
    "ECC Errors/.*SRAM Threshold Exceeded": ("has had too many SRAM errors", _REPLACE),
    "ECC Errors/.*Repair Pending": ("has a repair that waits for a reset", REBOOT),
    "ECC Errors/.*Unrepairable Memory": ("has memory that cannot be repaired", _REPLACE),
    "GPU Reset Status/.*": ("needs a reset", REBOOT),
}
_SLOWDOWNS = {
    "HW Thermal Slowdown": ("heat", _COOL),
    "HW Power Brak(e Slowdown|ing)": ("the power brake", _POWER),
}


class Listing(TypedDict):
    status: int | None
    complaints: list[str]
    gpus: dict[str, dict[str, str]]


def are_used(plan: Plan) -> bool:
    return plan["drivers"]["driver"]["action"] != "none"


@reads("GPUs' state")
def listing(plan: Plan, root: Path) -> Listing:
    outcome = gpus.ask("-q") if are_used(plan) else commands.Outcome(0, "")
    found = nvidia_smi.gpus(outcome.output)
    complaints = re.findall(r"(?m)^(?:Unable to|WARNING|Failed to).*[^.\s]", outcome.output)
    if outcome.status and not complaints:
        complaints = [f"exit code {outcome.status}" if found else commands.cause_in(outcome.output)]
    return Listing(status=outcome.status, complaints=complaints, gpus=found)


@reads("kernel's log")
def events(plan: Plan, root: Path) -> list[xids.Event]:
    accepted = (notes.read(root / notes.ACCEPTED) or {"until": -1})["until"]
    lines, lost_until = xids.kernel_log() if are_used(plan) else ([], 0)
    found = xids.events(lines, accepted)
    if lost_until > max(accepted, 0) and all(each["blame"] != "hardware" for each in found):
        cause = "it no longer reaches back to the boot, and the journal has no copy"
        raise Refusal(cause, "Check that `journalctl --dmesg` works, or reboot the node")
    return found


def without_an_answer(node: Node) -> Judgement | None:
    """Why the GPUs cannot be judged one by one, if so."""
    if not are_used(node["plan"]):
        return not_applicable("no NVIDIA GPU is in use")
    own = listing.of(node)
    if own["status"] is None:
        return failed(gpus.HANGS, REBOOT)
    if own["gpus"]:
        return None
    said = some_of(own["complaints"], 2, "; ")
    if own["status"] == 127:
        return untested("nvidia-smi is not installed", "Run `make cuda-only`")
    if own["status"] in (0, 2):  # it works, or does not know the option
        cause = f"`nvidia-smi -q` lists no GPU in a known form{f': {said}' if said else ''}"
        return untested(cause, "Run it on the node")
    drivers = node["plan"]["drivers"]
    if restart.reasons(node["facts"], drivers) or drivers["withheld"]:
        return untested("a reboot is pending", "See the host.restart check")
    return failed(f"nvidia-smi says: {said}", REBOOT)


def _matching(values: Values, path: str) -> list[str]:
    return [value for name, value in values.items() if re.fullmatch(path, name)]


def _numbers(values: Values, path: str) -> list[int]:
    found = (re.match(r"-?\d+", each) for each in _matching(values, path))
    return [int(each[0]) for each in found if each]


def slowed_microseconds(values: Values) -> dict[str, int]:
    """Drivers from 570 on count them, so a slowdown between two looks is seen too."""
    counters = {
        why: _numbers(values, f"Clocks Event Reasons Counters/{name}")
        for name, (why, _) in _SLOWDOWNS.items()
    }
    return {why: found[0] for why, found in counters.items() if found}


def _memory(values: Values) -> Iterator[Judgement]:
    # The aggregate counts are for the GPU's whole life, and those errors were dealt with.
    if errors := sum(_numbers(values, "ECC Errors/Volatile/(.*Uncorrectable.*|Double Bit/Total)")):
        yield failed(f"has had {errors} uncorrectable ECC error{'s' * (errors > 1)}", REBOOT)
    for path, (cause, remedy) in _FLAGS.items():
        if "Yes" in _matching(values, path):
            yield failed(cause, remedy)
    if (pages := sum(_numbers(values, "Retired Pages/.* Bit ECC"))) >= _MOST_RETIRED_PAGES:
        yield failed(f"has retired {pages} pages of memory", _REPLACE)
    if any(_numbers(values, "Remapped Rows/Bank Remap Availability Histogram/None")):
        yield warned("has a bank of memory with no spare row left", _WATCH)


def _clocks(node: Node, address: str, values: Values) -> Iterator[Judgement]:
    def is_active(reason: str) -> bool:
        return "Active" in _matching(values, _CLOCKS + reason)

    reasons, counted = [], slowed_microseconds(values)
    for name, (why, remedy) in _SLOWDOWNS.items():
        slowed = gain(node, address, why, counted.get(why, 0))
        if is_active(name):
            reasons.append(failed(f"has its clocks held down by {why}", remedy))
        elif slowed.amount >= 1e6 and not slowed.is_since_boot:
            cause = f"was slowed by {why} for {slowed.amount / 1e6:.0f} s {slowed.when}"
            yield warned(cause, remedy)
    yield from reasons
    # An idle GPU may show these two as it changes its power state.
    if not reasons and is_active("HW Slowdown"):
        judge = warned if is_active("Idle") else failed
        yield judge("has its clocks held down by its hardware", f"{_POWER}, and the cooling")
    if not reasons and is_active("SW Thermal Slowdown") and not is_active("Idle"):
        yield warned("has its clocks lowered by the driver, for heat", _COOL)


def _heat(values: Values) -> Iterator[Judgement]:
    def degrees(name: str) -> int | None:
        return next(iter(_numbers(values, f"Temperature/{name}( Specification)?")), None)

    for part, limit, judge in (
        ("GPU", "Slowdown", failed),
        ("GPU", "Max Operating", warned),
        ("Memory", "Max Operating", warned),
    ):
        now, most = degrees(f"{part} Current Temp"), degrees(f"{part} {limit} Temp")
        # Some drivers give a margin under the name of a temperature.
        if now and most and now >= most > 50:
            whose = "is" if part == "GPU" else "has its memory"
            yield judge(f"{whose} at {now} C, and its limit is {most} C", _COOL)
            return
    # From Hopper and Ada on, there is only the margin that is left.
    margin, slowdown = degrees("GPU (Current )?T.Limit Temp"), degrees("GPU Slowdown T.Limit Temp")
    if margin is not None and margin < 0:
        judge = failed if slowdown and margin <= slowdown else warned
        yield judge(f"is {-margin} C over its highest operating temperature", _COOL)


def _gpu(node: Node, address: str, values: Values) -> Iterator[Judgement]:
    errors = re.compile("GPU requires reset|GPU is lost|Unknown Error|ERR!")
    read = "Product Name|(ECC Errors|Remapped Rows|Clocks .* Reasons).*|.*GPU Current Temp"
    if broken := [each for each in _matching(values, read) if errors.search(each)]:
        yield failed(f"answers '{broken[0]}'", REBOOT)
    elif not _matching(values, "Temperature.*") or not _matching(values, "ECC Errors.*"):
        yield untested("is described in a form that is not known", "Run `nvidia-smi -q`")
    action = values.get("GPU Recovery Action", "None")
    if re.search("Reset|Reboot|Drain|Recover", action):
        yield failed(f"needs the recovery action '{action}'", REBOOT)
    yield from _memory(values)
    yield from _clocks(node, address, values)
    yield from _heat(values)


def by_cause(judged: dict[str, list[Judgement]]) -> Iterator[Judgement]:
    """`judged` has what is said of each GPU, without a subject. GPUs with one fault share a sentence."""
    places: dict[Judgement, list[str]] = {}
    for address, each in ((address, each) for address, own in judged.items() for each in own):
        places.setdefault(each, []).append(address)
    for each, own in places.items():
        subject = f"each of the GPUs {some_of(own, 3)}" if own[1:] else f"GPU {own[0]}"
        yield each._replace(found=f"{subject} {each.found}")


def _logged(event: xids.Event) -> Judgement:
    times = f" {event['count']} times" if event["count"] > 1 else ""
    cause = f"{event['device']} logged {event['name']}{times} ({event['meaning']})"
    return failed(cause, REBOOT) if event["blame"] == "hardware" else warned(cause, _WATCH)


@NodeCheck("gpu.health", "GPUs without errors, at their full clocks", explains=True)
def health(node: Node) -> Judgement:
    logged = [] if events.lacks(node) else events.of(node)
    judged = [_logged(each) for each in logged if each["blame"] in ("hardware", "doubtful")]
    if listing.lacks(node) and are_used(node["plan"]):
        return worst(judged, "", listing.lacks(node))
    if silent := without_an_answer(node):
        return worst([*judged, silent], "") if judged else silent
    own = listing.of(node)
    judged += by_cause({at: list(_gpu(node, at, values)) for at, values in own["gpus"].items()})
    for said in own["complaints"]:
        judge = warned if re.match("WARNING|exit code 14", said) else failed  # a corrupt InfoROM
        judged.append(judge(f"nvidia-smi says: {said}", REBOOT))
    theirs = list(dict.fromkeys(n["name"] for n in logged if n["blame"] == "application"))
    aside = f"; applications caused {some_of(theirs)}" if theirs else ""
    healthy = f"no sign of errors, slowdown or heat on {len(own['gpus'])} GPUs{aside}"
    return worst(judged, healthy, events.lacks(node))
