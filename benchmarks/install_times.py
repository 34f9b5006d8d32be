"""Time the three runs that a user waits for, in a fresh clone of the committed tree.

    python3 benchmarks/install_times.py

It runs the lab, so it needs what the lab needs, and agrees to sudo for you.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent


def make(clone: Path, target: str) -> tuple[float, str]:
    start = time.monotonic()
    command = ["make", target, "LAB=containers", "YES=1"]
    environment = {**os.environ, "PIP_NO_CACHE_DIR": "1"}
    done = subprocess.run(
        command,
        cwd=clone,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(f"{done.stdout}\n`make {target}` failed, so there is no figure.")
    return time.monotonic() - start, done.stdout


def show(name: str, seconds: float, output: str) -> None:
    changed = re.findall(r"changed=\d+", output)[-1]
    print(f"{name:34} {seconds:5.0f} s   {changed}", flush=True)


def main() -> None:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    podman = "already installed" if shutil.which("podman") else "installed by the cold run"
    print(f"{len(os.sched_getaffinity(0))} cores of {model}; podman {podman}", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        clone = Path(directory, "shorttail")
        subprocess.run(["git", "clone", "--quiet", PROJECT, clone], check=True)
        try:
            show("cold optireduce-full", *make(clone, "optireduce-full"))
            show("second deploy", *make(clone, "deploy"))
            make(clone, "lab-down")
            show("new lab with a warm build cache", *make(clone, "optireduce-full"))
        finally:
            make(clone, "lab-down")


if __name__ == "__main__":
    main()
