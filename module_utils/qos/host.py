"""The intent on all of a node's ports: compared, applied, confirmed, kept, and taken back."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from .. import commands
from ..files import locked, read_text, write_text
from ..host import facts, links, units
from ..host.ledger import Ledger
from ..plan.model import Host
from ..refusal import Refusal
from . import applications, apply, nic, settings
from .intent import Intent, parse
from .nic import Nic

UNIT, _TIMER = "shorttail-qos.service", "shorttail-qos-revert"
_RUNS = "qos_runs"
_UNIT_TEXT = """\
[Unit]
Description=PFC, ECN and DCB on the fabric ports
After=network.target openibd.service shorttail-ports.service sys-kernel-config.mount
Before=network-online.target
StartLimitIntervalSec=0

[Service]
Type=oneshot
"""
_RULES, _PROFILE, _NCCL = (
    "/etc/udev/rules.d/90-shorttail-qos.rules",
    "/etc/profile.d/shorttail-fabric.sh",
    "/etc/nccl.conf",
)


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


def _ways_in() -> list[str]:
    found = {
        "ports": links.ports(links.ip_json("address")),
        "default_route_ports": links.default_route_ports(),
        "ssh_addresses": facts.ssh_addresses(),
    }
    return Host("", found, {}).management_ports()


def _arm(ledger: Ledger, ports: dict[str, dict[str, Any]], seconds: int) -> None:
    lines = dict(line.split("=", 1) for line in units.boot_program(ledger, apply).splitlines())
    write_text(apply.UNCONFIRMED, json.dumps({"schema": 1, "ports": ports}))
    _disarm()
    commands.must(
        "Nothing was changed. Check systemd",
        *(
            "systemd-run",
            "--quiet",
            "--collect",
            f"--unit={_TIMER}",
            f"--on-active={seconds}",
            "--timer-property=AccuracySec=1s",
        ),
        *(
            f"--working-directory={lines['WorkingDirectory']}",
            *lines["ExecStart"].split(),
            "revert",
        ),
    )


def _disarm() -> None:
    commands.system("systemctl", "stop", f"{_TIMER}.timer")  # there may be none


def _nccl_settings(intent: Intent) -> str:
    """NCCL takes the first line that names a variable."""
    numbers = applications.numbers(intent)
    return "".join(f"{name}={value}\n" for name, value in numbers.items() if "NCCL" in name)


def _stored() -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(read_text(Path(apply.STORED), "{}"))
    return stored


def _persist(ledger: Ledger, request: Request, results: dict[str, dict[str, Any]]) -> None:
    if any(result.get("withheld") for result in results.values()):
        return
    interfaces, before = {}, _stored()
    is_same = bool(before) and parse(before["intent"]) == request.intent
    for name in request.interfaces:
        held_back = {
            each for port in nic.physical(name) for each in results[port].get("skipped", [])
        }
        # What lacks the switch's agreement must stay off at boot too, when it differs again.
        # What once had that agreement keeps it while the switch cannot be read.
        earlier = before["interfaces"].get(name, {}).get("skipped") if is_same else None
        if not request.switches_ready:
            held_back |= set(settings.FLOW_CONTROL if earlier is None else earlier)
        interfaces[name] = {
            "mac": read_text(Path("/sys/class/net", name, "address")),
            "has_rdma": bool(nic.rdma_devices(name)),
            "skipped": sorted(held_back),
        }
    _store(ledger, {"schema": 1, "intent": request.given, "interfaces": interfaces})


def _store(ledger: Ledger, stored: dict[str, Any]) -> None:
    intent, names = parse(stored["intent"]), list(stored["interfaces"])
    ledger.write(apply.STORED, json.dumps(stored, indent=1))
    units.enable(ledger, UNIT, _UNIT_TEXT + units.boot_program(ledger, apply))
    start = f'TAG+="systemd", ENV{{SYSTEMD_WANTS}}+="{UNIT}"\n'
    macs = sorted({port.mac for port in apply.nics_of(names)})
    rules = [f'ACTION=="add", SUBSYSTEM=="net", ATTR{{address}}=="{mac}", {start}' for mac in macs]
    ledger.write(
        _RULES, "".join([units.HEADER, *rules, f'ACTION=="add", SUBSYSTEM=="infiniband", {start}'])
    )
    ledger.write(_PROFILE, f"{units.HEADER}[ ! -r {apply.ENVIRONMENT} ] || . {apply.ENVIRONMENT}\n")
    ledger.write_block(_NCCL, _nccl_settings(intent))
    text = apply.environment_text(intent, names)
    if read_text(apply.ENVIRONMENT) != text.strip() and ledger.did(f"+ {apply.ENVIRONMENT}"):
        write_text(apply.ENVIRONMENT, text)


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


@contextlib.contextmanager
def _noted(ledger: Ledger, run: str, changing: list[tuple[Nic, dict[str, Any]]]) -> Iterator[None]:
    """For a rollback. A run that leaves everything as it was is no step back."""
    stored = _stored()
    entry = {
        "stored": stored,
        "ports": {port.mac: {"devices": port.devices, "before": found} for port, found in changing},
    }
    ledger.remember(_RUNS, {run: entry} if changing else {})
    try:
        yield
    except Refusal:
        ledger.forget(_RUNS, run)
        raise
    ledger.remember(_RUNS, {run: entry} if _stored() != stored else {})


def present(ledger: Ledger, request: Request) -> dict[str, Any]:
    if ledger.check_mode:
        results = _results(request, _read_all(request, False))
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
        risky = bool(changing) and any(port.name in _ways_in() for port, _ in changing)
        if risky:
            _arm(
                ledger,
                {port.name: {"devices": port.devices, "before": found} for port, found in changing},
                request.revert_after,
            )
        with _noted(ledger, request.run, changing):
            _change(ledger, request, changing, results)
            if not risky:
                _persist(ledger, request, results)
    return {"ports": results, "needs_confirmation": risky}


def _keep(ledger: Ledger, request: Request) -> None:
    if not apply.UNCONFIRMED.exists():
        raise Refusal(
            f"The change on the port that carries SSH was not confirmed within {request.revert_after} s, so the node has undone it",
            "Check that its switch port agrees with fabric_qos, or raise nic_qos_revert_after",
        )
    if not ledger.check_mode:
        apply.UNCONFIRMED.unlink()
        _disarm()


def confirm(ledger: Ledger, request: Request) -> dict[str, Any]:
    """That this call arrives at all is the proof that SSH has survived."""
    with locked(apply.LOCK, 300):
        _keep(ledger, request)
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


def absent(ledger: Ledger) -> None:
    """Every port goes back to what it had before we first changed it."""
    units.withdraw(ledger, UNIT)
    for path in (apply.STORED, _RULES, _PROFILE):
        ledger.withdraw(path)
    ledger.write_block(_NCCL, None)
    if apply.ENVIRONMENT.exists() and ledger.did(f"- {apply.ENVIRONMENT}"):
        apply.ENVIRONMENT.unlink()
    _restore(ledger, ledger.section("qos"))
    for section in ("qos", _RUNS):
        ledger.forget(section, *ledger.section(section))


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


def last_run(ledger: Ledger) -> str:
    return max(ledger.section(_RUNS), default="")


def roll_back(ledger: Ledger, request: Request, is_confirmation: bool) -> dict[str, Any]:
    """Undoes one run. On the port that carries SSH that takes two calls, like any change there."""
    entry = ledger.section(_RUNS).get(request.run)
    if not entry:
        return {"needs_confirmation": False}
    with contextlib.nullcontext() if ledger.check_mode else locked(apply.LOCK, 300):
        if is_confirmation:
            _keep(ledger, request)
        changing = _to_restore(entry["ports"])
        bouncing = [
            port.name
            for port, now, before in changing
            if set(settings.differing(before, now)) & set(settings.FLOW_CONTROL)
        ]
        if bouncing and not request.allow_link_flap and not ledger.check_mode:
            raise Refusal(
                f"Rolling back would bounce {', '.join(bouncing)}, so nothing was changed",
                "Add ALLOW=link_flap",
            )
        risky = not ledger.check_mode and any(port.name in _ways_in() for port, _, _ in changing)
        if risky:
            _arm(
                ledger,
                {port.name: {"devices": port.devices, "before": now} for port, now, _ in changing},
                request.revert_after,
            )
        _restore(ledger, entry["ports"])
        if not risky:
            if entry["stored"]:
                _store(ledger, entry["stored"])
            else:
                absent(ledger)
            ledger.forget(_RUNS, request.run)
    return {"needs_confirmation": risky}
