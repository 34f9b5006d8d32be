"""NX-OS's listings. It shows no FEC counters outside a module's shell, so bad frames stand for them."""

from __future__ import annotations

import re

from ..connection import Terminal
from .tally import NUMBER, Listings, State, Tally, document, parts, within

_PFC = "show interface priority-flow-control"
_PFC_ROW = r"(?m)^(\S+) +\w+ +(?:Off|On *\((\w+)\)) +(\d+) +(\d+)"


def _pauses(link: Terminal, tally: Tally) -> None:
    for port, _, received, sent in re.findall(_PFC_ROW, link.send(_PFC)):
        tally.add(port, "pauses_received", [received])
        tally.add(port, "pauses_sent", [sent])


def _queues(link: Terminal, tally: Tally) -> None:
    for port, text in parts(link.send("show queuing"), r"^ *(?:Eg|Ing)ress Queuing for (\S+)"):
        for title, table in parts(text, r"^\| +(\w*) ?QOS GROUP(?= \d| +\|)"):
            if not title:  # the others are CONTROL and SPAN
                # Its rows for WRED and for the watchdog each have the tail drops too.
                drops = re.findall(r"(?:Tail Drop|Dropped) Pkts *\| *(\d+)", table)
                tally.add(port, "queue_drops", sorted(drops, key=int)[-1:], table.split()[0])
                tally.find(port, "ecn_marks", r"ECN (?:Marked )?Pkts *\| *(\d+)", table)
        own = text.partition("Per Slice")[0]  # what follows is shared with other ports
        tally.find(port, "ingress_drops", r"Ingress (?:MMU|Overflow) Drop Pkts +(\d+)", own)
        tally.find(port, "ingress_discards", r"(?:Hi|Low) Priority Drop Pkts +(\d+)", own)


def _watchdog(link: Terminal, tally: Tally) -> None:
    shown = document(link.send("show queuing pfc-queue detail | json"))
    for rows in within(shown, "ROW_queuing_interface"):
        for row in rows if isinstance(rows, list) else [rows]:
            tally.add(row["if_name_str"], "watchdog_events", within(row, "q-shutdown"))


def _errors(link: Terminal, tally: Tally) -> None:
    for heading, table in parts(link.send("show interface counters errors"), r"^Port +(.*)"):
        if "FCS-Err" in (columns := heading.split()):
            for port, cells in re.findall(r"(?m)^(Eth\S+) +(.*)", table):
                tally.add(port, "fcs_errors", [cells.split()[columns.index("FCS-Err")]])


def _light(link: Terminal, tally: Tally) -> None:
    for port, text in parts(link.send("show interface transceiver details"), r"^(Ethernet\S+) *$"):
        for way in ("Rx", "Tx"):
            tally.light(
                port, f"{way.lower()}_power", re.findall(rf"{way} Power +{NUMBER} dBm", text)
            )
        tally.light(port, "rx_power_low", re.findall(rf"(?m)Rx Power.* {NUMBER} dBm *$", text))


def _state(link: Terminal, ports: list[str]) -> dict[str, State]:
    """A port whose link is down shows Off. The bitmap is in hexadecimal."""
    up = re.findall(r"(?m)^Eth(\S+) .* connected ", link.send("show interface status"))
    return {
        port: State(frozenset(at for at in range(8) if int(bits or "0", 16) >> at & 1))
        for port, bits, _, _ in re.findall(_PFC_ROW, link.send(_PFC))
        if port[len("Ethernet") :] in up
    }


LISTINGS = Listings((_pauses, _queues, _watchdog, _errors, _light), state=_state, lag=5)
