"""The plan: what each host gets, or every reason to refuse."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from . import (
    datapath,
    drivers,
    hadamard,
    node,
    original,
    ports,
    pytorch,
    qos,
    rails,
    second_nic,
    software,
    unmanaged,
)
from .model import Host, Notes, listed

_CONNECTION_REMEDIES = [
    (
        "Host key verification failed",
        "Check its host key, then accept it by logging in once with ssh",
    ),
    ("IDENTIFICATION HAS CHANGED", "Find out why its host key changed, then update known_hosts"),
    ("No space left", "Its disk is full: free some space"),
    ("No usable temporary directory", "Its disk is full or read-only: free some space"),
    ("Permission denied", "Check ansible_user and your SSH key, or add ARGS=--ask-pass"),
    ("sudo password", "Add ARGS=--ask-become-pass"),
    ("password is required", "Add ARGS=--ask-become-pass"),
    ("sudo", "Give the user sudo rights, or log in as root"),
    ("nterpreter", "Install python3 on it"),
    ("", "Check that it is on and that ssh reaches it, or leave it out with LIMIT"),
]


def _unreadable(name: str, error: str, selected: bool, notes: Notes, dead: Notes) -> None:
    lines = [line.strip() for line in error.splitlines() if line.strip()] or ["no answer"]
    cause = f"it could not be read ({lines[-1].replace('Task failed: ', '').rstrip('.')})"
    sign, remedy = next(each for each in _CONNECTION_REMEDIES if each[0] in error)
    if selected and sign:
        notes.refuse(name, cause, remedy)
        return
    if selected:
        dead.refuse(name, cause, remedy)
    notes.warn(
        name,
        f"{cause}, so it is left out of dpdk.cfg and of the job's size",
        "Run `make deploy` on all nodes once it is back",
    )


def _address_map(
    hosts: list[Host], chosen: dict[str, list[rails.Attachment]]
) -> list[dict[str, str]]:
    entries = []
    for host in hosts:
        second = second_nic.find(host, Notes())
        for number, rail in enumerate(chosen[host.name]):
            port = second if second and number == 0 else host.port(rail.port)
            if port and port.get("type", "ether") == "ether":
                entries.append(
                    {"host": host.name, "address": str(rail.address.ip), "mac": port["mac"]}
                )
    return entries


def _check_installs(
    hosts: list[Host],
    plans: dict[str, dict[str, Any]],
    parts: list[str],
    cached: set[str],
    notes: Notes,
) -> None:
    built = set(cached)
    for host in hosts:
        wanted = plans[host.name]["releases"]
        lacking = [
            name for name in wanted if host.facts["releases"].get(name) != wanted[name]["key"]
        ]
        steps = [name for name in software.parts_of(parts, wanted) if name in lacking]
        identities = {
            name: f"{name}-{wanted[name]['key']}" for name in steps if "script" in wanted[name]
        }
        if to_build := [name for name, identity in identities.items() if identity not in built]:
            built.update(identities.values())
            steps += software.compile_steps(host, to_build, notes)
        drivers = plans[host.name]["drivers"]
        steps += [f"order {order['name']}" for order in drivers["orders"]]
        steps += ["tarball"] if drivers["rdma"]["tarball"] else []
        steps += ["conda for GPUs"] if "conda" in steps and wanted["conda"]["for_gpus"] else []
        software.check_space(host, steps, notes)
        if "conda" in steps and "pytorch" in lacking and "pytorch" not in steps:
            notes.refuse(
                host.name,
                "the conda environment needs the compiled PyTorch, which this run leaves out",
                "Run `make install`, with no INSTALL_ flag turned off",
            )
        needed = [name for name in ("conda", "runtime") if name in lacking and name not in parts]
        if "benchmark" in parts and needed:
            notes.refuse(
                host.name,
                f"its {' and '.join(needed)} is missing or out of date",
                "Run `make deploy` first",
            )
        if "benchmark" in parts and "models" not in wanted:
            notes.refuse(
                host.name,
                "there is no lock file of models for its PyTorch",
                "Use a PyTorch that Shorttail comes with",
            )
        absent = [name for name in ("dpdk", "conda") if name not in parts and name in lacking]
        if "runtime" in parts and absent:
            notes.refuse(
                host.name,
                f"the runtime needs {' and '.join(absent)}, which this run leaves out",
                "Run `make install`, with no INSTALL_ flag turned off",
            )


def _join(members: list[Host], plans: dict[str, dict[str, Any]], master: str) -> None:
    """Give each planned host its place in the whole cluster, and in this run's proof."""
    for rank, host in enumerate(members):
        if host.name in plans:
            plans[host.name]["environment"] = node.environment(
                host, plans[host.name], rank, len(members), master
            )
    ring = list(plans.values())
    on_dpdk = [plan for plan in ring if plan["steering"] != "socket"]
    for plan, following in zip(on_dpdk, on_dpdk[1:] + on_dpdk[:1]):
        if following is not plan:
            plan["probe_target"] = {"address": following["address"], "mac": following["mac"]}
    for rank, plan in enumerate(ring):
        # With every node in the run, the proof starts its jobs exactly as the user will.
        plan["torchrun_options"] = (
            []
            if len(ring) == len(members)
            else [
                f"--nnodes={len(ring)}",
                f"--node-rank={rank}",
                f"--master-addr={ring[0]['address']}",
            ]
        )


def _on_fabric(
    found: list[Host],
    plans: dict[str, dict[str, Any]],
    table: dict[str, Any],
    parts: list[str],
    notes: Notes,
) -> tuple[list[Host], rails.Fabric]:
    """Adds each host's ports to its plan. Returns the hosts as they will be, and their rails."""
    hosts = [ports.as_it_will_be(host, notes if host.selected else Notes()) for host in found]
    if "ports" not in parts:
        hosts = [
            before.with_settings(fabric_rails=after.settings["fabric_rails"])
            for before, after in zip(found, hosts)
        ]
    fabric = rails.choose(hosts, notes)
    chosen = fabric.rails
    for name in plans:
        plans[name]["rail_findings"] = []
    for each in (each for each in fabric.findings if each.host in plans):
        plans[each.host]["rail_findings"].append(asdict(each))
        notes.warn(each.host, each.cause, each.remedy)
    intent = qos.check(hosts, notes)
    for before, host in zip(found, hosts):
        if host.selected and host.name in chosen:
            is_probed = not parts and qos.has_rdma(host, [each.port for each in chosen[host.name]])
            heard = Notes() if host.is_unmanaged else notes
            datapath.check_rails(host, chosen[host.name], len(hosts) > 1, heard, is_probed)
        if host.name in plans and host.name in chosen:
            plan = plans[host.name]
            # A run for some other part is not left waiting for a port's consent.
            waiting = plan["drivers"] if "ports" in parts or not parts else {"withheld": []}
            plan["is_deployed"] = "runtime" in parts
            plan["ports"] = ports.choose(before, chosen[host.name], waiting, notes)
            is_ours = (
                plan["has_port_settings"]
                or host.settings["fabric_mtu"]
                or host.settings["fabric_ports"]
            )
            if host.is_unmanaged and not is_ours:
                plan["ports"] = []
            plan.update(node.on_fabric(host, chosen[host.name], table, notes))
            waiting, heard = (
                (plan["drivers"], notes) if "qos" in parts else ({"withheld": []}, Notes())
            )
            plan["qos"] = qos.choose(host, plan["rails"], intent, table, waiting, heard)
    return hosts, fabric


def plan(
    readings: list[dict[str, Any]],
    table: dict[str, Any],
    digests: dict[str, str],
    parts: list[str],
    cached: set[str],
    controller: str = "",
) -> dict[str, Any]:
    """`readings` are in inventory order. `parts` are what this run will install."""
    notes, dead = Notes(), Notes()
    hosts = []
    for reading in readings:
        if reading.get("facts"):
            hosts.append(
                Host(reading["name"], reading["facts"], reading["settings"], reading["selected"])
            )
        else:
            _unreadable(
                reading["name"], reading.get("error") or "", reading["selected"], notes, dead
            )
    hosts = unmanaged.adapt(hosts, parts, table)
    rehearsals = {reading["name"]: reading.get("rehearsal") or {} for reading in readings}

    pytorch.check_settings(hosts, digests, notes)
    stacks = {}
    for host in (host for host in hosts if host.selected):
        node.check_settings(host, notes)
        second_nic.check_stranded(host, notes)
        if host.is_unmanaged:
            stacks[host.name] = drivers.choose(host, table, parts, controller, Notes())
        elif software.is_supported(host, table, notes):
            if "hadamard" in parts and "cuda" not in parts:
                hadamard.check_gpus(host, table, notes)
            stacks[host.name] = drivers.choose(host, table, parts, controller, notes)
            drivers.check_rehearsal(host, rehearsals[host.name], notes)
    # A driver that the stack has refused is not refused again for PyTorch's sake.
    refused = {name for names in notes.problems.values() for name in names}
    branches = {
        name: each["driver"]["branch"] for name, each in stacks.items() if name not in refused
    }
    build = pytorch.choose(hosts, branches, table, notes if "conda" in parts else Notes())
    plans = {}
    for host in (host for host in hosts if host.name in stacks):
        heard = notes if "conda" in parts else Notes()
        plans[host.name] = node.base(host, stacks[host.name], build, table, digests, heard)
        original.explain(host, table, build["python"], heard)

    # Drivers alone need no fabric: a port may only become Ethernet through them.
    needs_fabric = not parts or bool(set(parts) - set(drivers.PARTS))
    fabric, without_rails = rails.Fabric({}, [], []), {}
    if needs_fabric:
        hosts, fabric = _on_fabric(hosts, plans, table, parts, notes)
    if needs_fabric and not notes.problems:
        # A node that has lost every rail is as good as dead.
        hosts = [host for host in hosts if host.name in fabric.rails]
        for name in [name for name in plans if name not in fabric.rails]:
            without_rails[name] = plans.pop(name)["rail_findings"]
            dead.refuse(name, without_rails[name][0]["cause"], without_rails[name][0]["remedy"])
    chosen = fabric.rails
    _check_installs([host for host in hosts if host.name in plans], plans, parts, cached, notes)

    for each in stacks.values():
        each["pending"] = drivers.pending(each["restart"], each["withheld"])

    # A dead node holds no other up. If the run is refused anyway, it is one more reason.
    if notes.problems or not plans:
        notes.add(dead)
    result: dict[str, Any] = {
        "dead": {
            name: {
                "name": name,
                "cause": cause,
                "remedy": remedy,
                "rail_findings": without_rails.get(name, []),
            }
            for (cause, remedy), names in dead.problems.items()
            for name in names
        },
        "problems": listed(notes.problems),
        "cautions": listed(notes.warnings),
        "proposal": fabric.proposal,
        "drafts": plans,  # also where something is refused
        "hosts": {} if notes.problems else plans,
        "address_map": [],
        "peers": {},
    }
    if needs_fabric and not notes.problems:
        master = str(chosen[hosts[0].name][0].address.ip)
        _join(hosts, plans, master)
        result["address_map"] = _address_map(hosts, chosen)
        result["peers"] = {
            host.name: node.place(rank, len(hosts), master)
            for rank, host in enumerate(hosts)
            if not host.selected and "runtime" in host.facts["releases"]
        }
    return result
