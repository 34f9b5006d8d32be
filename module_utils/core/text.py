"""Lists and names, as people type them and as messages show them."""

from __future__ import annotations

import difflib
from typing import Iterable


def words(value: object) -> list[str]:
    """An INI inventory or a command line gives "a, b" where YAML gives a list."""
    if isinstance(value, list):
        return [word for item in value for word in words(item)]
    return [] if value is None else str(value).replace(",", " ").split()


def some_of(names: list[str], most: int = 6, between: str = ", ") -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return between.join(names[:most]) + more


def nearest(word: object, known: Iterable[str]) -> str:
    choices = list(known)
    return " or ".join(difflib.get_close_matches(str(word), choices, 1) or choices)


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows
    ]
