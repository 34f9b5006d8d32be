"""Whether a host's drivers are in use yet, and what may be done if not.

The plan, the node and the report all ask this of the same facts.
"""

from __future__ import annotations

from typing import Any

from .model import Host

RELOADABLE = "the RDMA driver that is loaded is not the installed one"


def _differs(module: dict[str, Any], kernel: str) -> bool:
    loaded, on_disk = module["loaded"], module["on_disk"][kernel]
    return bool(loaded and on_disk) and any(
        loaded[each] != on_disk[each] for each in ("version", "proprietary")
    )


def reasons(facts: dict[str, Any], stack: dict[str, Any]) -> list[str]:
    """`stack` is the host's part of the plan."""
    modules, kernel, found = facts["modules"], facts["kernel"], []
    loaded, on_disk = modules["mlx5_core"]["loaded"], modules["mlx5_core"]["on_disk"][kernel]
    if stack["rdma"]["series"] and loaded and on_disk and on_disk["vendor"]:
        found += (
            [RELOADABLE] if not loaded["vendor"] or _differs(modules["mlx5_core"], kernel) else []
        )
    if stack["driver"]["action"] != "none" and modules["nvidia"]["on_disk"][kernel]:
        if any(gpu["driver"] in ("nouveau", "nova") for gpu in facts["gpus"]):
            found.append("nouveau holds the GPUs")
        elif _differs(modules["nvidia"], kernel):
            versions = (
                modules["nvidia"]["loaded"]["version"],
                modules["nvidia"]["on_disk"][kernel]["version"],
            )
            found.append("NVIDIA's driver {} is loaded, but {} is installed".format(*versions))
    waiting = [
        key
        for card, wanted in stack["firmware"].items()
        for key, value in (facts["firmware"] or {}).get(card, {}).items()
        if key in wanted and value["current"] != value["next"]
    ]
    if waiting:
        found.append(f"the firmware's {', '.join(dict.fromkeys(waiting))} waits for a reset")
    return found + [
        why for why, boot in facts["ledger"]["resets"].items() if boot == facts["boot_id"]
    ]


def foreseen(host: Host, stack: dict[str, Any]) -> list[str]:
    """The same, once this run's steps are done."""
    facts, found = host.facts, reasons(host.facts, stack)
    loaded = facts["modules"]["mlx5_core"]["loaded"]
    if (
        stack["rdma"]["order"]
        and loaded
        and (stack["rdma"]["action"] == "install" or not loaded["vendor"])
    ):
        found.append(RELOADABLE)
    if stack["driver"]["order"] and any(
        gpu["driver"] in ("nouveau", "nova") for gpu in facts["gpus"]
    ):
        found.append("nouveau holds the GPUs")
    if stack["driver"]["replaces_loaded"]:
        found.append("another NVIDIA driver is loaded")
    if stack["firmware_changes"] or stack["rdma"]["flashes"]:
        found.append("the firmware will wait for a reset")
    return list(dict.fromkeys(found))


def _why_no_reload(host: Host, found: list[str]) -> str | None:
    if found != [RELOADABLE]:
        return ""
    ways_in = [
        name
        for name in host.management_ports()
        if (host.port(name) or {}).get("driver") == "mlx5_core"
    ]
    if ways_in:
        return f" (reloading the driver would cut off {ways_in[0]}, the management port)"
    if holders := host.facts["rdma"]["holders"]:
        return f" (the driver cannot be reloaded while {', '.join(holders)} uses it)"
    return None


def way(host: Host, found: list[str], is_controller: bool) -> dict[str, str]:
    """`how` is none, reboot, reload or wait. For wait, `remedy` says what for."""
    if not found:
        return {"how": "none", "remedy": ""}
    no_reload = _why_no_reload(host, found)
    if host.facts["jobs"] and not host.allows("busy_nodes"):
        remedy = f"It is running {', '.join(host.facts['jobs'][:3])}: run this again afterwards, or add ALLOW=busy_nodes"
    elif host.allows("reboot") and not is_controller:
        return {"how": "reboot", "remedy": ""}
    elif host.allows("link_flap") and no_reload is None:
        return {"how": "reload", "remedy": ""}
    elif is_controller:
        remedy = "This run is on that node: reboot it yourself, then run this again"
    else:
        other = ", or ALLOW=link_flap to reload the driver" if no_reload is None else no_reload
        remedy = f"Reboot it and run this again, or add ALLOW=reboot{other}"
    return {"how": "wait", "remedy": remedy}


def peermem_is_stale(modules: dict[str, Any], release: str) -> bool:
    """Built without the vendor's RDMA stack it depends on none of it, and does not load."""
    peermem, verbs = (
        modules[name]["on_disk"].get(release) for name in ("nvidia_peermem", "ib_uverbs")
    )
    if not peermem:
        return False
    linked = any(name.startswith("ib_") for name in peermem["depends"])
    return not linked or bool(verbs and verbs["vendor"] and verbs["built"] > peermem["built"])
