"""Opens the jobs' ports in firewalld or ufw, now and at boot, and closes them again."""

from __future__ import annotations

import re
from ipaddress import IPv4Network
from typing import Iterator, TypedDict

from ..core import commands
from ..core.refusal import Refusal
from ..model.firewall import Closed, Need, closed, spelt
from ..system import firewall
from ..system.ledger import Ledger

_SECTION, _REMEDY = "firewall", "Check the firewall's own log"


class Opening(TypedDict):
    manager: str
    zone: str
    rule: str
    port: str


def zones(active: str) -> dict[str, str]:
    """The zone of each port and source, from `firewall-cmd --get-active-zones`."""
    found, zone = {}, ""
    for line in filter(str.strip, active.splitlines()):
        if line[0].isspace():
            found.update(dict.fromkeys(line.partition(":")[2].split(), zone))
        else:
            zone = line.split()[0]
    return found


def _by_source(needs: list[Need]) -> list[tuple[Need, str]]:
    return [(need, source) for need in needs for source in need["sources"]]


def _in_firewalld(needs: list[Need]) -> Iterator[Opening]:
    known = zones(commands.must(_REMEDY, "firewall-cmd", "--get-active-zones"))
    default = commands.must(_REMEDY, "firewall-cmd", "--get-default-zone").strip()
    by_source = {each: zone for each, zone in known.items() if re.fullmatch(r"[\d.]+[\d./]+", each)}
    for need, source in _by_source(needs):
        # A zone that has the sender's address comes before the port's.
        network = IPv4Network(source)
        own = {z for each, z in by_source.items() if IPv4Network(each, False).overlaps(network)}
        for zone in sorted({*own, known.get(need["port"], default)}):
            for kind, ranges in need["services"].items():
                for ports in spelt(ranges):
                    rule = (
                        f'rule family="ipv4" source address="{source}" destination address="{need["address"]}" '
                        f'port port="{ports}" protocol="{kind}" accept'
                    )
                    yield Opening(manager="firewalld", zone=zone, rule=rule, port=need["port"])


def _in_ufw(needs: list[Need]) -> Iterator[Opening]:
    for need, source in _by_source(needs):
        for kind, ranges in (each for each in need["services"].items() if each[1]):
            ports = ",".join(spelt(sorted(ranges), ":"))
            rule = f"allow in on {need['port']} proto {kind} from {source} to {need['address']} port {ports}"
            yield Opening(manager="ufw", zone="", rule=rule, port=need["port"])


def _carry_out(openings: list[Opening], verb: str) -> None:
    """`verb` is add or remove. firewalld is never reloaded, which would lose others' passing rules."""
    for zone in sorted({each["zone"] for each in openings} - {""}):
        rules = [f"--{verb}-rich-rule={each['rule']}" for each in openings if each["zone"] == zone]
        if commands.system("firewall-cmd", "--state").status == 0:
            for how in ([], ["--permanent"]):
                commands.must(_REMEDY, "firewall-cmd", *how, f"--zone={zone}", *rules, seconds=600)
        elif commands.has("firewall-offline-cmd"):
            commands.must(_REMEDY, "firewall-offline-cmd", f"--zone={zone}", *rules, seconds=600)
    for each in (each for each in openings if each["manager"] == "ufw" and commands.has("ufw")):
        words = each["rule"].split()
        words = [*words, "comment", "Shorttail"] if verb == "add" else ["delete", *words]
        commands.must(_REMEDY, "ufw", *words)


def _key(opening: Opening) -> str:
    return " ".join(filter(None, (opening["manager"], opening["zone"], opening["rule"])))


def _words(rule: str) -> set[str]:
    """ufw lists a rule's words in an order of its own, and one address without its length."""
    return set(rule.partition(" comment ")[0].replace("/32", "").split()) - {"ufw"}


def _stored(openings: list[Opening]) -> Iterator[Opening]:
    """Those that their firewall has for its next start, whoever wrote them."""
    is_running = commands.system("firewall-cmd", "--state").status == 0
    tool = ["firewall-cmd", "--permanent"] if is_running else ["firewall-offline-cmd"]
    for zone in {each["zone"] for each in openings}:
        show = [*tool, f"--zone={zone}", "--list-rich-rules"] if zone else ["ufw", "show", "added"]
        listed = commands.must(_REMEDY, *show) if commands.has(show[0]) else ""
        rules = list(map(_words, listed.splitlines()))
        yield from (e for e in openings if e["zone"] == zone and _words(e["rule"]) in rules)


def _shut(needs: list[Need]) -> list[Closed]:
    return list(closed(firewall.filters(), needs)) if needs else []


def _close(ledger: Ledger, openings: list[Opening]) -> None:
    if [each for each in openings if ledger.did(f"- {_key(each)}")]:
        _carry_out(openings, "remove")
        for each in _stored(openings):  # both tools exit 0 when they find nothing to remove
            raise Refusal(
                f"{each['manager']} has kept our rule `{each['rule']}`", "Remove it by hand"
            )
    ledger.forget(_SECTION, *map(_key, openings))


def converge(ledger: Ledger, needs: list[Need]) -> None:
    """With no needs, all that we opened is closed."""
    ours: dict[str, Opening] = ledger.section(_SECTION)
    asked = {"needs": [{**each, "peers": []} for each in needs]} if needs else {}
    shut = _shut(needs)
    if not shut and ledger.section("firewall_needs") == asked:
        return
    running = {each["manager"] for each in firewall.filters()} if needs else set()
    wanted = [*_in_firewalld(needs)] if "firewalld" in running else []
    wanted += _in_ufw(needs) if "ufw" in running else []
    # A rule that the site has written itself must outlive our uninstall.
    the_sites = set(map(_key, _stored(wanted))) - set(ours)
    wanted = [each for each in wanted if _key(each) not in the_sites]
    new = [each for each in wanted if _key(each) not in ours]
    adding = wanted if any(each["is_certain"] for each in shut) else new
    ledger.record(_SECTION, {_key(each): each for each in new})
    if [each for each in adding if ledger.did(f"+ {_key(each)}")]:
        try:
            _carry_out(adding, "add")
            for each in (each for each in _shut(needs) if each["is_certain"]):
                cause = f"{each['manager']} still closes {each['service']} on {each['port']} with our rules, so they were taken back"
                raise Refusal(cause, "Look for a rule of the site's that comes before them")
        except Refusal:
            _close(ledger, new)
            raise
    kept = set(map(_key, wanted))
    _close(ledger, [each for key, each in ours.items() if key not in kept])
    ledger.forget("firewall_needs", "needs")
    ledger.record("firewall_needs", asked)
