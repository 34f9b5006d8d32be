"""Whether a host's drivers are in use yet, and what may be done if not.

The plan, the node and the report all ask this of the same facts.
"""

from __future__ import annotations

from ..model.facts import DriverFacts, Module, ModuleBuild
from ..model.plan import DriverSteps, Restart

RELOADABLE = "the RDMA driver that is loaded is not the installed one"


_NOUVEAU = "nouveau holds the GPUs"


def _differs(loaded: ModuleBuild, on_disk: ModuleBuild) -> bool:
    return (
        loaded["version"] != on_disk["version"] or loaded["proprietary"] != on_disk["proprietary"]
    )


def _has_nouveau(facts: DriverFacts) -> bool:
    return any(gpu["driver"] in ("nouveau", "nova") for gpu in facts["gpus"])


def reasons(facts: DriverFacts, drivers: DriverSteps) -> list[str]:
    modules, kernel, found = facts["modules"], facts["kernel"], []
    loaded, on_disk = modules["mlx5_core"]["loaded"], modules["mlx5_core"]["on_disk"][kernel]
    if drivers["rdma"]["series"] and loaded and on_disk and on_disk["vendor"]:
        found += [RELOADABLE] if not loaded["vendor"] or _differs(loaded, on_disk) else []
    loaded, on_disk = modules["nvidia"]["loaded"], modules["nvidia"]["on_disk"][kernel]
    if drivers["driver"]["action"] != "none" and on_disk:
        if _has_nouveau(facts):
            found.append(_NOUVEAU)
        elif loaded and _differs(loaded, on_disk):
            found.append(
                f"NVIDIA's driver {loaded['version']} is loaded, but {on_disk['version']} is installed"
            )
    cards = {
        card: each for card, each in (facts["firmware"] or {}).items() if isinstance(each, dict)
    }
    waiting = [
        key
        for card, wanted in drivers["firmware"].items()
        for key, value in cards.get(card, {}).items()
        if key in wanted and value["current"] != value["next"]
    ]
    if waiting:
        found.append(f"the firmware's {', '.join(dict.fromkeys(waiting))} waits for a reset")
    resets = facts["ledger"]["resets"]
    return found + [why for why, boot in resets.items() if boot == facts["boot_id"]]


def foreseen(facts: DriverFacts, drivers: DriverSteps) -> list[str]:
    """The same, once this run's steps are done."""
    found = reasons(facts, drivers)
    rdma = drivers["rdma"]
    loaded = facts["modules"]["mlx5_core"]["loaded"]
    if rdma["request"] and loaded and (rdma["action"] == "install" or not loaded["vendor"]):
        found.append(RELOADABLE)
    if drivers["driver"]["request"] and _has_nouveau(facts):
        found.append(_NOUVEAU)
    if drivers["driver"]["replaces_loaded"]:
        found.append("another NVIDIA driver is loaded")
    if drivers["firmware_changes"] or rdma["flashes"]:
        found.append("the firmware will wait for a reset")
    return list(dict.fromkeys(found))


def _why_no_reload(facts: DriverFacts, found: list[str], management: list[str]) -> str | None:
    if found != [RELOADABLE]:
        return ""
    connectx = {port["name"] for port in facts["ports"] if port["driver"] == "mlx5_core"}
    if ways_in := [name for name in management if name in connectx]:
        return f" (reloading the driver would cut off {ways_in[0]}, the management port)"
    if holders := facts["rdma"]["holders"]:
        return f" (the driver cannot be reloaded while {', '.join(holders)} uses it)"
    return None


def way(
    facts: DriverFacts,
    found: list[str],
    consents: list[str],
    management: list[str],
    is_controller: bool,
) -> Restart:
    if not found:
        return {"reasons": found, "how": "none", "remedy": ""}
    no_reload = _why_no_reload(facts, found, management)
    if facts["jobs"] and "busy_nodes" not in consents:
        remedy = f"It is running {', '.join(facts['jobs'][:3])}: run this again afterwards, or add ALLOW=busy_nodes"
    elif "reboot" in consents and not is_controller:
        return {"reasons": found, "how": "reboot", "remedy": ""}
    elif "link_flap" in consents and no_reload is None:
        return {"reasons": found, "how": "reload", "remedy": ""}
    elif is_controller:
        remedy = "This run is on that node: reboot it yourself, then run this again"
    else:
        other = ", or ALLOW=link_flap to reload the driver" if no_reload is None else no_reload
        remedy = f"Reboot it and run this again, or add ALLOW=reboot{other}"
    return {"reasons": found, "how": "wait", "remedy": remedy}


def peermem_is_stale(modules: dict[str, Module], release: str) -> bool:
    """Built without the vendor's RDMA stack it depends on none of it, and does not load."""
    peermem, verbs = (
        modules[name]["on_disk"].get(release) for name in ("nvidia_peermem", "ib_uverbs")
    )
    if not peermem:
        return False
    linked = any(name.startswith("ib_") for name in peermem["depends"])
    return not linked or bool(verbs and verbs["vendor"] and verbs["built"] > peermem["built"])
