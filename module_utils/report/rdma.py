"""From the nodes' accounts of the RDMA probes to checks and findings."""

from __future__ import annotations

import itertools
import statistics
from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, Iterator

from ..core.saved import printable
from ..core.text import some_of
from ..model import intent
from ..rdma import diagnose, probes, repeats, schedule
from ..rdma.schedule import Port
from .evidence import Node
from .model import Check

_SHARE_OF_LINE_RATE = 0.9
_REACH, _RATE = (
    "RDMA both ways with every peer on its rail",
    "90% of line rate, and of the other ports' rate",
)
_EXTRAS = ("microseconds", "tcp_gbps", "tcp_microseconds", "tcp_cores")


@dataclass
class Probes:
    """Made anew for each pass over them, since there may be millions."""

    make: Callable[[], Iterable[dict[str, Any]]] = tuple
    count: int = 0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.make())

    def __len__(self) -> int:
        return self.count


@dataclass
class Result:
    checks: list[Check] = field(default_factory=list)
    findings: list[dict[str, Any]] = field(default_factory=list)
    probes: Probes = field(default_factory=Probes)
    cabling: dict[str, str] = field(default_factory=dict)


@dataclass
class _Sent:
    """What came of one port's light probes."""

    peers: list[str] = field(default_factory=list)
    failed: set[str] = field(default_factory=set)
    dscps: set[int] = field(default_factory=set)

    def add(self, probe: dict[str, Any]) -> None:
        if self.peers[-1:] != [probe["to"]]:  # a pair's probes come together
            self.peers.append(probe["to"])
        if not probe["ok"]:
            self.failed.add(probe["to"])
        self.dscps.update(probe.get("dscp", ()))


def _blamed(
    found: list[dict[str, Any]], ports: list[Port], cabling: dict[str, str]
) -> Iterator[list[dict[str, Any]]]:
    """For each port, the findings that blame it."""
    by_place: dict[str, list[int]] = {}
    for at, each in enumerate(found):
        for place in each["where"] or [""]:
            by_place.setdefault(place, []).append(at)
    for port in ports:
        places = ("", port.title, port.host, f"rail{port.rail}", cabling.get(port.title, ""))
        own = {at for place in places for at in by_place.get(printable(place), ())}
        yield [found[at] for at in sorted(own)]


def _with_what_nodes_know(found: list[dict[str, Any]], ports: list[Port]) -> list[dict[str, Any]]:
    """A port that could not even start has its own reason, and leaves no doubt about the place."""
    broken: dict[tuple[str, str, str], list[Port]] = {}
    for port in (port for port in ports if not port.works):
        broken.setdefault((port.host, port.found["error"], port.found["remedy"]), []).append(port)
    known = []
    for (host, cause, remedy), own in broken.items():
        is_whole_node = len(own) > 1 and len(own) == sum(port.host == host for port in ports)
        where = [host] if is_whole_node else [port.title for port in own]
        known.append(
            {
                "scope": "node" if is_whole_node else "port",
                "where": where,
                "cause": f"{', '.join(where)} is down: {cause}",
                "remedy": remedy,
                "fault": "down",
            }
        )
    return known + found


def _silence(port: Port, account: dict[str, Any]) -> str:
    """Why a port that works has no account of its probes."""
    if error := (account.get("sent") or {}).get(port.name, {}).get("error"):
        return f"it could not send: {error}"
    return "" if port.name in (account.get("heard") or {}) else "its listener ended too soon"


def _reachability(
    port: Port, own: _Sent, blamed: list[dict[str, Any]], dscp: int | None, silence: str
) -> Check:
    peers = set(own.peers)
    reached = peers - own.failed
    figures = {
        "peers": len(peers),
        "reached": len(reached),
        **{name: port.found.get(name) for name in ("device", "gid_index", "mtu")},
    }
    arrived = sorted(each for each in own.dscps if each != dscp)
    judged: tuple[str, str, str | None] = (
        "pass",
        f"datagrams and writes reach {len(reached)} of its {len(peers)} peers, through {port.found.get('device')}",
        None,
    )
    faults = [each for each in blamed if each["fault"] not in ("missing", "impossible")]
    if faults:
        judged = ("fail", faults[0]["cause"], faults[0]["remedy"])
    elif silence:
        judged = ("untested", silence, "Run `make verify` again, and read `dmesg` on the node")
    elif blamed:
        judged = ("untested", blamed[0]["cause"], blamed[0]["remedy"])
    elif not reached:
        judged = (
            "untested",
            "it has no peer that works",
            "Mend the others, or add a node to the inventory or to LIMIT",
        )
    elif arrived:
        judged = (
            "warn",
            f"its packets leave with DSCP {dscp}, and arrive with {arrived[0]}",
            "Turn DSCP rewriting off on the switches",
        )
    return Check("rdma.reachability", port.host, port.name, *judged[:2], _REACH, judged[2], figures)


def _bandwidth(
    port: Port, measured: list[dict[str, Any]], blamed: list[dict[str, Any]], withheld: str
) -> Check:
    sent = [each["gbps"] for each in measured if "gbps" in each]
    errors = [each["error"] for each in measured if "error" in each]
    figures = {name: round(each[name], 3) for each in measured for name in _EXTRAS if name in each}
    judged: tuple[str, str, str | None]
    if withheld:
        judged = ("untested", "it loads the fabric, and was not run", withheld)
    elif errors and "not installed" in errors[0]:
        judged = ("untested", "perftest is not installed", "Install the package perftest")
    elif errors and all("no answer" in each for each in errors):  # its peer may only have been late
        judged = (
            "untested",
            errors[0],
            "Run `make verify` again; if that repeats, check rdma_cm with `rping`",
        )
    elif errors:
        judged = ("fail", errors[0], "Run ib_write_bw -R between the two by hand")
    elif not sent:
        judged = ("untested", "none of its pairs was fit to be measured", "See rdma.reachability")
    else:
        rate, line = statistics.median(sent), port.found.get("line_gbps")
        figures.update(gbps=round(rate, 3), line_gbps=line)
        figures["lowest_gbps"] = round(min(min(each["tried_gbps"] or sent) for each in measured), 3)
        judged = (
            "pass",
            f"{rate:.3g} Gbit/s{f', {rate / line:.0%} of line rate' if line else ''}",
            None,
        )
        if blamed:
            judged = ("warn", blamed[0]["cause"], blamed[0]["remedy"])
        elif not line:
            found = f"{rate:.3g} Gbit/s, but its line rate could not be read"
            judged = ("untested", found, "Check `ibstat` on the node")
        elif rate < _SHARE_OF_LINE_RATE * line:
            judged = (
                "warn",
                f"under 90% of its line rate of {line:g} Gbit/s",
                "See its figures; check the MTU, the NIC's PCIe link and its NUMA node",
            )
    return Check("rdma.bandwidth", port.host, port.name, *judged[:2], _RATE, judged[2], figures)


def load_withheld(nodes: list[Node]) -> str:
    """What it would take to run the tests that could disturb others. Empty if they may run."""
    lacking = ["load_tests"] * any("load_tests" not in node["plan"]["consents"] for node in nodes)
    busy = [
        node["name"]
        for node in nodes
        if node["facts"]["jobs"] and "busy_nodes" not in node["plan"]["consents"]
    ]
    if busy:
        return f"Wait for the job on {some_of(busy)}, or add ALLOW={','.join([*lacking, 'busy_nodes'])}"
    return "Add ALLOW=load_tests" * bool(lacking)


def judge(nodes: list[Node], settings: dict[str, Any], cabling: dict[str, str]) -> Result:
    """`settings` are the `peers`, `routed` and `slow_below` that the probes were planned with."""
    taking_part = {
        node["name"]: node["rdma"] for node in nodes if (node.get("rdma") or {}).get("ports")
    }
    result = Result(
        [
            Check(
                name,
                node["name"],
                None,
                "untested",
                "no probe was sent",
                wanted,
                "Run `make verify`",
            )
            if node["plan"]["qos"]["applies"] or node["plan"]["rdma_required"]
            else Check(name, node["name"], None, "not_applicable", "the fabric has no RDMA", wanted)
            for node in nodes
            for name, wanted in (("rdma.reachability", _REACH), ("rdma.bandwidth", _RATE))
            if node["name"] not in taking_part
        ]
    )
    ports = schedule.ports_of({name: each["ports"] for name, each in taking_part.items()})

    def light() -> Iterator[dict[str, Any]]:
        return schedule.probes(
            schedule.ways(ports, settings.get("peers", 0), settings.get("routed", False)),
            *(
                {name: each.get(what) for name, each in taking_part.items()}
                for what in ("sent", "heard")
            ),
        )

    measured = repeats.best(
        node.get(name) for name in ("rates", "rates_2", "rates_3") for node in nodes
    )
    rates, by_source = repeats.as_probes(measured), {port.title: _Sent() for port in ports}
    # Without the ports that are known to be broken, so that the rest is judged by itself.
    working, among = {port.title for port in ports if port.works}, probes.Measurements()
    result.probes.make = lambda: itertools.chain(light(), rates)
    for each in result.probes:
        result.probes.count += 1
        if each.get("kind") != "rate":
            by_source[each["from"]].add(each)
        if each["from"] in working and each["to"] in working:
            among.add(each)
    cabled = {port: cabling[port] for port in among.ports if port in cabling}
    found = diagnose.findings(among, cabled, settings["slow_below"] / 100) if among else []
    result.cabling = cabled
    result.findings = _with_what_nodes_know(found, ports)
    dscp = intent.parse(nodes[0]["plan"]["qos"]["arguments"]["intent"])["roce"].dscp
    withheld = load_withheld(nodes)
    rates_from: dict[str, list[dict[str, Any]]] = {}
    for each in measured:
        rates_from.setdefault(each["from"], []).append(each)
    for port, blamed in zip(ports, _blamed(result.findings, ports, cabling)):
        result.checks.append(
            _reachability(
                port,
                by_source[port.title],
                [each for each in blamed if each["fault"] != "slow"],
                dscp,
                _silence(port, taking_part[port.host]),
            )
        )
        own = rates_from.get(port.title, [])
        result.checks.append(
            _bandwidth(port, own, [each for each in blamed if each["fault"] == "slow"], withheld)
        )
    return result
