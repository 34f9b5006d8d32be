"""The intent on all of a node's ports: compared, applied and confirmed."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.files import locked, read_text
from ..core.refusal import Refusal
from ..model.intent import Intent, parse, parse_stored
from ..system.ledger import Ledger
from . import apply, history, nic, settings, stored, timer
from .nic import Nic


@dataclass
class Request:
    interfaces: list[str]
    given: dict[str, Any]  # the intent, as the user wrote it
    switches_ready: bool
    allow_link_flap: bool
    revert_after: int
    run: str = ""

    @property
    def intent(self) -> Intent:
        return parse(self.given)


def skipped(request: Request, found: dict[str, Any]) -> list[str]:
    """What stays as it is without the switches' agreement, or without consent to bounce the link."""
    if request.switches_ready and request.allow_link_flap:
        return []
    # Taking DCBX from the firmware would end the PFC that the switch has given it, and until
    # then the NIC takes no settings. Giving it to the firmware lets the switch turn PFC on.
    if found.get("dcbx") == "firmware" and found.get("pfc"):
        return ["dcbx", "dscp", "ets", *settings.FLOW_CONTROL]
    return [*settings.FLOW_CONTROL, *(["dcbx"] if request.intent.dcbx == "firmware" else [])]


def compare(port: Nic, request: Request, found: dict[str, Any]) -> dict[str, Any]:
    """`steps` will be made. The other differences each have their reason."""
    intent, agents = request.intent, nic.other_agents()
    wanted = apply.wanted_on(port, intent, found)
    groups: dict[str, list[str]] = {
        "steps": [],
        "left_alone": [],
        "withheld": [],
        "from_switch": [],
    }
    for name in settings.differing(wanted, found):
        if not settings.is_ours_to_set(intent, name):
            groups["from_switch"].append(name)
        elif name in skipped(request, found) and not request.switches_ready:
            groups["left_alone"].append(name)
        elif name in skipped(request, found):
            groups["withheld"].append(name)
        else:
            groups["steps"].append(name)
    if groups["withheld"]:  # RoCE must not move to a priority that PFC cannot follow it to
        groups.update(steps=[], withheld=groups["withheld"] + groups["steps"])
    words = {
        group: [
            f"{settings.describe(name, found[name])} -> {settings.describe(name, wanted[name])}"
            for name in names
        ]
        for group, names in groups.items()
    }
    firmware = ["the NIC's firmware, from the switch"] if found.get("dcbx") == "firmware" else []
    return {
        "status": "applicable",
        **words,
        "skipped": groups["left_alone"],
        "lacks": settings.lacking(
            {
                name: value
                for name, value in wanted.items()
                if port.devices or not name.startswith(("cnp", "rdma_cm"))
            },
            found,
        ),
        "unread": port.blind_spots(),
        "other_agents": agents + firmware,
        **_as_it_is(found),
    }


def _as_it_is(found: dict[str, Any]) -> dict[str, Any]:
    """`has` is this end of the link."""
    shown = settings.summary(found)
    return {
        "lossless_priorities": shown["lossless_priorities"],
        "has": {
            "trust": shown["trust"],
            "dscp": found.get("dscp"),
            "pfc": shown["lossless_priorities"],
            "tos": found.get("forced tos") or found.get("rdma_cm tos"),
        },
    }


def _persist(ledger: Ledger, request: Request, results: dict[str, dict[str, Any]]) -> None:
    if any(result.get("withheld") for result in results.values()):
        return
    interfaces, before = {}, stored.read()
    is_same = bool(before) and parse_stored(before["intent"]) == request.intent
    for name in request.interfaces:
        held_back = {
            each for port in nic.physical(name) for each in results[port].get("skipped", [])
        }
        # What lacks the switch's agreement stays off at boot too. What once had it keeps it.
        earlier = before["interfaces"].get(name, {}).get("skipped") if is_same else None
        if not request.switches_ready:
            held_back |= set(settings.FLOW_CONTROL if earlier is None else earlier)
        interfaces[name] = {
            "mac": read_text(Path("/sys/class/net", name, "address")),
            "has_rdma": bool(nic.rdma_devices(name)),
            "skipped": sorted(held_back),
        }
    stored.write(ledger, {"schema": 1, "intent": request.given, "interfaces": interfaces})


def _read_all(request: Request, load: bool) -> list[tuple[Nic, dict[str, Any]]]:
    ports = apply.nics_of(request.interfaces)
    for port in ports if load else []:
        port.load_rdma_cm()
    return [(port, {} if port.is_infiniband else port.read()) for port in ports]


def _results(
    request: Request, readings: list[tuple[Nic, dict[str, Any]]]
) -> dict[str, dict[str, Any]]:
    return {
        port.name: {"status": "not_applicable"}
        if port.is_infiniband
        else compare(port, request, found)
        for port, found in readings
    }


def audit(request: Request, ports: list[Nic]) -> dict[str, dict[str, Any]]:
    """A port that cannot be read is named with the cause, and the others are still compared."""
    results = {}
    for port in ports:
        try:
            found = {} if port.is_infiniband else port.read()
        except Refusal as refusal:
            results[port.name] = {"status": "unread", "unread": [(refusal.cause, refusal.remedy)]}
        else:
            results.update(_results(request, [(port, found)]))
    return results


def _change(
    ledger: Ledger,
    request: Request,
    readings: list[tuple[Nic, dict[str, Any]]],
    results: dict[str, dict[str, Any]],
) -> None:
    """All ports or none."""
    done: list[tuple[Nic, dict[str, Any]]] = []
    try:
        for port, before in readings:
            ledger.remember(
                "qos", {port.mac: {"name": port.name, "devices": port.devices, "before": before}}
            )
            after = apply.converge(port, request.intent, skipped(request, before), before)
            results[port.name].update(_as_it_is(after))
            done.append((port, before))
    except Refusal:
        for port, before in done:
            apply.restore(port, before)
        raise


def present(ledger: Ledger, request: Request) -> dict[str, Any]:
    if ledger.check_mode:
        results = audit(request, apply.nics_of(request.interfaces))
        ledger.changes += [
            f"~ {name}: {step}"
            for name, result in results.items()
            for step in result.get("steps", [])
        ]
        _persist(ledger, request, results)
        return {"ports": results, "needs_confirmation": False}
    with locked(apply.LOCK, 300):
        apply.revert()  # a run that was cut off confirmed nothing
        readings = _read_all(request, True)
        results = _results(request, readings)
        changing = [(port, found) for port, found in readings if results[port.name].get("steps")]
        ledger.changes += [
            f"~ {port.name}: {step}" for port, _ in changing for step in results[port.name]["steps"]
        ]
        risky = bool(changing) and any(port.name in timer.ways_in() for port, _ in changing)
        if risky:
            timer.arm(
                ledger,
                {port.name: {"devices": port.devices, "before": found} for port, found in changing},
                request.revert_after,
            )
        with history.noted(ledger, request.run, changing):
            _change(ledger, request, changing, results)
            if not risky:
                _persist(ledger, request, results)
    return {"ports": results, "needs_confirmation": risky}


def confirm(ledger: Ledger, request: Request) -> dict[str, Any]:
    """That this call arrives at all is the proof that SSH has survived."""
    with locked(apply.LOCK, 300):
        timer.keep(ledger, request.revert_after)
        results = _results(request, _read_all(request, False))
        _persist(ledger, request, results)
    return {"ports": results, "needs_confirmation": False}


def gathered(interfaces: list[str]) -> dict[str, Any]:
    return {
        port.name: {"status": "not_applicable"}
        if port.is_infiniband
        else settings.summary(port.read())
        for port in apply.nics_of(interfaces)
    }
