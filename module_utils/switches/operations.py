"""What the playbooks do with all switches together, and the lines that they show."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping, Sequence, TypedDict

from ..core.refusal import Refusal
from ..core.text import some_of
from ..model.fabric import FabricEvidence, Verdict
from . import cabling, peers, planning, running, switch
from .connection import require_netmiko
from .fabric import Fabric, with_nodes_intent
from .outcome import Outcome
from .switch import Switch


class Result(TypedDict, total=False):
    changed: bool
    summary: list[str]
    unsettled: list[str]  # those lines of it that need action
    ready: dict[str, bool | None]
    evidence: FabricEvidence


def _refuse_any(faults: dict[str, list[str]]) -> None:
    if faults:
        listed = " ".join(f"{some_of(names)}: {fault}" for fault, names in faults.items())
        raise Refusal(listed.rstrip("."), "Nothing was changed")


def switches_of(listed: list[dict[str, Any]], node_intents: Sequence[object]) -> list[Switch]:
    """Names every fault at once, and each only once."""
    found: list[Switch] = []
    faults: dict[str, list[str]] = {}
    for given in listed:
        try:
            has_own = given["intent"] is not None
            found.append(with_nodes_intent(switch.from_options(given), has_own, node_intents))
        except Refusal as refusal:
            faults.setdefault(str(refusal), []).append(given["name"])
    _refuse_any(faults)
    return found


def check(switches: list[Switch], cabling_plan: Mapping[str, object]) -> list[str]:
    """With no device: whether each that may be changed can be given the intent, and what a run will need."""
    cabling.unlike_the_plan(cabling.Cabling(), cabling_plan, {})
    if any(each.platform for each in switches):
        require_netmiko()
    faults: dict[str, list[str]] = {}
    managed = [each for each in switches if each.is_managed]
    for each in managed:
        try:
            design = planning.design_for(each, [each.known.port_example], {}, 1500)
            planning.rendered(each.known, design)
        except Refusal as refusal:
            faults.setdefault(str(refusal), []).append(each.name)
    _refuse_any(faults)
    audited = [each.name for each in switches if not each.is_managed]
    untimed = [each.name for each in managed if not each.known.reverts]
    changed = [each.name for each in managed]
    notes = {
        "Nothing reverts by itself on {}: if a change cuts one off, its console is the way back.": untimed,
        "Switches to be changed where they differ: {}.": changed,
        "Switches to be audited only: {}. A change needs ALLOW=switch_changes, and `make qos CHECK=1` says if also switch_wide or link_flap.": audited,
    }
    return [note.format(some_of(names)) for note, names in notes.items() if names]


def _result(fabric: Fabric, judged: dict[str, Verdict], with_commands: bool) -> Result:
    lines = []
    for name, outcome in fabric.outcomes.items():
        would = "after this change, " * (fabric.check_mode and outcome.is_done)
        lines.append(judged[name]._replace(found=would + judged[name].found).line(name))
        is_to_come = (fabric.check_mode or not outcome.is_done) and not outcome.failure
        review = outcome.review() if with_commands and is_to_come else []
        review += [f"Its backup is {outcome.backup}."] * bool(outcome.backup)
        lines += [f"    {each}" for each in (*review, *outcome.left)]
    return {
        "changed": any(each.is_done or each.left for each in fabric.outcomes.values()),
        "summary": lines,
        "unsettled": [each.line(name) for name, each in judged.items() if each.status == "fail"],
    }


def converge(
    fabric: Fabric, may_change: bool, cabling_plan: Mapping[str, object], directory: str | None
) -> Result:
    fabric.read(with_counters=not may_change)
    fabric.plan()
    fabric.note_unseen_cables(cabling_plan)
    if directory:
        fabric.write_renderings(Path(directory))
    if may_change:
        fabric.apply()
    peers.compare(fabric.outcomes)
    judged = {name: each.judged() for name, each in fabric.outcomes.items()}
    result = _result(fabric, judged, may_change)
    if directory and any(each.status != "pass" for each in judged.values()):
        result["summary"].append(
            f"Each switch's rendered configuration and settings sheet are in {directory}."
        )
    return {**result, "ready": fabric.ready_nodes(), "evidence": fabric.evidence(cabling_plan)}


def _judged_back(outcome: Outcome) -> Verdict:
    if trouble := outcome.failure or outcome.refusal or outcome.no_journal:
        return Verdict("fail", trouble.cause, trouble.remedy)
    if faults := planning.faults_in(outcome.in_the_chip()):
        return Verdict("fail", f"rolled back, but {faults[0]}", running.REMEDY)
    if outcome.is_done and outcome.plan:
        remarks = "".join(f". {each.rstrip('.')}" for each in outcome.plan.remarks)
        return Verdict("pass", f"rolled back{remarks}")
    if outcome.has_work:
        remedy = outcome.held_back or f"Add ALLOW={','.join(outcome.lacking)}"
        return Verdict("fail", "it is not rolled back", remedy)
    return Verdict("pass", "that run did not change it")


def _only(fabric: Fabric, switches: list[Switch]) -> Fabric:
    """Those switches, read."""
    narrowed = replace(fabric, switches=switches)
    narrowed.read()
    return narrowed


def roll_back(fabric: Fabric) -> Result:
    """It contacts the switches that the run changed, and those of which no journal says whether it did."""
    journals = {each.name: each.journal.read() for each in fabric.switches}
    touched = [
        each
        for each in fabric.switches
        if any(entry.run == fabric.run or entry.is_open for entry in journals[each.name])
    ]
    unknown = [each for each in fabric.chosen if not journals[each.name] and each.is_changeable]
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
    judged = {name: _judged_back(each) for name, each in fabric.outcomes.items()}
    return _result(fabric, judged, True)


def staying(fabric: Fabric) -> Result:
    """For an uninstall, which leaves the switches alone."""
    lines, known = [], [each for each in fabric.chosen if each.platform]
    for name, each in _only(fabric, known).outcomes.items():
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
