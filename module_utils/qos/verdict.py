"""What `nic_qos` found on a port, in words: for a run, for `make status` and for the report."""

from __future__ import annotations

from ..model.fabric import Verdict, pfc_in_words
from .model import PortResult


def _unread(port: PortResult) -> Verdict:
    causes, remedies = zip(*port["unread"])
    return Verdict("untested", "; ".join(causes), ". ".join(remedies))


def judge(port: PortResult, applied: bool = False) -> Verdict:
    """With `applied`, its steps have been made."""
    if port["status"] == "not_applicable":
        return Verdict("not_applicable", "InfiniBand has flow control of its own")
    if port["status"] == "unread":
        return _unread(port)
    if port["steps"] and not applied:
        found, remedy = f"drift: {'; '.join(port['steps'])}", "Run `make qos`"
        if port["other_agents"]:
            found += f"; DCBX is also set by {' and '.join(port['other_agents'])}"
            remedy += ", and keep a single owner"
        return Verdict("fail", found, remedy)
    if port["from_switch"]:
        found = f"the firmware has these from the switch: {'; '.join(port['from_switch'])}"
        remedy = "Make the switch advertise the intent, or set fabric_qos.dcbx: host"
        return Verdict("fail", found, remedy)
    if port["withheld"]:
        found = f"not done, since it bounces the link: {'; '.join(port['withheld'])}"
        return Verdict("untested", found, "Add ALLOW=link_flap")
    if port["unread"]:
        return _unread(port)
    if port["left_alone"]:
        found = "flow control is left alone, since nothing says that the switch agrees"
        remedy = "Bring its switch to the intent; for one that cannot be read, then set fabric_switches_ready: true"
        return Verdict("warn", found, remedy)
    if port["lacks"]:
        found = f"its driver has no setting for {', '.join(port['lacks'])}"
        return Verdict("warn", found, "All else is as intended")
    if others := [each for each in port["other_agents"] if "firmware" not in each]:
        found = f"as intended, but {' and '.join(others)} may change that"
        return Verdict("warn", found, "Keep a single owner of DCBX")
    return Verdict("pass", f"as intended, {pfc_in_words(port['lossless_priorities'])}")


def lines(ports: dict[str, PortResult], applied: bool, only: tuple[str, ...] = ()) -> list[str]:
    judged = {name: judge(port, applied) for name, port in ports.items()}
    return [each.line(name) for name, each in judged.items() if each.status in only or not only]
