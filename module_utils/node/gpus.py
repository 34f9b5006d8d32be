"""What NVIDIA's driver and toolkit say of themselves, and of this node's GPUs."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from ..core import commands
from ..model.facts import CudaToolkit, GpuDriver

_QUERY = ["--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
_GPU = re.compile(r"^(\d+)\.(\d), *(\d[\d.]*) *$", re.MULTILINE)
_SECONDS = 60  # without persistence mode, each GPU is started for the question


def parse(outcome: commands.Outcome) -> GpuDriver:
    """A compute capability of 8.6 is the architecture 86, as nvcc writes it."""
    found = _GPU.findall(outcome.output)
    if outcome.status is None:
        return {"error": f"nvidia-smi gave no answer in {_SECONDS} s"}
    if outcome.status != 0 or not found:
        return {"error": f"nvidia-smi says: {commands.cause_in(outcome.output)}"}
    return {
        "version": found[0][2],
        "architectures": [int(major + minor) for major, minor, _ in found],
    }


def survey() -> GpuDriver:
    program = shutil.which("nvidia-smi", path=commands.SYSTEM_PATH)
    if not program:
        return {"error": "nvidia-smi is not installed"}
    return parse(commands.run([program, *_QUERY], _SECONDS))


def toolkit() -> CudaToolkit | None:
    """The nvcc that is here already, unless it is our wrapper for conda-forge's."""
    for program in ("/usr/local/cuda/bin/nvcc", "/usr/bin/nvcc"):
        found = re.search(r"release (\d+\.\d+)", commands.system(program, "--version").output)
        if found:
            return {"version": found[1], "home": str(Path(program).resolve().parent.parent)}
    return None


def compiler() -> int | None:
    version = commands.system("gcc", "-dumpversion").output.strip().partition(".")[0]
    return int(version) if version.isdigit() else None
