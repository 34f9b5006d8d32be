"""A ConnectX's stored settings. They take effect at its next reset; no image is flashed here."""

from __future__ import annotations

import re

from ..core import commands
from ..core.refusal import Refusal
from ..model.facts import FirmwareSetting
from ..model.firmware import assignments, differences
from ..system.ledger import Ledger

_KEYS = re.compile(r"(LINK_TYPE|LLDP_NB_(DCBX|TX_MODE|RX_MODE))_P\d|ATS_ENABLED")
_VALUE = re.compile(r"(?:\w*\()?(\d+)\)?")
_REMEDY = "Check the card with `mstconfig -d ADDRESS -e query`"
_SECONDS = 120


def tool() -> str | None:
    """mstconfig reaches a card by its PCI address alone; mlxconfig may want `mst start` first."""
    return next(filter(commands.has, ("mstconfig", "mlxconfig")), None)


def parse(output: str) -> dict[str, FirmwareSetting]:
    """The rows that we know, from `-e query`: a mark, the key, Default, Current, Next Boot."""
    if not re.search(r"Default\s+Current\s+Next Boot", output):
        cause = f"The firmware's settings cannot be read: {commands.cause_in(output)}"
        raise Refusal(cause, _REMEDY)
    settings: dict[str, FirmwareSetting] = {}
    for line in output.splitlines():
        words = [word for word in line.replace("*", " ").split() if word != "RO"]
        if words and _KEYS.fullmatch(words[0]):
            values = [found[1] for found in map(_VALUE.fullmatch, words[1:]) if found]
            if len(values) != 3 or len(words) != 4:
                raise Refusal(f"This firmware setting cannot be read: {line.strip()!r}", _REMEDY)
            settings[words[0]] = {"current": int(values[1]), "next": int(values[2])}
    return settings


def read(address: str) -> dict[str, FirmwareSetting]:
    command = (tool() or "mstconfig", "-d", address, "-e", "query")
    return parse(commands.must(_REMEDY, *command, seconds=_SECONDS))


def _store(address: str, settings: dict[str, int]) -> None:
    command = (tool() or "mstconfig", "-d", address, "-y", "set", *assignments(settings))
    commands.must(_REMEDY, *command, seconds=_SECONDS)
    if refused := differences(address, settings, read(address)):
        raise Refusal(f"{address} did not keep {', '.join(assignments(refused))}", _REMEDY)


def converge(ledger: Ledger, cards: dict[str, dict[str, int]]) -> None:
    if ledger.check_mode and not tool():
        for address, wanted in cards.items():
            ledger.did(f"~ {address}: {' '.join(assignments(wanted))}, wherever it differs")
        return
    found = {address: read(address) for address in cards}
    # Every card is compared before any is changed.
    changes = {address: differences(address, cards[address], found[address]) for address in cards}
    for address, settings in changes.items():
        if settings and ledger.did(f"~ {address}: {' '.join(assignments(settings))}"):
            before = {key: found[address][key]["next"] for key in settings}
            earlier = ledger.section("firmware").get(address, {})
            ledger.record("firmware", {address: {**before, **earlier}})
            _store(address, settings)
