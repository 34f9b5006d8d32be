"""One node's part of the plan."""

from __future__ import annotations

from typing import Any

from ..core.text import nearest
from ..model import applications, intent
from ..model.capabilities import for_setpriv
from ..model.consents import CONSENTS
from ..model.releases import LINKS
from . import datapath, hadamard, memory, rails, second_nic, software
from .inventory import MOST_RAILS
from .model import Host, Notes

ADDRESS_MAP = "/etc/optireduce/dpdk.cfg"


def check_settings(host: Host, notes: Notes) -> None:
    facts, wishes = host.facts, host.settings
    for consent in wishes["cluster_allow"]:
        if consent not in CONSENTS:
            notes.refuse(
                host.name,
                f"'{consent}' is no consent that cluster_allow or ALLOW knows",
                f"Use {nearest(consent, CONSENTS)}",
            )
    if len(wishes["fabric_rails"]) > MOST_RAILS:
        notes.refuse(
            host.name,
            f"fabric_rails has more than {MOST_RAILS} rails",
            "List only the training fabric",
        )
    if not facts["is_root"]:
        notes.refuse(
            host.name,
            "Ansible did not become root",
            "Remove ansible_become: false, or log in as root",
        )
    for user in facts["unknown_users"]:
        notes.refuse(
            host.name,
            f"optireduce_users has '{user}', who has no account here",
            "Create the account, or correct the name",
        )


def _conda_dir(host: Host, notes: Notes) -> str | None:
    """An existing conda gets the environment under its own envs/, and lends its mirror."""
    directory, found = host.settings["conda_dir"].rstrip("/"), host.facts["conda"]
    if directory and not found["present"]:
        cause = (
            f"conda_dir ({directory}) cannot be used: there is no conda in it, and none is needed"
        )
        notes.warn(host.name, cause, "Remove it to silence this")
    elif directory and found["name_taken"]:
        cause = f"{directory} has an environment named optireduce already, which is left as it is"
        notes.warn(host.name, cause, "Rename it, and `conda activate optireduce` will find ours")
    return directory if found["present"] else None


def _libraries(host: Host, stack: dict[str, Any]) -> list[str]:
    """Those that jobs load by name as they run."""
    uses_rdma = host.facts["rdma"]["devices"] and host.settings["fabric_rdma"] != "off"
    has_driver = stack["driver"]["action"] != "none" and "version" in host.facts["gpu_driver"]
    return [*(["libibverbs.so.1"] if uses_rdma else []), *(["libcuda.so.1"] if has_driver else [])]


def base(
    host: Host,
    stack: dict[str, Any],
    build: dict[str, Any],
    table: dict[str, Any],
    digests: dict[str, str],
    notes: Notes,
) -> dict[str, Any]:
    """What does not depend on the fabric."""
    prefix = host.settings["shorttail_prefix"].rstrip("/")
    paths = {name: f"{prefix}/{link}" for name, link in LINKS.items()}
    return {
        "system": f"{host.facts.get('true_system', host.facts['system'])}, kernel {host.facts['kernel']}",
        "os": host.facts["system"],
        "family": table["systems"][host.facts["system"]]["family"],
        "drivers": stack,
        "pytorch": build["summary"],
        "packages": software.packages(host, table),
        "releases": {
            name: {**each, "is_active": host.facts["releases"].get(name) == each["key"]}
            for name, each in software.releases(host, stack, build, table, digests).items()
        },
        "prefix": prefix,
        "paths": {
            **paths,
            "site_packages": f"{paths['conda']}/lib/python{build['python']}/site-packages",
        },
        "work_dir": host.settings["shorttail_work_dir"].rstrip("/"),
        "conda_dir": _conda_dir(host, notes),
        "users": host.settings["optireduce_users"] or [host.facts["login_user"]],
        "lock_timeout": host.settings["shorttail_lock_timeout"],
        "consents": host.settings["cluster_allow"],
        "ansible_host": host.settings.get("ansible_host"),
        "uses_rdma": host.settings["fabric_rdma"] != "off",
        "has_port_settings": host.facts["has_port_settings"],
        "has_rdma_device": bool(host.facts["rdma"]["devices"]),
        "trains_on_gpus": bool(build["cuda"]) and stack["driver"]["action"] != "none",
        "libraries": _libraries(host, stack),
        "lifts_memlock": host.facts["can_lift_memlock"],
        "hadamard_gpu": hadamard.gpu_wish(host),
        "busy": host.facts["busy"],
        "stand_in": host.settings["stand_in"],
        "stand_in_note": host.settings["stand_in_note"],
    }


def on_fabric(
    host: Host, own: list[rails.Attachment], table: dict[str, Any], notes: Notes
) -> dict[str, Any]:
    port = host.port(own[0].port) or {}
    path = datapath.choose(host, own, table, notes)
    if path.vfio and not second_nic.dpdk_drivers(host, table):
        choices = ", ".join(table["dpdk"]["optional_drivers"])
        notes.refuse(
            host.name,
            f"DPDK needs a driver for the second NIC {path.device}",
            f"Set dpdk_extra_drivers to one of: {choices}",
        )
    if host.settings["fabric_rdma"] == "required" and not (
        port["rdma_devices"] or port["driver"] == "mlx5_core" or host.facts["rdma"]["devices"]
    ):
        notes.refuse(
            host.name,
            f"fabric_rdma is 'required', but {port['name']} has no RDMA device",
            "Load the NIC's RDMA driver, or set it to 'auto'",
        )
    functions = [(host.port(rail.port) or {})["pci"] for rail in own[1:]]
    near = [path.numa_node, *(each["numa_node"] for each in functions if each)]
    return {
        "port": port["name"],
        "rails": [rail.port for rail in own],
        "rail_ports": [
            {
                "name": rail.port,
                "rail": rail.rail,
                "address": str(rail.address.ip),
                "subnet": str(rail.address.network),
            }
            for rail in own
        ],
        "address": str(own[0].address.ip),
        "driver": port["driver"],
        "mtu": port["mtu"],
        # A rank uses one rail, and there is a rank for each GPU.
        "line_gbps": sum(
            (host.port(rail.port) or {}).get("megabits") or 0
            for rail in own[: max(len(host.facts["gpus"]), 1)]
        )
        / 1000,
        "cores": host.facts["cores"],
        **vars(path),
        "core": memory.core(host, path.numa_node, notes),
        "hugepages": memory.hugepages(host, near, notes) if path.steering != "socket" else {},
        "probe_target": None,
        "rdma_required": host.settings["fabric_rdma"] == "required",
    }


def place(rank: int, nodes: int, master: str) -> dict[str, str]:
    return {
        "OPTIREDUCE_NNODES": str(nodes),
        "OPTIREDUCE_NODE_RANK": str(rank),
        "MASTER_ADDR": master,
    }


def environment(
    host: Host, plan: dict[str, Any], rank: int, nodes: int, master: str
) -> dict[str, str]:
    # A second NIC stands beside the first rail alone.
    several_rails = len(plan["rails"]) > 1 and not plan["device"]
    numbers = applications.numbers(intent.parse(host.settings["fabric_qos"]))
    settings = {
        "GLOO_ALGO": "Optireduce",
        "GLOO_SOCKET_IFNAME": plan["port"],
        "GLOO_DPDK_CONFIG": ADDRESS_MAP,
        "GLOO_DPDK_THREADS_OFFSET": plan["core"],
        "OPTIREDUCE_DATAPATH": host.settings["optireduce_datapath"],
        "OPTIREDUCE_DEVICE": plan["device"],
        "OPTIREDUCE_RAILS": ",".join(plan["rails"]) if several_rails else None,
        "OPTIREDUCE_XDP_MODE": plan["xdp_mode"] if plan["steering"] == "xdp" else None,
        **{
            name: value
            for name, value in numbers.items()
            if plan["qos"]["applies"] or name == "OPTIREDUCE_DSCP"
        },
        "OPTIREDUCE_CAPABILITIES": for_setpriv(plan["capabilities"]),
        "OPTIREDUCE_SETPRIV": f"{plan['prefix']}/libexec/setpriv",
        "OPTIREDUCE_ADDRESS": plan["address"],
        **place(rank, nodes, master),
        "MASTER_PORT": host.settings["optireduce_master_port"],
    }
    return {name: str(value) for name, value in settings.items() if value not in (None, "")}
