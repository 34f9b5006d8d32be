"""A PCI function's way to the CPU, and how near two functions are."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TypedDict

from ..core.files import read_text
from . import pci

DISTANCES = ("under one PCIe switch", "through the CPU", "across CPU sockets")


class Link(TypedDict):
    address: str
    bridges: list[str]
    numa_node: int
    width: int
    full_width: int
    gbps: float | None  # at the narrowest link on the way
    narrowest: str | None
    errors: int
    unread_links: list[str]
    unread_acs: list[str]


def _number(path: Path) -> float:
    found = re.match(r"[\d.]+", read_text(path))
    return float(found[0]) if found else 0


def _has_no_reading(function: Path) -> bool:
    """A function with no link of its own, such as a virtual one, has none to read."""
    files = ("current_link_speed", "current_link_width", "aer_dev_fatal", "aer_dev_nonfatal")
    if any((function / each).exists() and not read_text(function / each) for each in files):
        return True
    width, speed = (_number(function / f"current_link_{each}") for each in ("width", "speed"))
    has_link = 0 < _number(function / "max_link_width") <= 32
    # One that has fallen off the bus answers with all ones.
    is_senseless = width == 63 or (has_link and not (speed and 0 < width <= 32))
    return is_senseless and not (function / "physfn").exists()


def _hides_acs(bridge: Path) -> bool:
    """Without CAP_SYS_ADMIN, only the first 64 bytes are given."""
    try:
        return len((bridge / "config").read_bytes()) < 256
    except OSError:
        return (bridge / "config").exists()


def describe(function: Path) -> Link:
    function = function.resolve()
    way = [each for each in (function, *function.parents) if (each / "class").is_file()]
    links = [
        (_number(each / "current_link_speed"), _number(each / "current_link_width"), each.name)
        for each in way
    ]
    rates = [
        (speed * width * (0.8 if speed < 8 else 128 / 130), name)
        for speed, width, name in links
        if speed and 0 < width <= 32
    ]
    counts = read_text(function / "aer_dev_fatal") + read_text(function / "aer_dev_nonfatal")
    return {
        "address": function.name,
        "bridges": [each.name for each in way[1:]],
        "numa_node": int(read_text(function / "numa_node", "-1")),
        "width": int(_number(function / "current_link_width")),
        "full_width": int(_number(function / "max_link_width")),
        "gbps": round(min(rates)[0], 1) if rates else None,
        "narrowest": min(rates)[1] if rates else None,
        "errors": sum(map(int, re.findall(r"TOTAL_ERR_\w+ (\d+)", counts))),
        "unread_links": [each.name for each in way if _has_no_reading(each)],
        "unread_acs": [each.name for each in way[1:-1] if _hides_acs(each)],
    }


def distance(one: Link, other: Link) -> int:
    """An index of DISTANCES."""
    if set(one["bridges"]) & set(other["bridges"]):
        return 0
    return 1 if one["numa_node"] == other["numa_node"] else 2


def nearest(function: Link, others: list[Link]) -> Link:
    shared = set(function["bridges"])
    return min(
        others, key=lambda each: (distance(function, each), -len(shared & set(each["bridges"])))
    )


def function_of(port: str, root: Path = Path("/")) -> Path | None:
    device = root / "sys/class/net" / port / "device"
    return device if (device / "class").is_file() else None


def gpus(root: Path = Path("/")) -> list[Link]:
    return [describe(root / pci.DEVICES / each["address"]) for each in pci.survey(root)["gpus"]]
