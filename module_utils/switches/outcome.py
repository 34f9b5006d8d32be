"""What became of one switch in a run, and how that is told."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..core.refusal import Refusal
from ..core.text import some_of
from . import compare, planning, transaction
from .connection import Unreachable
from .model import Audit, Design
from .planning import Plan
from .switch import Reading, Switch, audit_of


@dataclass
class Outcome:
    switch: Switch
    reading: Reading | None = None
    audit: Audit | None = None  # as it is now; in check mode, as it would be
    design: Design | None = None
    plan: Plan | None = None
    refusal: Refusal | None = None  # why it could not be read, or why there is no plan
    failure: Refusal | None = None  # of its apply
    held_back: str = ""  # why a plan with consent was not tried
    is_done: bool = False
    backup: str | None = None
    lacking: list[str] = field(default_factory=list)
    has_ours: bool = False  # objects of ours, when it was read
    no_journal: Refusal | None = None  # it has those, and nothing says what they replaced
    unseen_cables: list[str] = field(default_factory=list)

    def note_missing_journal(self) -> None:
        assert self.reading
        platform, journal = self.switch.known, self.switch.journal
        self.has_ours = any(platform.is_ours(*each) for each in self.reading.settings.items())
        if self.has_ours and platform.applies and not journal.read():
            self.no_journal = Refusal(
                f"it has Shorttail's objects, but there is no journal of them in {journal.directory}, so what they replaced cannot be put back",
                "Run this once from the checkout whose build/switches has the journal, or copy the switch's folder"
                " there, or set switch_qos_backup_dir. If it is lost, the module switch_qos with state: absent"
                " removes the objects by their names",
            )

    @property
    def has_work(self) -> bool:
        return bool(self.plan and self.plan.has_work)

    @property
    def may_apply(self) -> bool:
        return (
            self.has_work and self.switch.known.applies and not self.lacking and not self.held_back
        )

    def planned(self, planner: transaction.Planner) -> None:
        assert self.reading
        try:
            self.plan = planner(self.reading, self.switch.journal.read())
            self.lacking = transaction.lacking_consent(self.switch, self.plan)
            if self.plan.keys and self.switch.known.applies and not self.lacking:
                transaction.check_unsaved(self.switch, self.plan, self.reading)
        except Refusal as refusal:
            self.plan, self.refusal = None, refusal

    def carry_out(self, planner: transaction.Planner, check_mode: bool) -> None:
        assert self.reading and self.plan
        try:
            if not check_mode:
                self.plan, backup = transaction.apply(self.switch, self.reading, planner)
                self.backup = str(backup)
        except Refusal as failure:
            self.failure = failure
        else:
            self.is_done, self.audit = (
                True,
                audit_of(self.switch.known, self.plan.target, self.reading.speeds),
            )

    def differences(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """Each port's faults, and its warnings."""
        found = (
            planning.differences(self.switch.known, self.audit, self.design)
            if self.audit and self.design
            else {}
        )
        return {name: each.faults for name, each in found.items()}, {
            name: each.warnings for name, each in found.items()
        }

    def doubts(self) -> dict[str, list[str]]:
        """For each port, what its configuration does not tell."""
        ports = self.audit.ports if self.audit else {}
        return {
            name: compare.doubts(ports[name])
            for name in (self.design.ports if self.design else ())
            if name in ports
        }

    def _untold(self) -> tuple[str, str] | None:
        """What could not be told, and the remedy."""
        assert self.reading
        if self.switch.ports is None and "lldp" in self.reading.unread:
            return (
                f"its known ports are as intended, but others may be missed: {self.reading.unread['lldp']}",
                "Turn LLDP on, or list the ports in switch_qos_ports",
            )
        if doubts := planning.grouped(self.doubts()):
            return some_of(doubts, 3, "; "), "Check that by hand, against its settings sheet"
        if self.unseen_cables:
            return (
                f"LLDP shows no such cable as fabric_cabling's {some_of(self.unseen_cables)}",
                "Check the cable and LLDP, or correct fabric_cabling",
            )
        return None

    def way_forward(self) -> str:
        if self.refusal:
            return f"Shorttail would not change it: {self.refusal.cause}. {self.refusal.remedy}"
        if not self.switch.known.applies:
            return f"{self.switch.known.title} is never changed from here: review its rendered configuration, and apply that by hand"
        return (
            self.held_back
            or f"Run `make qos{' ALLOW=' * bool(self.lacking)}{','.join(self.lacking)}`"
        )

    def _is_unsaved(self) -> bool:
        if not self.plan or self.plan.reading.saved is None:
            return False
        return not self.switch.save if self.is_done else not self.plan.is_saved(self.plan.reading)

    def judged(self) -> tuple[str, str, str | None]:
        """A status, what was found, and the remedy."""
        status, found, remedy = self._against_the_intent()
        if self.reading and "counters" in self.reading.unread:
            found += f"; {self.reading.unread['counters']}"
        if not self.no_journal:
            return status, found, remedy
        remedy = ". ".join(filter(None, (remedy, self.no_journal.remedy)))
        return "warn" if status == "pass" else status, f"{found}; {self.no_journal.cause}", remedy

    def _against_the_intent(self) -> tuple[str, str, str | None]:
        if self.failure:
            return "fail", self.failure.cause, self.failure.remedy
        if not self.audit or not self.design:
            if not self.refusal:
                return "untested", "it was not compared with the intent", "Run `make qos`"
            is_ours = not isinstance(self.refusal, Unreachable) and self.reading
            return (
                "fail" if is_ours else "untested",
                f"{'' if is_ours else 'it was not read: '}{self.refusal.cause}",
                self.refusal.remedy,
            )
        faults, warnings = map(planning.grouped, self.differences())
        if faults:
            return "fail", some_of(faults, 3, "; "), self.way_forward()
        if not self.design.ports:
            why = (
                self.reading and self.reading.unread.get("lldp")
            ) or "LLDP shows no node and no other switch on it"
            return (
                "untested",
                f"no fabric port is known: {why}",
                "Turn LLDP on, or list the ports in switch_qos_ports",
            )
        if self.plan and self.plan.is_unfinished and not self.is_done:
            return (
                "fail",
                "an earlier change was neither completed nor undone",
                f"{self.way_forward()}, or `make rollback WHAT=qos`",
            )
        if untold := self._untold():
            return ("untested", *untold)
        if self._is_unsaved():
            return (
                "warn",
                "as intended, but not saved, so a reboot would undo it",
                self.way_forward() if self.switch.save else "Save it",
            )
        if warnings:
            return (
                "warn",
                some_of(warnings, 3, "; "),
                self.way_forward()
                if self.refusal or (self.has_work and not self.is_done)
                else "RoCE works with that",
            )
        applies = self.switch.known.applies
        if self.refusal:
            return (
                "warn",
                "its classes are as intended, but the rest was not compared",
                self.way_forward(),
            )
        if applies and self.plan and self.plan.keys and not self.is_done:
            return (
                "warn",
                "its classes are as intended, but other settings of ours are not",
                self.way_forward(),
            )
        lossless = ",".join(map(str, self.design.intent.lossless_priorities))
        return (
            "pass",
            f"{len(self.design.ports)} ports as intended, {f'with PFC on priority {lossless}' if lossless else 'without PFC'}"
            + "; whether that is saved was not read" * (not applies),
            None,
        )

    def change(self) -> dict[str, Any]:
        """The plan, for whoever reviews it."""
        plan, platform = self.plan, self.switch.known
        commands, switch_wide = plan.listed() if plan else ([], [])
        return {
            "commands": commands,
            "switch_wide": switch_wide,
            "flaps": plan.flapping() if plan else [],
            "reverts": platform.reverts,
            "needs": plan.needs() if plan else [],
            "lacking": self.lacking,
            "remarks": plan.remarks if plan else [],
            "backup": self.backup,
            "left": getattr(self.failure, "left", []),
        }

    def review(self, with_commands: bool) -> list[str]:
        if not self.plan or not self.has_work:
            return []
        change = self.change()
        lines = [each for each in change["commands"] if with_commands and each.strip() != "exit"]
        if change["switch_wide"]:
            lines += [
                "For the whole switch:",
                *(f"  {each}" for each in change["switch_wide"] if each.strip() != "exit"),
            ]
        if self.switch.known.applies:
            lines.append(f"Ports that flap: {some_of(change['flaps'], 16) or 'none'}.")
            lines.append(
                f"Unless it is confirmed, the switch undoes the change after {self.switch.revert_after} s."
                if change["reverts"]
                else "Nothing reverts by itself on this platform: if it is cut off, `make rollback WHAT=qos` or its console is the way back."
            )
        return [*lines, *change["remarks"]]
