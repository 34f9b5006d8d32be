"""The plan: what each host gets, or every reason to refuse."""

from __future__ import annotations

from dataclasses import replace
from typing import TypedDict

from ..core.text import words
from ..model.facts import Facts
from ..model.plan import BasePlan, DeadNode, Drivers, DryRun, FabricPlan, Note, Peer, Plan
from ..model.settings import Settings
from ..model.version_table import VersionTable
from . import (
    datapath,
    drivers,
    hadamard,
    ib_rails,
    nccl,
    node,
    original,
    paths,
    ports,
    pytorch,
    qos,
    rails,
    routes,
    second_nic,
    software,
    unmanaged,
)
from .model import Host, Notes, Reading, listed

_CONNECTION_REMEDIES = [
    ("Its discovery has", "Please report this, with the node's system and its NICs"),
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


class ClusterPlan(TypedDict):
    hosts: dict[str, BasePlan]  # empty if anything is refused
    drafts: dict[str, BasePlan]  # the same, also then
    dead: dict[str, DeadNode]
    problems: list[Note]
    cautions: list[Note]
    proposal: list[str]
    address_map: list[dict[str, str]]
    peers: dict[str, dict[str, str]]  # the place of each deployed node outside the limit


def _unreadable(name: str, error: str, selected: bool, notes: Notes, dead: Notes) -> None:
    lines = [line.strip() for line in error.splitlines() if line.strip()] or ["no answer"]
    cause = f"it could not be read ({lines[-1].replace('Task failed: ', '').rstrip('.')})"
    sign, remedy = next(each for each in _CONNECTION_REMEDIES if each[0] in error)
    if selected and sign:
        notes.refuse(name, cause, remedy)
        return
    if selected:
        dead.refuse(name, cause, remedy)
    remedy = "Run `make deploy` on all nodes once it is back"
    dead.warn(name, f"{cause}, so it is left out of dpdk.cfg and of the job's size", remedy)


def _host(reading: Reading, facts: Facts, table: VersionTable) -> Host:
    given = reading["settings"]
    settings: Settings = {
        **given,
        "fabric_rails": words(given["fabric_rails"]),
        "cluster_allow": words(given["cluster_allow"]),
        "optireduce_users": words(given["optireduce_users"]),
        "dpdk_extra_drivers": words(given["dpdk_extra_drivers"]),
    }
    return Host(reading["name"], facts, settings, table, reading["selected"])


def _drivers(
    host: Host, dry_runs: dict[str, DryRun], parts: list[str], controller: str, notes: Notes
) -> Drivers | None:
    """None for a host that nothing can be installed on."""
    node.check_settings(host, notes)
    second_nic.check_stranded(host, notes)
    if host.is_unmanaged:
        return drivers.choose(host, parts, controller, Notes())
    if not software.is_supported(host, notes):
        return None
    if "hadamard" in parts and "cuda" not in parts:
        hadamard.check_gpus(host, notes)
    chosen = drivers.choose(host, parts, controller, notes)
    drivers.check_dry_runs(host, dry_runs, notes)
    return chosen


def _base_plans(
    hosts: list[Host],
    chosen: dict[str, Drivers],
    digests: dict[str, str],
    parts: list[str],
    notes: Notes,
) -> dict[str, BasePlan]:
    if not hosts:
        return {}
    # A driver that has been refused is not refused again for PyTorch's sake.
    refused = {name for names in notes.problems.values() for name in names}
    branches = {name: chosen[name]["driver"]["branch"] for name in chosen.keys() - refused}
    heard = notes if "conda" in parts else Notes()
    build, plans = pytorch.choose(hosts, branches, hosts[0].table, heard), {}
    for host in (host for host in hosts if host.name in chosen):
        plans[host.name] = node.base(host, chosen[host.name], build, digests, heard)
        original.explain(host, build.python, heard)
    return plans


def _attach(
    found: list[Host], bases: dict[str, BasePlan], parts: list[str], notes: Notes
) -> tuple[list[Host], rails.Fabric, dict[str, FabricPlan]]:
    """The hosts as they will be, their rails, and the plans of those that have any."""
    hosts = [ports.as_it_will_be(host, notes if host.selected else Notes()) for host in found]
    if "ports" not in parts:  # they get no address, but fabric_ports still names their rails
        hosts = [replace(after, facts=before.facts) for before, after in zip(found, hosts)]
    by_lid = ib_rails.survey(hosts, notes)
    hosts = by_lid.hosts
    fabric, plans = rails.choose(hosts, notes), {}
    intent, atlas = qos.check(hosts, notes), fabric.atlas(hosts)
    for before, host in zip(found, hosts):
        if not host.selected and "ports" in parts:
            routes.check_bystander(host, atlas, notes)
        if not host.selected or not (own := fabric.rails.get(host.name)):
            continue
        is_probed = not parts and qos.has_rdma(host, [each.port for each in own])
        datapath.check_rails(
            host, own, len(hosts) > 1, Notes() if host.is_unmanaged else notes, is_probed
        )
        if base := bases.get(host.name):
            plans[host.name] = node.attached(
                base, before, host, fabric, atlas, intent, parts, notes
            )
    return hosts, fabric, ib_rails.attach(by_lid, plans)


def _joined(members: list[Host], plans: dict[str, FabricPlan], master: str) -> dict[str, Plan]:
    """Each plan with its place in the whole cluster, and in this run's proof."""
    on_dpdk = [name for name, plan in plans.items() if plan["steering"] != "socket"]
    targets: dict[str, Peer] = {
        name: {"address": plans[following]["address"], "mac": plans[following]["mac"]}
        for name, following in zip(on_dpdk, on_dpdk[1:] + on_dpdk[:1])
        if following != name
    }
    joined: dict[str, Plan] = {}
    probes = paths.choose(members, plans)
    planned = [(rank, host) for rank, host in enumerate(members) if host.name in plans]
    for place, (rank, host) in enumerate(planned):
        plan, first = plans[host.name], plans[planned[0][1].name]["address"]
        options = [f"--nnodes={len(plans)}", f"--node-rank={place}", f"--master-addr={first}"]
        joined[host.name] = {
            **plan,
            "environment": node.environment(host, plan, rank, len(members), master),
            "login_profile": nccl.login_profile(host, plan),
            "probe_target": targets.get(host.name),
            "paths_probed": probes.get(host.name, []),
            # With every node in the run, the proof starts its jobs exactly as the user will.
            "torchrun_options": [] if len(plans) == len(members) else options,
        }
    return joined


def _address_map(hosts: list[Host], fabric: rails.Fabric) -> list[dict[str, str]]:
    entries = []
    for host in hosts:
        second = second_nic.find(host, Notes())
        for number, rail in enumerate(fabric.rails[host.name]):
            port, mac = host.ports.get(rail.port), host.ports[rail.port]["mac"]
            if second and number == 0:
                port, mac = second.port, second.mac
            if not port or port["type"] == "ether":
                entries.append({"host": host.name, "address": str(rail.address.ip), "mac": mac})
    return entries


def plan(
    readings: list[Reading],
    table: VersionTable,
    digests: dict[str, str],
    parts: list[str],
    cached: set[str],
    controller: str = "",
    only_watches: bool = False,
) -> ClusterPlan:
    """`readings` are in inventory order. `parts` are what this run will install."""
    notes, dead, hosts = Notes(), Notes(), []
    for reading in readings:
        if facts := reading["facts"]:
            hosts.append(_host(reading, facts, table))
        else:
            _unreadable(reading["name"], reading["error"], reading["selected"], notes, dead)
    hosts = unmanaged.adapt(hosts, parts, only_watches)
    pytorch.check_settings(hosts, digests, notes)
    dry_runs, chosen = {each["name"]: each["dry_runs"] for each in readings}, {}
    for host in (host for host in hosts if host.selected):
        if own := _drivers(host, dry_runs[host.name], parts, controller, notes):
            chosen[host.name] = own
    plans = _base_plans(hosts, chosen, digests, parts, notes)

    # Drivers alone need no fabric: a port may only become Ethernet through them.
    needs_fabric = not parts or bool(set(parts) - set(drivers.PARTS))
    fabric = rails.Fabric({}, {}, [])
    attached: dict[str, FabricPlan] = {}
    if needs_fabric:
        hosts, fabric, attached = _attach(hosts, plans, parts, notes)
    plans, lost = {**plans, **attached}, {}
    if needs_fabric and not notes.problems:
        # A node that has lost every rail is as good as dead.
        lost = {name: fabric.findings[name] for name in plans if name not in attached}
        for name, findings in lost.items():
            dead.refuse(name, findings[0]["cause"], findings[0]["remedy"])
        hosts, plans = [host for host in hosts if host.name in fabric.rails], dict(attached)
    software.check_installs(hosts, plans, parts, cached, notes)

    # A dead node holds no other up. If the run is refused anyway, it is one more reason.
    if notes.problems or not plans:
        notes.add(Notes(problems=dead.problems))
    if not notes.problems:
        notes.add(Notes(warnings=dead.warnings))
    address_map, peers = [], {}
    if needs_fabric and not notes.problems:
        master = str(fabric.rails[hosts[0].name][0].address.ip)
        plans, address_map = dict(_joined(hosts, attached, master)), _address_map(hosts, fabric)
        peers = {
            host.name: node.place(rank, len(hosts), master)
            for rank, host in enumerate(hosts)
            if not host.selected and "runtime" in host.facts["releases"]
        }
    return {
        "dead": {
            name: {
                "name": name,
                "cause": cause,
                "remedy": remedy,
                "rail_findings": lost.get(name, []),
            }
            for (cause, remedy), names in dead.problems.items()
            for name in names
        },
        "problems": listed(notes.problems),
        "cautions": listed(notes.warnings),
        "proposal": fabric.proposal,
        "drafts": plans,
        "hosts": {} if notes.problems else plans,
        "address_map": address_map,
        "peers": peers,
    }
