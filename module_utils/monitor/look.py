"""One look at this node: the readers and checks of `make verify`, with none of its slow discovery."""

from __future__ import annotations

import fnmatch
import functools
from pathlib import Path
from typing import Any, Callable, Dict, NoReturn, cast

from ..builds.releases import Store
from ..checks import catalog, gathering, gpu_health, history, memory
from ..checks.cluster import Cluster
from ..checks.definition import Definition, untested
from ..core import commands
from ..core.files import read_text
from ..core.refusal import Refusal
from ..model.evidence import Check, Evidence, Fault, Node
from ..model.plan import Plan
from ..node import gpu_drivers, gpus, hugepages, notes, port_settings, rdma_drivers
from ..qos import stored
from ..system import jobs, kernel, links, pci
from . import drift
from .settings import Settings

_LOGINS = Path("/", notes.LOGINS)
_SECONDS_BETWEEN_LOGINS = 600
_GRACE = 5  # for a reader to say that its tool has hung


class _Facts(Dict[str, object]):
    """A check that needs a fact which was not read is untested."""

    why = Fault(cause="a node alone does not read it", remedy="Run `make verify`")

    def __missing__(self, name: str) -> NoReturn:
        raise Refusal(f"its {name} could not be read: {self.why['cause']}", self.why["remedy"])


def _plan(settings: Settings) -> Plan:
    """With what a later deploy may have changed, or that deploy would drain the cluster."""
    plan = settings["plan"]
    has_unit = Path("/etc/systemd/system", gpu_drivers.PEERMEM_UNIT).exists()
    plan["ports"] = port_settings.stored()
    plan["drivers"]["driver"]["gpudirect"] = (
        "peermem" if has_unit or settings["had_peermem"] else "off"
    )
    return plan


def _fact_readers(plan: Plan) -> dict[str, Callable[[], object]]:
    def system() -> dict[str, object]:
        # Nothing is read from the disk's modules or the firmware, so no reboot is ever pending.
        release = kernel.release()
        return {
            "kernel": release,
            "boot_id": kernel.boot_id(),
            "modules": {
                n: {"loaded": each, "on_disk": {release: None}}
                for n, each in kernel.loaded().items()
            },
            "firmware": None,
            "ledger": {"resets": {}},
            "hugepages": hugepages.survey(),
            "releases": Store(Path(plan["prefix"])).active(),
            "busy": jobs.runtime_is_running(read_text(Path("/proc/net/udp"))),
        }

    uses_gpus = gpu_health.are_used(plan)
    return {
        "facts.system": system,
        "facts.pci": pci.survey,
        "facts.ports": lambda: {"ports": links.ports(links.ip_json("address"))},
        "facts.rdma": lambda: {"rdma": rdma_drivers.survey()},
        "facts.gpus": lambda: {"gpu_driver": gpus.survey() if uses_gpus else {}},
    }


def _recent_logins() -> dict[str, object]:
    last = notes.read(_LOGINS)
    is_recent = last and notes.uptime() - last["uptime"] < _SECONDS_BETWEEN_LOGINS
    return dict(last["readings"]) if is_recent else {}


def _note_logins(evidence: Evidence, names: list[str], is_ours: bool) -> None:
    """A limit that fails is read again at each look, so that the node comes back once it is mended."""
    readings = {name: evidence["readings"][name] for name in names if name in evidence["readings"]}
    limits = cast("dict[str, str]", readings.get(memory.locked.name, {}))
    if any(limit != "unlimited" for way, limit in limits.items() if is_ours or way == "login"):
        del readings[memory.locked.name]
    notes.write(_LOGINS, {"uptime": notes.uptime(), "readings": readings})


def read(settings: Settings, looker: str, more: gathering.Jobs) -> Node:
    """What the jobs in `more` give is among the readings."""
    plan, readers = _plan(settings), catalog.node_readers()
    known = {} if looker == "command" else _recent_logins()
    wanted: dict[str, Callable[[], object]] = {**_fact_readers(plan), **more}
    wanted.update(
        {n.name: functools.partial(n.read, plan, Path("/")) for n in readers if n.name not in known}
    )
    if plan["qos"]["applies"]:
        wanted["qos"] = functools.partial(drift.ports, plan["rails"], settings["nics"])
    with commands.time_limit(settings["timeout"]):
        evidence = gathering.gather(wanted, settings["timeout"] + _GRACE)
    readings, facts = evidence["readings"], _Facts(settings["facts"])
    readings.update(known)
    for name in (each for each in wanted if each.startswith("facts.")):
        facts.update(cast("dict[str, object]", readings.get(name, {})))
        facts.why = evidence["unread"].get(name, facts.why)
    if not known:
        _note_logins(evidence, [n.name for n in readers if n.logs_in], bool(facts.get("releases")))
    node: dict[str, Any] = {
        **evidence,
        "name": settings["name"],
        "plan": plan,
        "facts": facts,
        "qos": readings.get("qos", {}),
        "earlier": history.look_back(evidence, looker, True),
        "shortfalls": settings["shortfalls"] or {},
        "is_alone": True,
    }
    return cast(Node, node)


def _results(definition: Definition, node: Node) -> list[Check]:
    try:
        return definition.run(Cluster([node]))
    except Exception as error:  # which must not hide what the other checks have found
        judged = untested(repr(error), "Report this as a fault in Shorttail")
        return [definition.named(judged.at(node["name"]))]


def judge(node: Node, ignore: list[str]) -> list[Check]:
    own = (each for each in catalog.definitions().values() if each.on_node)
    checks = [check for each in own for check in _results(each, node)]
    for check in checks:
        if (check["id"], check["status"]) == ("qos.nic", "fail") and not stored.read():
            check["remedy"] = "Set it back, or if the change is meant, run `make monitor`"
    return [n for n in checks if not any(fnmatch.fnmatchcase(n["id"], each) for each in ignore)]
