"""Time a deploy that has nothing to do, in this checkout and in another, on one lab.

    python3 benchmarks/idle_deploy.py OTHER_CHECKOUT [INVENTORY]

The two take three turns. In each, one deploy puts that checkout's software in place, and the next
is timed. The figure is the median. CPU time is the whole machine's, so it counts the lab's nodes.
"""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
TURNS = 3


def busy_seconds() -> float:
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def deploy(checkout: Path, inventory: Path) -> tuple[float, float, int]:
    """Seconds, CPU seconds and changes."""
    start, busy = time.monotonic(), busy_seconds()
    output = subprocess.check_output(
        ["make", "deploy", f"INVENTORY={inventory}"],
        cwd=checkout,
        stdin=subprocess.DEVNULL,
        text=True,
    )
    changes = int(re.findall(r"changed=(\d+)", output)[-1])
    return time.monotonic() - start, busy_seconds() - busy, changes


def main(other: str, inventory: str = "build/lab/inventory") -> None:
    times: dict[Path, list[tuple[float, float]]] = {Path(other).resolve(): [], PROJECT: []}
    for checkout in [*times] * TURNS:
        deploy(checkout, Path(inventory).resolve())
        seconds, cpu, changes = deploy(checkout, Path(inventory).resolve())
        if changes:
            sys.exit(f"The second deploy from {checkout} changed something, so there is no figure.")
        times[checkout].append((seconds, cpu))
    for checkout, turns in times.items():
        seconds, cpu = map(statistics.median, zip(*turns, strict=True))
        print(f"{seconds:6.1f} s  {cpu:6.1f} CPU s  {checkout}")


if __name__ == "__main__":
    main(*sys.argv[1:])
