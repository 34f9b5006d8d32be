"""What `nic_qos` found on a port, in words: for a run, for `make status` and for the report."""

from __future__ import annotations

from typing import Any


def _unread(port: dict[str, Any]) -> tuple[str, str, str]:
    causes, remedies = zip(*port["unread"])
    return "untested", "; ".join(causes), ". ".join(remedies)


def judge(port: dict[str, Any], applied: bool = False) -> tuple[str, str, str | None]:
    """A status, what was found, and the remedy. With `applied`, its steps have been made."""
    if port["status"] == "not_applicable":
        return "not_applicable", "InfiniBand has flow control of its own", None
    if port["status"] == "unread":
        return _unread(port)
    owners = (
        f"; DCBX is also set by {' and '.join(port['other_agents'])}"
        if port["other_agents"]
        else ""
    )
    if port["steps"] and not applied:
        remedy = f"Run `make qos`{', and keep a single owner' if owners else ''}"
        return "fail", f"drift: {'; '.join(port['steps'])}{owners}", remedy
    if port["from_switch"]:
        found = f"the firmware has these from the switch: {'; '.join(port['from_switch'])}"
        return "fail", found, "Make the switch advertise the intent, or set fabric_qos.dcbx: host"
    if port["withheld"]:
        return (
            "untested",
            f"not done, since it bounces the link: {'; '.join(port['withheld'])}",
            "Add ALLOW=link_flap",
        )
    if port["unread"]:
        return _unread(port)
    if port["left_alone"]:
        found = "flow control is left alone, since nothing says that the switch agrees"
        return (
            "warn",
            found,
            "Bring its switch to the intent; for one that cannot be read, then set fabric_switches_ready: true",
        )
    if port["lacks"]:
        return (
            "warn",
            f"its driver has no setting for {', '.join(port['lacks'])}",
            "All else is as intended",
        )
    if others := [each for each in port["other_agents"] if "firmware" not in each]:
        return (
            "warn",
            f"as intended, but {' and '.join(others)} may change that",
            "Keep a single owner of DCBX",
        )
    lossless = ",".join(map(str, port["lossless_priorities"]))
    return (
        "pass",
        f"as intended, {f'with PFC on priority {lossless}' if lossless else 'without PFC'}",
        None,
    )


def lines(ports: dict[str, dict[str, Any]], applied: bool, only: tuple[str, ...] = ()) -> list[str]:
    judged = {name: judge(port, applied) for name, port in ports.items()}
    return [
        f"{name}: {status}: {found}.{f' {remedy}.' if remedy else ''}"
        for name, (status, found, remedy) in judged.items()
        if status in only or not only
    ]
