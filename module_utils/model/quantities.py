"""Numbers as network engineers write them. Each raises ValueError with what it would accept."""

from __future__ import annotations

import re

_NUMBER = r"(\d{1,15}(?:\.\d+)?)\s*"
_CODE_POINTS = {
    **{f"cs{step}": step * 8 for step in range(8)},
    **{f"af{step}{drop}": step * 8 + drop * 2 for step in range(1, 5) for drop in range(1, 4)},
    **{"be": 0, "df": 0, "default": 0, "le": 1, "va": 44, "ef": 46},
}
_BYTES = {"": 1, "k": 1000, "m": 1000**2, "ki": 1024, "mi": 1024**2}
TRUTHS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


def _text(value: object) -> str:
    return str(value).strip().lower()


def whole(value: object, most: int) -> int:
    found = re.fullmatch(r"0x[0-9a-f]+|[0-9]+", _text(value))
    number = int(found[0], 16 if "x" in found[0] else 10) if found else -1
    if not 0 <= number <= most:
        raise ValueError(f"a whole number from 0 to {most}")
    return number


def dscp(value: object) -> int:
    if _text(value) in _CODE_POINTS:
        return _CODE_POINTS[_text(value)]
    try:
        return whole(value, 63)
    except ValueError:
        raise ValueError(
            "0 to 63, or a name such as AF31 or CS6; a ToS byte is four times its DSCP"
        ) from None


def priority(value: object) -> int:
    return whole(value, 7)


def percent(value: object) -> int:
    return whole(re.sub(r"(\.0+)?\s*%?$", "", _text(value)), 100)


def truth(value: object) -> bool:
    if _text(value) not in TRUTHS:
        raise ValueError("true or false")
    return TRUTHS[_text(value)]


def size(value: object) -> int:
    """In bytes. A KB is 1000 of them, and a KiB 1024."""
    found = re.fullmatch(rf"{_NUMBER}([km]i?|)(b|bytes?)?", _text(value))
    if not found:
        raise ValueError("a size such as 150KB, 1.5MB or 128KiB")
    return round(float(found[1]) * _BYTES[found[2]])


def speed(value: object) -> int:
    """In Mbit/s. A bare number is Gbit/s below 1000, and otherwise Mbit/s, as ethtool has it."""
    found = re.fullmatch(rf"{_NUMBER}(?:([gm])(?:b|be|bit|bps|b/s|bit/s)?)?", _text(value))
    unit = found and (found[2] or ("g" if float(found[1]) < 1000 else "m"))
    megabits = round(float(found[1]) * (1000 if unit == "g" else 1)) if found else 0
    if not 1000 <= megabits <= 800_000:
        raise ValueError("a speed from 1G to 800G")
    return megabits


def metres(value: object) -> float:
    found = re.fullmatch(rf"{_NUMBER}(m|km|ft|)", _text(value))
    length = float(found[1]) * {"km": 1000, "ft": 0.3048}.get(found[2], 1) if found else 0
    if not 0 < length <= 100_000:
        raise ValueError("a length such as 5m")
    return length
