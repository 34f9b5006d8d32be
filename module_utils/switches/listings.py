"""What switches print about their ports: speeds, LLDP neighbours and counters."""

from __future__ import annotations

import json
import re
from typing import Iterator

from ..core.refusal import Refusal
from .model import Neighbour
from .platform import Platform

_SPEED = re.compile(
    r"(?:a-)?(\d+(?:\.\d)?) ?(?:(g)(?:b|bps)?(?:x\d|-\d|full)?|mbps|m|full)?", re.IGNORECASE
)


def megabits(text: str) -> int | None:
    """From `100G`, `a-25G`, `400Gbps`, `100Gx4`, `100gfull` or `10000`."""
    found = _SPEED.fullmatch(text.strip(" ,"))
    return round(float(found[1]) * (1000 if found[2] else 1)) or None if found else None


def status_table(platform: Platform, text: str) -> dict[str, int | None]:
    """A row for each port. Its speed is the last word in gigabits, or the one after the duplex."""
    speeds = {}
    for line in text.splitlines():
        words = re.sub(r"^(Eth\w*) (?=\d)", r"\1", line).split()
        if port := words and platform.port(words[0]):
            after_duplex = [b for a, b in zip(words, words[1:]) if a in ("full", "a-full")]
            in_gigabits = [word for word in words[1:] if "G" in word]
            # A description may name a speed too, but it comes first.
            speeds[port] = next(filter(None, map(megabits, after_duplex + in_gigabits[::-1])), None)
    return speeds


def rows(text: str) -> Iterator[dict[str, str]]:
    """Of tables whose columns are ruled with dashes under their headings."""
    lines = text.splitlines()
    headings: list[str] = []
    spans: list[tuple[int, int | None]] = []
    for line, following in zip(lines, [*lines[1:], ""]):
        if re.fullmatch(r" *-+( +-+)+ *", following):
            starts = [each.start() for each in re.finditer(r"-+", following)][1:]
            spans = list(zip([0, *starts], [*starts, None]))
            headings = [line[start:end].strip() for start, end in spans]
        elif spans and line.strip("-. "):
            cells = line.split()
            if len(cells) != len(spans):
                cells = [line[start:end].strip() for start, end in spans]
            yield dict(zip(headings, cells))


def count(text: str) -> int | None:
    return int(text.replace(",", "")) if re.fullmatch(r"\d[\d,]*", text) else None


def _field(label: str, text: str) -> str:
    found = re.search(rf"(?im)^[\s-]*(?:{label})\s*: *(.*)$", text)
    return found[1].strip().strip('"') if found else ""


def neighbour_in(port: str, text: str) -> Neighbour:
    labels = ("System Name", "Chassis ID", "Port ID", "Port Description")
    return Neighbour(port, *(_field(f"(?:Remote )?{label}", text) for label in labels))


def neighbour_table(text: str, *headings: str) -> list[Neighbour]:
    """`headings` name the columns of a Neighbour's fields. A cell that overflows pushes the others along."""
    lines = text.splitlines()
    top = next((at for at, line in enumerate(lines) if headings[0] in line), None)
    if top is None:
        return []
    columns = re.split(r"\s{2,}", lines[top].strip())
    found = []
    for line in lines[top + 1 :]:
        cells = re.split(r"\s{2,}", line.strip())
        cells = cells if len(cells) >= len(columns) else line.split()
        row = dict(zip(columns, cells))
        if len(cells) >= len(columns) - 1:
            found.append(Neighbour(*(row.get(heading, "") for heading in headings)))
    return found


def lldpd_neighbours(text: str) -> list[Neighbour]:
    """From `lldpctl -f json0`, in which everything is a list."""

    def value(entries: list[dict[str, list[dict[str, str]]]], name: str) -> str:
        return next(
            (each.get("value", "") for entry in entries for each in entry.get(name, [])), ""
        )

    try:
        fields = (("chassis", "name"), ("chassis", "id"), ("port", "id"), ("port", "descr"))
        return [
            Neighbour(each["name"], *(value(each.get(part, []), name) for part, name in fields))
            for listing in json.loads(text, strict=False)["lldp"]
            for each in listing.get("interface", [])
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Refusal(
            f"lldpctl's listing cannot be read ({error!r})", "List the ports in switch_qos_ports"
        ) from None
