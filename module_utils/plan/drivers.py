"""A host's drivers as a whole: what it gets, in which order, and what must wait for consent."""

from __future__ import annotations

from typing import Any

from . import firmware, gpu_driver, original, rdma_drivers, restart, system, toolkit
from .model import Host, Notes

PARTS = ("rdma", "cuda")


def withhold(stack: dict[str, Any], step: str, consent: str, why: str = "") -> None:
    stack["withheld"].append(
        {"step": step, "remedy": f"{why}{'add' if why else 'Add'} ALLOW={consent}"}
    )


def spare(host: Host, stack: dict[str, Any], step: str) -> None:
    withhold(
        stack,
        step,
        "busy_nodes",
        f"It is running {', '.join(host.facts['jobs'][:3])}: wait for that, or ",
    )


def _drivers(host: Host, table: dict[str, Any], parts: list[str], notes: Notes) -> dict[str, Any]:
    stack: dict[str, Any] = {"withheld": []}
    rdma = (
        rdma_drivers.choose(host, table, notes) if "rdma" in parts else rdma_drivers.as_found(host)
    )
    if rdma["order"] and system.is_spared(host):
        spare(host, stack, f"installing {rdma['summary']}")
        rdma = rdma_drivers.as_found(host)
    elif rdma["flashes"] and not host.allows("firmware"):
        withhold(stack, f"installing {rdma['summary']}", "firmware")
        rdma = rdma_drivers.as_found(host)
    if "cuda" not in parts:
        return {
            **stack,
            "rdma": rdma,
            "driver": gpu_driver.untouched(host, rdma),
            "toolkit": toolkit.nothing("as it is"),
        }

    driver = gpu_driver.choose(host, table, rdma, notes)
    kit = toolkit.choose(host, table, driver, notes)
    waiting = len(stack["withheld"])
    if driver["order"] and system.is_spared(host):
        spare(host, stack, f"installing {driver['summary']}")
    elif driver["replaces_loaded"] and not host.allows("reboot"):
        why = "No CUDA program could start until the next boot, so "
        withhold(stack, f"installing {driver['summary']}", "reboot", why)
    if len(stack["withheld"]) > waiting:
        driver, kit = (
            {**gpu_driver.as_found(host), "action": "withheld"},
            toolkit.nothing("as it is"),
        )
    return {**stack, "rdma": rdma, "driver": driver, "toolkit": kit}


def _firmware(
    host: Host, table: dict[str, Any], parts: list[str], stack: dict[str, Any], notes: Notes
) -> None:
    cards = firmware.cards(host, notes)
    differing = firmware.differences(host, cards, notes) if "rdma" in parts else []
    stack.update(
        firmware=cards,
        firmware_changes=[],
        firmware_tool=system.packages(host, table, "firmware") if cards else [],
    )
    step = f"setting {', '.join(differing)} in the NICs' firmware"
    if differing and not host.allows("firmware"):
        withhold(stack, step, "firmware")
    elif differing and system.is_spared(host):
        spare(host, stack, step)
    else:
        stack["firmware_changes"] = differing


def choose(
    host: Host, table: dict[str, Any], parts: list[str], controller: str, notes: Notes
) -> dict[str, Any]:
    if set(parts) & set(PARTS):
        host = original.adopt(
            host, lambda each, heard: _drivers(each, table, list(PARTS), heard), notes
        )
    stack = _drivers(host, table, parts, notes)
    _firmware(host, table, parts, stack, notes)
    stack["is_controller"] = host.facts["identity"] == controller
    found = restart.foreseen(host, stack)
    stack["restart"] = {"reasons": found, **restart.way(host, found, stack["is_controller"])}
    stack["orders"] = [
        stack[part]["order"] for part in ("rdma", "driver", "toolkit") if stack[part]["order"]
    ]
    stack["has_steps"] = bool(
        stack["orders"] or stack["firmware_changes"] or (stack["firmware"] and "rdma" in parts)
    )
    has_drivers = (
        stack["rdma"]["series"] or stack["driver"]["action"] != "none" or stack["firmware"]
    )
    stack["watches_drivers"] = bool(has_drivers and set(parts) & set(PARTS))
    if stack["restart"]["how"] in ("reboot", "reload") and not stack["watches_drivers"]:
        stack["restart"].update(how="wait", remedy="Run `make deploy`")
    return stack


def pending(restart: dict[str, Any], withheld: list[dict[str, str]]) -> list[str]:
    """What will still be outstanding when the run ends."""
    waiting = (
        [f"reboot pending: {'; '.join(restart['reasons'])}. {restart['remedy']}."]
        if restart["how"] == "wait"
        else []
    )
    return waiting + [f"not done: {each['step']}. {each['remedy']}." for each in withheld]


def check_rehearsal(host: Host, rehearsal: dict[str, Any], notes: Notes) -> None:
    """What the node's own package tool said when it tried the orders on paper."""
    escapes = {
        "rdma": "mlnx_ofed_stack: inbox needs none of it",
        "cuda-toolkit": "cuda_toolkit_source: conda-forge needs none of it",
    }
    for name, outcome in rehearsal.items():
        if "cause" in outcome:
            remedy = "; ".join(filter(None, [outcome["remedy"], escapes.get(name)]))
            subject = {"rdma": "the RDMA stack", "cuda-toolkit": "the CUDA toolkit"}.get(
                name, "the GPU driver"
            )
            notes.refuse(host.name, f"{subject} cannot be installed. {outcome['cause']}", remedy)
