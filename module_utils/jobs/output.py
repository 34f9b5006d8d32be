"""What a job prints, on its way to the controller's terminal and to a file there."""

from __future__ import annotations

import base64
import codecs
import re
import time
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Callable

from ..core.redaction import redact
from .follow import MARK

_BYTES_AT_ONCE = 1 << 20
_SECONDS_BETWEEN_CALLS = 0.25
_SECONDS_OF_A_STALL = 10
SECONDS_TO_GIVE_UP = 60
_PIECE = re.compile(rf"^{MARK},([01]),(\d+),(\d+),(\S*)\s*?$", re.MULTILINE)
_RANK = re.compile(r"^\[rank\d+\]: ", re.MULTILINE)
_TRACEBACK = r"^Traceback \(most recent call last\):\n"
# It says only that a rank failed, or that torchrun was stopped.
_TORCHRUNS = re.compile(
    rf'{_TRACEBACK}(?:  File "<frozen runpy>".*\n)+  File ".*/optireduce/torchrun\.py.*\n(?: .*\n)+'
    r"\S*(?:SignalException: .*\n|ChildFailedError: *\n=+\n(?:.*\n)*?=+\n)",
    re.MULTILINE,
)
_CONTROLS_BUT_COLOUR = re.compile(
    r"\x1b\[[\d;?]*[A-Za-ln-z]|\x1b(?!\[[\d;]*m)|[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f]"
)


def _readable(text: str) -> str:
    short = _TORCHRUNS.sub("(torchrun's own traceback is in the log)\n", text)
    return redact(_CONTROLS_BUT_COLOUR.sub("", short))


def traceback_in(log: str) -> str:
    """The script's first one, which is the likeliest to be the cause of the others."""
    found = re.search(rf"{_TRACEBACK}(?: .*\n)+.*", _RANK.sub("", _readable(log)), re.MULTILINE)
    return found[0][-8000:] if found else ""


def labelled(text: str, node: str, hides_records: bool) -> str:
    """A carriage return ends a line too, so that a progress bar is seen."""
    lines = _readable(text).splitlines()
    return "\n".join(
        f"{node}: {line}" for line in lines if not (hides_records and line.startswith('{"'))
    )


def relay(
    ask: Callable[[int, int], str], keep: Callable[[bytes], object], show: Callable[[str], None]
) -> bool:
    """Passes on a node's log until the job has ended. False if the node stopped answering first.

    `ask` runs follow.py. Only one piece is held at a time: the rest waits on the node's disk.
    """
    offset, final, answered = 0, None, time.monotonic()
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with ThreadPoolExecutor(1) as terminal:
        while final is None or offset < final:
            if not (found := _PIECE.search(ask(offset, _BYTES_AT_ONCE))):
                if time.monotonic() > answered + SECONDS_TO_GIVE_UP:
                    return False
                time.sleep(1)
                continue
            is_running, size, start = map(int, found.groups()[:3])
            data = base64.b64decode(found[4])
            offset = start + len(data)
            if not is_running:  # a process that it left behind may write for ever
                final = min(size, size if final is None else final)
            keep(data)
            shown = terminal.submit(show, decoder.decode(data))
            while wait([shown], _SECONDS_OF_A_STALL).not_done:
                ask(offset, 0)  # a terminal that is paused must not end the job
            shown.result()
            if is_running and len(data) < _BYTES_AT_ONCE // 2:
                time.sleep(_SECONDS_BETWEEN_CALLS)
            answered = time.monotonic()
    return True
