"""Version strings, as vendors and distributions write them."""

from __future__ import annotations

import re


def numbers(version: object) -> tuple[int, ...]:
    """Orders "6.8.0-45-generic" after "5.15.0-119-generic", which text would not."""
    return tuple(int(part) for part in re.findall(r"\d+", str(version)))


def upstream(package_version: str) -> str:
    """Without a package's epoch and revision: 3:570.86.15-1.el9 is 570.86.15."""
    return re.split(r"[-+~]", package_version.split(":", 1)[-1])[0]


def is_within(version: object, series: object) -> bool:
    """570.86.15 is within 570 and within 570.86.15, but not within 57."""
    return numbers(version)[: len(numbers(series))] == numbers(series)
