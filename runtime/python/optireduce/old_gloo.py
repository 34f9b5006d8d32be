"""Keeps PyTorch before 2.8 from a deadlock as it destroys a Gloo group.

It holds the GIL while it joins the group's threads, and one of them may still need the GIL to let
go of its last tensor. So the GIL is first left free until those threads are idle.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import threading
import time
from pathlib import Path
from typing import Any

_MOST_SECONDS = 1  # a thread of the script's own may never be idle


def _is_busy(thread: Path) -> bool:
    """Gloo's threads have no name of their own, so any counts but the caller and our pollers."""
    with contextlib.suppress(OSError):  # it has ended
        state = (thread / "stat").read_bytes()
        is_other = int(thread.name) != threading.get_native_id() and b"(optireduce)" not in state
        return is_other and b") R " in state
    return False


def _let_threads_finish() -> None:
    idle, end = 0, time.monotonic() + _MOST_SECONDS
    # A single look could catch a thread that sleeps only until it has the GIL.
    while idle < 3 and time.monotonic() < end:
        time.sleep(0.002)
        idle = 0 if any(map(_is_busy, Path("/proc/self/task").iterdir())) else idle + 1


def install() -> None:
    import torch.distributed

    if torch.__version__ >= "2.8":
        return
    c10d: Any = torch.distributed.distributed_c10d
    stock = c10d.destroy_process_group

    @functools.wraps(stock)
    def destroy_process_group(*args: Any, **kwargs: Any) -> None:
        _let_threads_finish()
        stock(*args, **kwargs)

    for module in (c10d, torch.distributed):
        vars(module)["destroy_process_group"] = destroy_process_group
    atexit.register(_let_threads_finish)
