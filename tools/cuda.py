"""`make test-cuda`: the nodes' build of the CUDA kernels, for every GPU, beside `make dev`'s runtime."""

from __future__ import annotations

import re
import shutil
import sys

from module_utils.builds import conda
from module_utils.builds.cache import CachedBuild
from module_utils.core.refusal import Refusal
from module_utils.plan import hadamard_recipe

from .dev import PROJECT, TABLE, WORK, fetch, run, when_changed

NVCC, BUILD, INSTALLED = WORK / "nvcc", WORK / "cuda", WORK / "hadamard"
_LOG = WORK / "dev.log"
_SPILL = re.compile(r"entry function '(\w+)' for '(\w+)'\n.*\n\s*[1-9]\d* bytes stack frame")


def install_nvcc() -> None:
    micromamba, lock = fetch("micromamba"), (PROJECT / hadamard_recipe.TOOLS_LOCK).read_text()
    micromamba.chmod(0o755)
    conda.create(str(micromamba), lock, NVCC, WORK / "downloads", _LOG)


def compile_kernels() -> None:
    shutil.rmtree(BUILD, ignore_errors=True)
    packed = CachedBuild(BUILD, "hadamard")
    packed.pack_inputs(None, PROJECT, hadamard_recipe.INPUTS)
    packed.inputs.rename(BUILD / "inputs.tar")
    (BUILD / "tools").symlink_to(NVCC)
    script = hadamard_recipe.script(TABLE["hadamard"]["architectures"])
    run("Compiling the CUDA kernels", "sh", "-ec", f'cd "$1"\n{script}', "sh", BUILD)
    # A kernel whose values no longer fit the registers is still right, but several times slower.
    if spilled := _SPILL.findall(_LOG.read_text()):
        names = ", ".join(f"{kernel} on {gpu}" for kernel, gpu in spilled)
        raise Refusal(f"These kernels use local memory: {names}", "Hold fewer values", str(_LOG))
    (BUILD / "stage").rename(INSTALLED)


if __name__ == "__main__":
    inputs = [*hadamard_recipe.INPUTS, "module_utils/plan/hadamard_recipe.py"]
    try:
        when_changed("Installing nvcc", NVCC, [hadamard_recipe.TOOLS_LOCK], install_nvcc)
        when_changed("Compiling the CUDA kernels", INSTALLED, inputs, compile_kernels)
    except Refusal as refusal:
        sys.exit(f"FAILED: {refusal}" + (f" The log is {refusal.log}." if refusal.log else ""))
