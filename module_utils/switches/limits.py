"""How large a switch's configuration may be. Each limit is well above what the largest chassis has."""

from __future__ import annotations

from typing import Any, Iterable, Sized

from ..core.refusal import Refusal
from ..core.saved import MOST_LEVELS, is_too_deep

CHARACTERS = 32 << 20
SETTINGS = 500_000  # with every range and list written out
PORTS = 8192
DEPTH = MOST_LEVELS  # blocks within blocks, or the words of a `set` command
WILDCARDS = 256  # for ports in Junos, each of which is tried on each port
LINE = 16_384  # of one command, where commands are lines


class TooLarge(Refusal):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"The configuration is past Shorttail's limit of {what}",
            "Check that it is one switch's configuration, as the switch prints it",
        )


def check_size(text: Sized) -> None:
    if len(text) > CHARACTERS:
        raise TooLarge(f"{CHARACTERS >> 20} MiB")


def check_line(line: str) -> None:
    if len(line) > LINE:
        raise TooLarge(f"{LINE:,} characters in one command")


def check_depth(depth: int) -> None:
    if depth > DEPTH:
        raise TooLarge(f"{DEPTH} levels of nesting")


def check_ports(count: int) -> None:
    if count > PORTS:
        raise TooLarge(f"{PORTS:,} ports")


def ports(names: Iterable[str]) -> list[str]:
    distinct = list(dict.fromkeys(names))
    check_ports(len(distinct))
    return distinct


def shallow(document: Any) -> Any:
    """The same JSON, once its depth is known to be within the limit."""
    if is_too_deep(document):
        raise TooLarge(f"{DEPTH} levels of nesting")
    return document


class Tally:
    """Counts settings before they are made, since one short line may stand for thousands."""

    def __init__(self) -> None:
        self._count = 0

    def add(self, count: int) -> None:
        self._count += count
        if self._count > SETTINGS:
            raise TooLarge(f"{SETTINGS:,} settings, with its ranges written out")
