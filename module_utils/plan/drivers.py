"""A host's drivers as a whole: what it gets, in which order, and what must wait for consent."""

from __future__ import annotations

from ..model.plan import (
    Drivers,
    DriverSteps,
    DryRun,
    GpuDriverPlan,
    RdmaPlan,
    Restart,
    ToolkitPlan,
    Withheld,
)
from . import firmware, gpu_driver, ofed_builds, original, rdma_drivers, restart, system, toolkit
from .model import Host, Notes

PARTS = ("rdma", "cuda")
# For each package request, what it installs, and how to do without it.
_REQUESTS = {
    "rdma": ("the RDMA stack", "mlnx_ofed_stack: inbox needs none of it"),
    "cuda-toolkit": ("the CUDA toolkit", "cuda_toolkit_source: conda-forge needs none of it"),
}


def withheld(step: str, consent: str, why: str = "") -> Withheld:
    return {"step": step, "remedy": f"{why}{'add' if why else 'Add'} ALLOW={consent}"}


def spared(host: Host, step: str) -> Withheld:
    why = f"It is running {', '.join(host.facts['jobs'][:3])}: wait for that, or "
    return withheld(step, "busy_nodes", why)


def _rdma(host: Host, notes: Notes) -> tuple[RdmaPlan, list[Withheld]]:
    rdma = rdma_drivers.choose(host, notes)
    step = f"installing {rdma['summary']}"
    if rdma["request"] and host.is_spared:
        return rdma_drivers.as_found(host), [spared(host, step)]
    if rdma["flashes"] and not host.allows("firmware"):
        return rdma_drivers.as_found(host), [withheld(step, "firmware")]
    return rdma, []


def _cuda(
    host: Host, rdma: RdmaPlan, notes: Notes
) -> tuple[GpuDriverPlan, ToolkitPlan, list[Withheld]]:
    driver = gpu_driver.choose(host, rdma, notes)
    kit, step = toolkit.choose(host, driver, notes), f"installing {driver['summary']}"
    if driver["request"] and host.is_spared:
        waiting = spared(host, step)
    elif driver["replaces_loaded"] and not host.allows("reboot"):
        waiting = withheld(step, "reboot", "No CUDA program could start until the next boot, so ")
    else:
        return driver, kit, []
    driver = {**gpu_driver.as_found(host), "action": "withheld"}
    return driver, toolkit.nothing("as it is"), [waiting]


def _try_out(host: Host, notes: Notes) -> tuple[RdmaPlan, GpuDriverPlan, ToolkitPlan]:
    rdma, _ = _rdma(host, notes)
    return (rdma, *_cuda(host, rdma, notes)[:2])


def _steps(host: Host, parts: list[str], notes: Notes) -> tuple[DriverSteps, list[Withheld]]:
    rdma, waiting = _rdma(host, notes) if "rdma" in parts else (rdma_drivers.as_found(host), [])
    if "cuda" in parts:
        driver, kit, more = _cuda(host, rdma, notes)
    else:
        driver, kit, more = gpu_driver.untouched(host, rdma), toolkit.nothing("as it is"), []
    cards = firmware.cards(host, notes)
    changes = firmware.differences(host, cards, notes) if "rdma" in parts else []
    step = f"setting {', '.join(changes)} in the NICs' firmware"
    if changes and not host.allows("firmware"):
        changes, more = [], [*more, withheld(step, "firmware")]
    elif changes and host.is_spared:
        changes, more = [], [*more, spared(host, step)]
    return {
        "rdma": rdma,
        "driver": driver,
        "toolkit": kit,
        "firmware": cards,
        "firmware_changes": changes,
    }, waiting + more


def _check_next_kernel(host: Host, steps: DriverSteps, way: Restart, notes: Notes) -> None:
    """An update may have left a newer kernel waiting, and a reboot for our sake would start it."""
    running, following = host.facts["kernel"], host.facts["kernels"][-1]
    if following == running or way["how"] not in ("reboot", "wait"):
        return
    say = notes.refuse if way["how"] == "reboot" else notes.warn
    start = f"a reboot will start kernel {following}"
    for name, title, request in (
        ("nvidia", "NVIDIA's driver", steps["driver"]["request"]),
        ("mlx5_core", "the vendor's RDMA driver", steps["rdma"]["request"]),
    ):
        loaded, lacking = host.facts["modules"][name]["loaded"], system.kernels_without(host, name)
        if loaded and loaded["vendor"] and following in lacking and not request:
            remedy = f"Install it for that kernel first, or make {running} the one that boots"
            say(host.name, f"{start}, which lacks {title}", remedy)
    if used := ofed_builds.storage(host, True):
        notes.warn(
            host.name, f"{start}, and it uses {used}", "Check that this kernel has that module"
        )


def choose(host: Host, parts: list[str], controller: str, notes: Notes) -> Drivers:
    installs = bool(set(parts) & set(PARTS))
    host = original.adopt(host, _try_out, notes) if installs else host
    steps, waiting = _steps(host, parts, notes)
    rdma, driver, cards = steps["rdma"], steps["driver"], steps["firmware"]
    requests = list(filter(None, (rdma["request"], driver["request"], steps["toolkit"]["request"])))
    is_controller = host.facts["identity"] == controller
    watches = installs and bool(rdma["series"] or driver["action"] != "none" or cards)
    reasons, consents = restart.foreseen(host.facts, steps), host.settings["cluster_allow"]
    way = restart.way(host.facts, reasons, consents, host.management_ports, is_controller)
    if way["how"] in ("reboot", "reload") and not watches:
        way = {**way, "how": "wait", "remedy": "Run `make deploy`"}
    if installs:
        _check_next_kernel(host, steps, way, notes)
    reboot = f"reboot pending: {'; '.join(reasons)}. {way['remedy']}."
    drivers: Drivers = {
        **steps,
        "firmware_tool": system.packages(host, "firmware") if cards else [],
        "requests": requests,
        "is_controller": is_controller,
        "has_steps": bool(requests or steps["firmware_changes"] or (cards and "rdma" in parts)),
        "watches_drivers": watches,
        "restart": way,
        "withheld": [],
        "pending": [reboot] if way["how"] == "wait" else [],
    }
    return waiting_for(drivers, waiting)


def waiting_for(drivers: Drivers, steps: list[Withheld]) -> Drivers:
    undone = [f"not done: {each['step']}. {each['remedy']}." for each in steps]
    pending = drivers["pending"] + undone
    return {**drivers, "withheld": drivers["withheld"] + steps, "pending": pending}


def check_dry_runs(host: Host, dry_runs: dict[str, DryRun], notes: Notes) -> None:
    """What the node's own package tool said of each request."""
    for name, outcome in dry_runs.items():
        if "cause" in outcome:
            subject, escape = _REQUESTS.get(name, ("the GPU driver", ""))
            if name == toolkit.REQUEST and not toolkit.is_locked(host):
                escape = "cuda_toolkit_source: none with hadamard_gpu: false needs none of it"
            remedy = "; ".join(filter(None, [outcome["remedy"], escape]))
            notes.refuse(host.name, f"{subject} cannot be installed. {outcome['cause']}", remedy)
