"""OS10's listings. It has none of the watchdog's events, and bad frames stand for FEC's errors."""

from __future__ import annotations

import math
import re
from typing import Callable

from ..connection import Terminal
from .tally import NUMBER, Listings, Tally


def _show(link: Terminal, what: str) -> Callable[[str], str]:
    return lambda port: link.send(f"show {what.format(port[len('ethernet') :])}")


def _pauses(link: Terminal, tally: Tally) -> None:
    for port, text in tally.asked(
        _show(link, "interface ethernet {} priority-flow-control details")
    ):
        tally.find(port, "pauses_received", r"(?i)Total Rx PFC Frames *: *(\d+)", text)
        tally.find(port, "pauses_sent", r"(?i)Total Tx PFC Frames *: *(\d+)", text)


def _drops(link: Terminal, tally: Tally) -> None:
    for port, text in tally.asked(_show(link, "queuing statistics interface ethernet {}")):
        for queue, drops in re.findall(r"(?m)^(\d+) +\d+ +\d+ +(\d+) +\d+ *$", text):
            tally.add(port, "queue_drops", [drops], queue)


def _marks(link: Terminal, tally: Tally) -> None:
    for port, text in tally.asked(_show(link, "queuing statistics interface ethernet {} wred")):
        tally.find(port, "ecn_marks", r"(?i)ECN marked count +(\d+)", text)


def _errors(link: Terminal, tally: Tally) -> None:
    for port, text in tally.asked(_show(link, "interface ethernet {}")):
        tally.find(port, "fcs_errors", r"(\d+) CRC,", text)
        tally.find(port, "ingress_discards", r" CRC,.* (\d+) discarded", text)


def _light(link: Terminal, tally: Tally) -> None:
    for port, text in tally.asked(_show(link, "interface phy-eth {} transceiver")):
        for way in ("rx", "tx"):
            lanes = re.findall(rf"(?i){way} ?\d? power *= *{NUMBER} ?(dBm|mW)", text)
            levels = (
                each if unit.lower() == "dbm" else 10 * math.log10(max(float(each), 1e-4))
                for each, unit in lanes
            )
            tally.light(port, f"{way}_power", levels)


LISTINGS = Listings((), (_pauses, _drops, _marks, _errors, _light), lag=5)
