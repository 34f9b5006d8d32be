"""Which ports a node's firewall has to let in, and whether we may open them."""

from __future__ import annotations

import bisect
from ipaddress import IPv4Network
from typing import Iterator

from ..core.text import some_of
from ..model import firewall
from ..model.firewall import Closed, FirewallPlan, Need, spelt
from .model import Host, Notes
from .routes import Atlas, Member

MANAGERS = ("firewalld", "ufw")  # those that keep a rule for us, and give it back
_DATAPATH, _PROBES, _BACKGROUND = [11000, 11064], [11100, 11100], [11200, 11200]
_RATES, _ROCE = [18600, 20200], [4791, 4791]
_FEW_SOURCES = 8


def _services(host: Host, own: Member, is_first: bool) -> dict[str, list[list[int]]]:
    master = host.settings["optireduce_master_port"]
    # Gloo and NCCL listen on the first rail, on ports that the kernel picks.
    meeting = [
        _PROBES,
        _BACKGROUND,
        [master, master + 1],
        host.facts["firewall"]["ephemeral_ports"],
    ]
    # A NIC's own RoCE never reaches the firewall.
    is_soft = any(name.startswith("rxe") for name in host.ports[own.port]["rdma_devices"])
    # InfiniBand's ports meet over management; or over the first rail, where we open no other.
    is_meeting = host.has_ib_rails and (is_first or own.port in host.management_ports)
    is_measured = host.has_rdma(own.port) or is_meeting
    return {
        "tcp": [*(meeting if is_first else []), *[_RATES] * is_measured],
        "udp": [_DATAPATH, _PROBES, *[_ROCE] * is_soft],
    }


def _around(prefixes: list[IPv4Network]) -> IPv4Network:
    first, last = int(prefixes[0].network_address), int(prefixes[-1].broadcast_address)
    return IPv4Network((first, 32 - (first ^ last).bit_length()), strict=False)


def _is_tight(network: IPv4Network, atlas: Atlas) -> bool:
    return not network.is_global and atlas.has_only_rails(network)


def _sources(atlas: Atlas) -> tuple[list[str], list[str]]:
    """A rank may send from any rail. Also returns those of them that take in more than the fabric."""
    prefixes = atlas.prefixes()
    if len(prefixes) <= _FEW_SOURCES and not _is_tight(_around(prefixes), atlas):
        return list(map(str, prefixes)), []
    groups = {_around(prefixes): prefixes}
    while True:
        loose = [net for net, own in groups.items() if own[1:] and not _is_tight(net, atlas)]
        if not loose or len(groups) == _FEW_SOURCES:
            return list(map(str, sorted(groups))), list(map(str, sorted(loose)))
        widest = min(loose, key=lambda each: each.prefixlen)
        own = groups.pop(widest)
        middle = bisect.bisect_left(own, max(widest.subnets()))
        groups.update({_around(half): half for half in (own[:middle], own[middle:])})


def _needs(host: Host, atlas: Atlas, sources: list[str]) -> Iterator[Need]:
    edges = {0, *firewall.edges(host.facts["firewall"]["filters"], "source")}
    for number, own in enumerate(atlas.of_host.get(host.name, [])):
        members = atlas.rails[own.rail]
        starts = {bisect.bisect_left(atlas.addresses[own.rail], edge) for edge in edges}
        places = {at + (members[at] is own) for at in starts if at < len(members)}
        if peers := [str(members[at].address.ip) for at in sorted(places) if at < len(members)]:
            yield {
                "port": own.port,
                "address": str(own.address.ip),
                "sources": sources,
                "peers": peers,
                "services": _services(host, own, number == 0),
            }


def _by_hand(found: list[Closed], needs: list[Need]) -> str:
    ports, wanted = {each["port"] for each in found}, {}
    for need in (need for need in needs if need["port"] in ports):
        kinds = (
            f"{kind.upper()} {','.join(spelt(own))}"
            for kind, own in need["services"].items()
            if own
        )
        wanted[need["port"]] = " and ".join(kinds)
    groups = {text: [port for port in wanted if wanted[port] == text] for text in wanted.values()}
    listed = "; ".join(f"{text} on {', '.join(names)}" for text, names in groups.items())
    return (
        f"In the chain {found[0]['chain']}, accept from {', '.join(needs[0]['sources'])}: {listed}"
    )


def explained(found: list[Closed], needs: list[Need]) -> tuple[str, str]:
    """The cause and the remedy of the worst of them."""
    first = min(found, key=lambda each: (not each["is_certain"], each["manager"] in MANAGERS))
    same = ("manager", "chain", "is_certain")
    alike = [each for each in found if all(each[key] == first[key] for key in same)]  # type: ignore[literal-required]
    ports, manager = some_of([each["port"] for each in alike], 8), first["manager"]
    if not first["is_certain"]:
        cause = f"{manager} has a rule that Shorttail cannot judge, which may close {first['service']} on {ports}"
        return cause, _by_hand(alike, needs)
    cause = f"{manager} closes the jobs' ports on {ports}, such as {first['service']}"
    remedy = "Deploy with ALLOW=firewall, which opens just those ports to the fabric"
    return cause, remedy if manager in MANAGERS else _by_hand(alike, needs)


def choose(host: Host, atlas: Atlas, parts: list[str], notes: Notes) -> FirewallPlan:
    sources, loose = _sources(atlas) if atlas.rails else ([], [])
    facts, needs = host.facts["firewall"], list(_needs(host, atlas, sources))
    found = list(firewall.closed(facts["filters"], needs))
    may_open = host.allows("firewall") and "ports" in parts
    left = [each for each in found if not (may_open and each["manager"] in MANAGERS)]
    if left and "ports" in parts and any(each["is_certain"] for each in left):
        notes.refuse(host.name, *explained(left, needs))
    elif left and parts:
        notes.warn(host.name, *explained(left, needs))
    if facts["unread"] and needs and "ports" in parts:
        cause = f"its firewall could not be read: {facts['unread']}"
        notes.warn(host.name, cause, "Check that it lets the other nodes in")
    # What we opened earlier stays open, and follows the nodes and the rails.
    opens = len(left) < len(found) or facts["has_our_rules"]
    if opens and loose and "ports" in parts:
        cause = (
            f"its firewall will let in all of {some_of(loose)}, which holds more than the fabric"
        )
        notes.warn(host.name, cause, "To keep the others out, write those rules yourself")
    return {"needs": needs, "opens": opens}
