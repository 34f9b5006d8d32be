"""What `fabric_switches` does for each playbook, and the lines that it shows."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.refusal import Refusal
from ..core.text import some_of
from . import cabling, planning, switch
from .fabric import Fabric, with_nodes_intent
from .outcome import Outcome
from .switch import Switch


def _refuse_any(faults: dict[str, list[str]]) -> None:
    if faults:
        raise Refusal(
            " ".join(f"{some_of(names)}: {fault}" for fault, names in faults.items()).rstrip("."),
            "Nothing was changed",
        )


def switches_of(listed: list[dict[str, Any]], node_intents: list[Any]) -> list[Switch]:
    """Names every fault at once, and each only once."""
    found: list[Switch] = []
    faults: dict[str, list[str]] = {}
    for given in listed:
        try:
            found.append(
                with_nodes_intent(
                    switch.from_options(given), given["intent"] is not None, node_intents
                )
            )
        except Refusal as refusal:
            faults.setdefault(str(refusal), []).append(given["name"])
    _refuse_any(faults)
    return found


def check(switches: list[Switch], cabling_plan: dict[str, Any]) -> list[str]:
    """With no device: whether each that may be changed can be given the intent, and what a run will need."""
    cabling.unlike_the_plan(cabling.Cabling(), cabling_plan, {})
    faults: dict[str, list[str]] = {}
    managed = [
        each
        for each in switches
        if "switch_changes" in each.allow and each.platform and each.platform.applies
    ]
    for each in managed:
        try:
            planning.rendered(
                each.known, planning.design_for(each, [each.known.port_example], {}, 1500)
            )
        except Refusal as refusal:
            faults.setdefault(str(refusal), []).append(each.name)
    _refuse_any(faults)
    audited = [each.name for each in switches if each.name not in {other.name for other in managed}]
    untimed = [each.name for each in managed if not each.known.reverts]
    return [
        *[
            f"Nothing reverts by itself on {some_of(untimed)}: if a change cuts one off, its console is the way back."
        ]
        * bool(untimed),
        *[f"Switches to be changed where they differ: {some_of([each.name for each in managed])}."]
        * bool(managed),
        *[
            f"Switches to be audited only: {some_of(audited)}. A change needs ALLOW=switch_changes, and `make qos CHECK=1` says if also switch_wide or link_flap."
        ]
        * bool(audited),
    ]


def _line(outcome: Outcome, status: str, found: str, remedy: str | None) -> str:
    return f"{outcome.switch.name}: {status}: {found}.{f' {remedy}.' if remedy else ''}"


def _shown(
    fabric: Fabric, judged: dict[str, tuple[str, str, str | None]], with_commands: bool
) -> list[str]:
    lines = []
    for name, outcome in fabric.outcomes.items():
        would = "after this change, " * (fabric.check_mode and outcome.is_done)
        lines.append(_line(outcome, judged[name][0], would + judged[name][1], judged[name][2]))
        review = (
            outcome.review(True)
            if with_commands and (fabric.check_mode or not outcome.is_done) and not outcome.failure
            else []
        )
        review += [f"Its backup is {outcome.backup}."] * bool(outcome.backup)
        lines += [f"    {each}" for each in (*review, *getattr(outcome.failure, "left", []))]
    return lines


def _result(
    fabric: Fabric, judged: dict[str, tuple[str, str, str | None]], with_commands: bool
) -> dict[str, Any]:
    return {
        "changed": any(
            each.is_done or getattr(each.failure, "left", None) for each in fabric.outcomes.values()
        ),
        "summary": _shown(fabric, judged, with_commands),
        "unsettled": [
            _line(fabric.outcomes[name], *each)
            for name, each in judged.items()
            if each[0] == "fail"
        ],
    }


def converge(
    fabric: Fabric, may_change: bool, cabling_plan: dict[str, Any], directory: str | None
) -> dict[str, Any]:
    fabric.read(with_counters=not may_change)
    fabric.plan()
    fabric.note_unseen_cables(cabling_plan)
    if directory:
        fabric.write_renderings(Path(directory))
    if may_change:
        fabric.apply()
    judged = {name: each.judged() for name, each in fabric.outcomes.items()}
    result = _result(fabric, judged, may_change)
    if directory and any(each[0] != "pass" for each in judged.values()):
        result["summary"].append(
            f"Each switch's rendered configuration and settings sheet are in {directory}."
        )
    return {**result, "ready": fabric.ready_nodes(), "evidence": fabric.evidence(cabling_plan)}


def _judged_back(outcome: Outcome) -> tuple[str, str, str | None]:
    if trouble := outcome.failure or outcome.refusal or outcome.no_journal:
        return "fail", trouble.cause, trouble.remedy
    if outcome.has_work and not outcome.is_done:
        return (
            "fail",
            "it is not rolled back",
            outcome.held_back or f"Add ALLOW={','.join(outcome.lacking)}",
        )
    remarks = "".join(
        f". {each.rstrip('.')}" for each in (outcome.plan.remarks if outcome.plan else [])
    )
    return (
        "pass",
        f"rolled back{remarks}" if outcome.is_done else "that run did not change it",
        None,
    )


def _only(fabric: Fabric, switches: list[Switch]) -> Fabric:
    """Those switches, read."""
    narrowed = replace(fabric, switches=switches)
    narrowed.read()
    return narrowed


def roll_back(fabric: Fabric) -> dict[str, Any]:
    """It contacts the switches that the run changed, and those of which no journal says whether it did."""
    journals = {each.name: each.journal.read() for each in fabric.switches}
    touched = [
        each
        for each in fabric.switches
        if any(entry.run == fabric.run or entry.is_open for entry in journals[each.name])
    ]
    unknown = [
        each
        for each in fabric.chosen
        if not journals[each.name] and each.platform and each.platform.applies
    ]
    fabric = _only(fabric, [*touched, *unknown])
    for each in unknown:
        outcome = fabric.outcomes[each.name]
        outcome.audit = None  # there is nothing to plan from
        if refusal := outcome.refusal:
            outcome.refusal = Refusal(
                f"it has no journal here, and was not read to see if it has our objects: {refusal.cause}",
                f"{refusal.remedy}; or leave it out of LIMIT",
            )
        elif not outcome.no_journal:
            del fabric.outcomes[each.name]
    fabric.plan_back(fabric.run)
    fabric.apply()
    return _result(
        fabric, {name: _judged_back(each) for name, each in fabric.outcomes.items()}, True
    )


def staying(fabric: Fabric) -> dict[str, Any]:
    """For an uninstall, which leaves the switches alone."""
    lines = []
    for name, each in _only(
        fabric, [each for each in fabric.chosen if each.platform]
    ).outcomes.items():
        if each.refusal:
            lines.append(f"{name}: it may still have our objects, but was not read: {each.refusal}")
        elif each.no_journal:
            lines.append(f"{name}: {each.no_journal}")
        elif each.has_ours and not each.switch.known.applies:
            lines.append(f"{name}: our objects stay on it. Remove them by hand.")
        elif each.has_ours or each.switch.journal.read():
            lines.append(
                f"{name}: our QoS stays on it, and its journal in {each.switch.journal.directory}."
                " `make rollback WHAT=qos` undoes one run at a time."
            )
    return {"changed": False, "summary": lines}
