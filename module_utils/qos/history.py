"""What each port had before each run, and the way back to it."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any, Iterator

from ..core.files import locked
from ..core.refusal import Refusal
from ..system import jobs
from ..system.ledger import Ledger
from . import apply, nic, settings, stored, timer
from .nic import Nic

_RUNS = "qos_runs"


@contextlib.contextmanager
def noted(ledger: Ledger, run: str, changing: list[tuple[Nic, dict[str, Any]]]) -> Iterator[None]:
    """For a rollback. A run that leaves everything as it was is no step back."""
    before = stored.read()
    entry = {
        "stored": json.dumps(before),  # as text, since the ledger would sort the rails by name
        "ports": {port.mac: {"devices": port.devices, "before": found} for port, found in changing},
    }
    ledger.remember(_RUNS, {run: entry} if changing else {})
    try:
        yield
    except Refusal:
        ledger.forget(_RUNS, run)
        raise
    ledger.remember(_RUNS, {run: entry} if stored.read() != before else {})


def _to_restore(entries: dict[str, Any]) -> list[tuple[Nic, dict[str, Any], dict[str, Any]]]:
    """Each port that differs from its entry, with what it has and what it had. Names may have changed."""
    ports = [
        Nic(each.parent.name, nic.rdma_devices(each.parent.name))
        for each in Path("/sys/class/net").glob("*/device")
    ]
    found = [
        (port, port.read(), entries[port.mac]["before"]) for port in ports if port.mac in entries
    ]
    return [(port, now, before) for port, now, before in found if settings.differing(before, now)]


def _restore(ledger: Ledger, entries: dict[str, Any]) -> None:
    for port, now, before in _to_restore(entries):
        if ledger.did(f"~ {port.name}: {', '.join(settings.differing(before, now))} as before"):
            apply.restore(port, before)


def absent(ledger: Ledger) -> None:
    """Every port goes back to what it had before we first changed it."""
    stored.withdraw(ledger)
    _restore(ledger, ledger.section("qos"))
    for section in ("qos", _RUNS):
        ledger.forget(section, *ledger.section(section))


def last_run(ledger: Ledger) -> str:
    return max(ledger.section(_RUNS), default="")


def roll_back(
    ledger: Ledger,
    run: str,
    may_flap: bool,
    may_disturb: bool,
    revert_after: int,
    is_confirmation: bool,
) -> dict[str, Any]:
    """Undoes one run. On the port that carries SSH that takes two calls, like any change there."""
    entry = ledger.section(_RUNS).get(run)
    if not entry:
        return {"needs_confirmation": False}
    with contextlib.nullcontext() if ledger.check_mode else locked(apply.LOCK, 300):
        if is_confirmation:
            timer.keep(ledger, revert_after)
        changing = _to_restore(entry["ports"])
        bouncing = [
            port.name
            for port, now, before in changing
            if set(settings.differing(before, now)) & set(settings.FLOW_CONTROL)
        ]
        if bouncing and not may_flap and not ledger.check_mode:
            raise Refusal(
                f"Rolling back would bounce {', '.join(bouncing)}, so nothing was changed",
                "Add ALLOW=link_flap",
            )
        if bouncing and not may_disturb and not ledger.check_mode and (busy := jobs.running()):
            raise Refusal(
                f"Rolling back would bounce {', '.join(bouncing)} under {busy[0]}, so nothing was changed",
                "Wait for that job, or add ALLOW=busy_nodes",
            )
        risky = not ledger.check_mode and any(
            port.name in timer.ways_in() for port, _, _ in changing
        )
        if risky:
            timer.arm(
                ledger,
                {port.name: {"devices": port.devices, "before": now} for port, now, _ in changing},
                revert_after,
            )
        _restore(ledger, entry["ports"])
        if not risky:
            if earlier := json.loads(entry["stored"]):
                stored.write(ledger, earlier)
            else:
                absent(ledger)
            ledger.forget(_RUNS, run)
    return {"needs_confirmation": risky}
