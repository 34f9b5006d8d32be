"""Time the runs that a user waits for, with the committed tree and with an older commit.

    python3 benchmarks/install_times.py OLDER_COMMIT

Each gets a fresh clone and a lab of its own. A deploy with nothing to do is timed in three turns,
and the figure is the median. CPU time is the whole machine's, so it counts the lab's nodes.
It needs what the lab needs and 50 GB of disk, and agrees to sudo for you.
"""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parent.parent
TURNS = 3


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    output: str


def busy_seconds() -> float:
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def make(clone: Path, *words: str) -> Run:
    start, busy = time.monotonic(), busy_seconds()
    done = subprocess.run(
        ["make", *words, "YES=1"],
        cwd=clone,
        env={**os.environ, "PIP_NO_CACHE_DIR": "1", "PYTHONDONTWRITEBYTECODE": ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(f"{done.stdout}\n`make {words[0]}` failed in {clone}, so there is no figure.")
    return Run(time.monotonic() - start, busy_seconds() - busy, done.stdout)


def show(what: str, clone: Path, *runs: Run) -> None:
    seconds = statistics.median(run.seconds for run in runs)
    cpu = statistics.median(run.cpu_seconds for run in runs)
    print(f"{what:34} {clone.name:8} {seconds:6.1f} s {cpu:7.1f} CPU s", flush=True)


def time_idle_deploys(clones: list[Path], nodes: int) -> None:
    runs: dict[Path, list[Run]] = {clone: [] for clone in clones}
    for clone in clones * TURNS:
        run = make(clone, "deploy", f"INVENTORY={clone}/build/lab/inventory")
        if re.findall(r"changed=(\d+)", run.output)[-1] != "0":
            sys.exit(f"{run.output}\nThat deploy changed something, so there is no figure.")
        runs[clone].append(run)
    for clone in clones:
        show(f"nothing to do, {nodes} nodes", clone, *runs[clone])


def main(older: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        clones = [Path(directory, "older"), Path(directory, "newer")]
        for clone, commit in zip(clones, (older, "HEAD"), strict=True):
            subprocess.run(["git", "clone", "--quiet", PROJECT, clone], check=True)
            subprocess.run(["git", "-C", clone, "checkout", "--quiet", commit], check=True)
        try:
            for clone in clones:
                cold = make(clone, "optireduce-full", "LAB=containers")
                show("cold optireduce-full, 4 nodes", clone, cold)
            time_idle_deploys(clones, 4)
            for clone in clones:
                make(clone, "lab-down")
                make(clone, "lab-up", "NODES=16")
                show("deploy from the cache, 16 nodes", clone, make(clone, "deploy"))
            time_idle_deploys(clones, 16)
        finally:
            for clone in clones:
                make(clone, "lab-down")


if __name__ == "__main__":
    main(*sys.argv[1:])
