"""Time the runs that a user waits for, with the committed tree and with an older commit.

    python3 benchmarks/install_times.py OLDER_COMMIT

Each gets a fresh clone and a lab of four nodes, on which they take three turns at a deploy with
nothing to do. Then one lab of 16 gets the older and is upgraded, and each is timed three times.
The figures are medians. CPU time is the whole machine's, so it counts the lab's nodes.
It needs what the lab needs and 30 GB of disk, and agrees to sudo for you.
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


def inventory_of(clone: Path) -> str:
    return f"INVENTORY={clone}/build/lab/inventory"


def idle_deploy(clone: Path, inventory: str) -> Run:
    run = make(clone, "deploy", inventory)
    if re.findall(r"changed=(\d+)", run.output)[-1] != "0":
        sys.exit(f"{run.output}\nThat deploy changed something, so there is no figure.")
    return run


def on_four_nodes(clones: list[Path]) -> None:
    for clone in clones:
        cold = make(clone, "optireduce-full", "LAB=containers")
        show("cold optireduce-full, 4 nodes", clone, cold)
    runs = [idle_deploy(clone, inventory_of(clone)) for clone in clones * TURNS]
    for place, clone in enumerate(clones):
        show("nothing to do, 4 nodes", clone, *runs[place :: len(clones)])
        make(clone, "lab-down")


def on_sixteen_nodes(clones: list[Path]) -> None:
    make(clones[0], "lab-up", "NODES=16")
    inventory = inventory_of(clones[0])
    for clone in clones:
        make(clone, "deploy", inventory)
        runs = [idle_deploy(clone, inventory) for _ in range(TURNS)]
        show("nothing to do, 16 nodes", clone, *runs)


def main(older: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        clones = [Path(directory, "older"), Path(directory, "newer")]
        for clone, commit in zip(clones, (older, "HEAD"), strict=True):
            subprocess.run(["git", "clone", "--quiet", PROJECT, clone], check=True)
            subprocess.run(["git", "-C", clone, "checkout", "--quiet", commit], check=True)
        try:
            on_four_nodes(clones)
            on_sixteen_nodes(clones)
        finally:
            for clone in clones:
                make(clone, "lab-down")


if __name__ == "__main__":
    main(*sys.argv[1:])
