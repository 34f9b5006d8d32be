"""A name for work on a node, which one process holds and a later run can end."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import struct
import time
from pathlib import Path
from typing import Iterator

from ..core import commands
from ..core.files import read_text
from ..core.refusal import Refusal

_PREFIX = "\0shorttail-"  # abstract, so that a name goes with its process
_SECONDS_TO_STOP = 60


def own_process_at(other_end: socket.socket) -> int | None:
    """The process id there, if it is our user's. Anyone may take an abstract name."""
    packed = other_end.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    process, user, _ = struct.unpack("3i", packed)
    return int(process) if user == os.geteuid() else None


@contextlib.contextmanager
def _taken(what: str) -> Iterator[None]:
    end = time.monotonic() + _SECONDS_TO_STOP
    with socket.socket(socket.AF_UNIX) as name:
        while True:
            with contextlib.suppress(OSError):
                name.bind(_PREFIX + what)
                break
            if time.monotonic() > end:
                raise Refusal(f"Another run's {what} is still at work", "Wait for it, or end it")
            time.sleep(0.2)
        name.listen()
        yield


@contextlib.contextmanager
def held(what: str = "proof") -> Iterator[None]:
    # Being ended, as by an async time limit, must end the programs that were started too.
    signal.signal(signal.SIGTERM, commands.end)
    with _taken(what):
        yield


def _holder(what: str) -> int | None:
    with socket.socket(socket.AF_UNIX) as holder:
        holder.settimeout(5)
        return None if holder.connect_ex(_PREFIX + what) else own_process_at(holder)


def is_held(what: str) -> bool:
    """Without connecting, since a holder accepts no one."""
    return any(
        line.endswith(f" @{_PREFIX[1:]}{what}")
        for line in read_text(Path("/proc/net/unix")).splitlines()
    )


def end_holder(what: str = "proof") -> bool:
    if not (process := _holder(what)):
        return False
    with contextlib.suppress(ProcessLookupError):
        os.kill(process, signal.SIGTERM)
    with _taken(what):
        return True
