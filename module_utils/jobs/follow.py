"""Prints the next piece of a job's log. A copy lies beside the log, and the controller runs it again and again.

It is no module and imports little, since the CPU that each call takes is the job's.
"""

# ruff: noqa: PTH119, PTH120, PTH123
from __future__ import annotations

import binascii
import os
import sys
import time

MARK = "piece"
_SECONDS_TO_WAIT = 15
_SECONDS_FOR_A_LINE_TO_END = 1
_SECONDS_BETWEEN_LOOKS = 0.1


def _is_running(directory: str) -> bool:
    with open("/proc/net/unix", "rb") as sockets:
        return f" @shorttail-job-{os.path.basename(directory)}\n".encode() in sockets.read()


def piece(directory: str, offset: int, most: int) -> str:
    """The mark, whether the job runs, the log's size, where the piece begins, and the piece."""
    os.utime(f"{directory}/lease")
    end = time.monotonic() + _SECONDS_TO_WAIT
    with open(f"{directory}/log", "rb", buffering=0) as log:
        while True:
            is_running = _is_running(directory)  # first, so that the size is final if it is not
            size = os.fstat(log.fileno()).st_size
            offset = offset if offset <= size else 0  # `> /dev/stdout` empties a log
            data = os.pread(log.fileno(), most, offset)
            lines = data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1]
            if data:
                end = min(end, time.monotonic() + _SECONDS_FOR_A_LINE_TO_END)
            if lines or len(data) == most or not is_running or time.monotonic() > end:
                text = binascii.b2a_base64(lines or data, newline=False).decode()
                return f"{MARK},{int(is_running)},{size},{offset},{text}"
            time.sleep(_SECONDS_BETWEEN_LOOKS)


if __name__ == "__main__":
    print(piece(os.path.dirname(sys.argv[0]), int(sys.argv[1]), int(sys.argv[2])))
