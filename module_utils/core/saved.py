"""The files of a report: reading one that may have been edited, and text that any of them can hold."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from .refusal import Refusal

MOST_LEVELS = 64  # ours have fewer than ten
# Controls but tab and newline, halves of a surrogate pair, and the code points that are no characters.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")


def printable(text: str) -> str:
    """With an escape such as \\x1b for each character that XML, UTF-8 or a terminal would not take."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MOST_LEVELS + 1):
        inner = [each for each in level if isinstance(each, (dict, list))]
        level = [
            item for each in inner for item in (each.values() if isinstance(each, dict) else each)
        ]
    return bool(inner)


def read_json(path: Path, remedy: str) -> Any:
    too_deep = Refusal(f"{path} is nested more than {MOST_LEVELS} levels deep", remedy)
    try:
        found = json.loads(path.read_bytes())
    except RecursionError:
        raise too_deep from None
    except (OSError, ValueError) as error:
        raise Refusal(f"{path} cannot be read ({error})", remedy) from None
    if is_too_deep(found):
        raise too_deep
    return found
