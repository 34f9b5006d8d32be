"""From the nodes' accounts of the RDMA probes to findings, and to what became of each port. Pure."""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import Callable, Iterable, Iterator

from ..core.saved import printable
from ..model.evidence import Finding, Node, Probe, Rate, RdmaAccount
from . import diagnose, probes, repeats, schedule
from .schedule import Port


@dataclass
class Probes:
    """Made anew for each pass over them, since there may be millions."""

    make: Callable[[], Iterable[Probe]] = tuple
    count: int = 0

    def __iter__(self) -> Iterator[Probe]:
        return iter(self.make())

    def __len__(self) -> int:
        return self.count


@dataclass
class ProbedPort:
    port: Port
    silence: str  # why a port that works has no account of its probes
    peers: list[str] = field(default_factory=list)
    failed: set[str] = field(default_factory=set)
    dscps: set[int] = field(default_factory=set)
    rates: list[Rate] = field(default_factory=list)
    blamed: list[Finding] = field(default_factory=list)

    def add(self, probe: Probe) -> None:
        if self.peers[-1:] != [probe["to"]]:  # a pair's probes come together
            self.peers.append(probe["to"])
        if not probe["ok"]:
            self.failed.add(probe["to"])
        self.dscps.update(probe.get("dscp", ()))


@dataclass
class Analysis:
    ports: list[ProbedPort] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    probes: Probes = field(default_factory=Probes)
    cabling: dict[str, str] = field(default_factory=dict)


def _blame(found: list[Finding], results: Iterable[ProbedPort], cabling: dict[str, str]) -> None:
    by_place: dict[str, list[int]] = {}
    for at, each in enumerate(found):
        for place in each["where"] or [""]:
            by_place.setdefault(place, []).append(at)
    for result in results:
        port = result.port
        places = ("", port.title, port.host, f"rail{port.rail}", cabling.get(port.title, ""))
        own = {at for place in places for at in by_place.get(printable(place), ())}
        result.blamed = [found[at] for at in sorted(own)]


def _known_to_be_down(ports: list[Port]) -> Iterator[Finding]:
    """A port that could not even start has its own reason, and leaves no doubt about the place."""
    broken: dict[tuple[str, str, str], list[str]] = {}
    for port in (port for port in ports if not port.works):
        why = port.host, port.found["error"], port.found["remedy"]
        broken.setdefault(why, []).append(port.title)
    counts = Counter(port.host for port in ports)
    for (host, cause, remedy), own in broken.items():
        scope, where = ("node", [host]) if 1 < len(own) == counts[host] else ("port", own)
        cause = f"{', '.join(where)} is down: {cause}"
        yield Finding(scope=scope, where=where, cause=cause, remedy=remedy, fault="down")


def _silence(port: Port, account: RdmaAccount) -> str:
    if error := account["sent"].get(port.name, {}).get("error"):
        return f"it could not send: {error}"
    return "" if port.name in (account["heard"] or {}) else "its listener ended too soon"


def of(
    nodes: list[Node], cabling: dict[str, str], peers: int, is_routed: bool, slow_below: float
) -> Analysis:
    """The last three are the settings that the probes were planned with."""
    accounts = {node["name"]: node["rdma"] for node in nodes if "rdma" in node}
    ports = schedule.ports_of({name: each["ports"] for name, each in accounts.items()})
    results = {port.title: ProbedPort(port, _silence(port, accounts[port.host])) for port in ports}
    rates = repeats.best(nodes)
    for rate in (rate for rate in rates if rate["from"] in results):
        results[rate["from"]].rates.append(rate)

    def make() -> Iterable[Probe]:
        light = schedule.probes(schedule.ways(ports, peers, is_routed), accounts)
        return itertools.chain(light, repeats.as_probes(rates))

    # Without the ports that are known to be broken, so that the rest is judged by itself.
    working = {port.title for port in ports if port.works}
    among, listed = probes.Measurements(), Probes(make)
    for each in listed:
        listed.count += 1
        if each.get("kind") != "rate":
            results[each["from"]].add(each)
        if each["from"] in working and each["to"] in working:
            among.add(each)
    cabled = {port: cabling[port] for port in among.ports if port in cabling}
    found = list(_known_to_be_down(ports))
    found += diagnose.findings(among, cabled, slow_below) if among else []
    _blame(found, results.values(), cabling)
    return Analysis(list(results.values()), found, listed, cabled)
