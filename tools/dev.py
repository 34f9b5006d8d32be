"""`make dev`: .venv with the controller's tools, the nodes' PyTorch, and the runtime without DPDK."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import yaml

from module_utils.builds import conda, mirrors, sources
from module_utils.core import commands
from module_utils.core.files import digest_of, read_text, write_text
from module_utils.core.refusal import Refusal
from module_utils.plan import recipes
from module_utils.plan.pytorch import CPU_LOCK
from module_utils.plan.software import MODEL_LOCKS

from . import gloo

PROJECT = Path(__file__).resolve().parent.parent
CACHE = PROJECT / "build/cache"
WORK = PROJECT / ".tools/dev"
TORCH = WORK / "torch"
MODELS = WORK / "models"
VENV = PROJECT / ".venv"
TABLE = yaml.safe_load((PROJECT / "files/versions.yml").read_text())


def run(what: str, *command: str | Path) -> None:
    outcome = commands.run([str(word) for word in command], 1800)
    commands.keep_log(WORK / "dev.log", outcome.output)
    if outcome.status != 0:
        raise commands.failure(
            what, outcome, "Mend that, and run `make dev` again", WORK / "dev.log"
        )


def fetch(name: str) -> Path:
    return sources.fetch(name, TABLE["sources"][name], CACHE, mirrors.debian_mirrors())[0]


def when_changed(title: str, made: Path, inputs: list[str], make: Callable[[], None]) -> None:
    """Make the directory afresh, unless it was finished from these very files, in this place."""
    stamp, wanted = made / ".stamp", f"{digest_of(PROJECT, inputs)} {PROJECT}"
    if read_text(stamp) != wanted:
        print(title, flush=True)
        shutil.rmtree(made, ignore_errors=True)
        make()
        write_text(stamp, wanted)


def _from_conda(lock: str, target: Path) -> None:
    micromamba = fetch("micromamba")
    micromamba.chmod(0o755)
    conda.create(
        str(micromamba), (PROJECT / lock).read_text(), target, WORK / "downloads", WORK / "dev.log"
    )


def install_torch() -> None:
    _from_conda(CPU_LOCK, TORCH)
    conda.try_pytorch(TORCH, WORK / "dev.log")


def install_models() -> None:
    _from_conda(MODEL_LOCKS[CPU_LOCK], MODELS)


def install_tools() -> None:
    run("Creating .venv", TORCH / "bin/python", "-m", "venv", "--system-site-packages", VENV)
    pip = (VENV / "bin/python", "-m", "pip", "install", "--ignore-installed", "--require-hashes")
    run("Installing the tools", *pip, "--requirement", PROJECT / "requirements/dev.txt")
    packages = f"lib/python{TABLE['python']}/site-packages"
    write_text(
        VENV / packages / "optireduce.pth",
        f"{WORK}/runtime/python\n{PROJECT}/runtime/benchmark\n{MODELS / packages}\n",
    )


def patch_gloo() -> None:
    gloo.provide(WORK / "sources", CACHE)


def build_runtime() -> None:
    cmake, out = VENV / "bin/cmake", WORK / "sources/out"
    settings = {
        "GLOO_SOURCE_DIR": WORK / "sources/gloo",
        "CMAKE_INSTALL_PREFIX": WORK / "runtime",
        "CMAKE_MAKE_PROGRAM": VENV / "bin/ninja",
    }
    run(
        "Configuring the runtime",
        cmake,
        "-S",
        PROJECT / "runtime",
        "-B",
        out,
        "-G",
        "Ninja",
        *(f"-D{name}={value}" for name, value in settings.items()),
    )
    run("Compiling the runtime", cmake, "--build", out, "--target", "install")


def main() -> int:
    try:
        if sys.platform != "linux":
            raise Refusal("The runtime builds only on Linux", "Develop it on a Linux machine")
        if missing := [name for name in ("c++", "patch", "xz") if not shutil.which(name)]:
            raise Refusal(
                f"`make dev` needs {', '.join(missing)}",
                "On Debian or Ubuntu: apt-get install g++ patch xz-utils",
            )
        when_changed("Installing PyTorch", TORCH, [CPU_LOCK], install_torch)
        when_changed(
            "Installing the models' libraries", MODELS, [MODEL_LOCKS[CPU_LOCK]], install_models
        )
        when_changed(
            "Installing the tools in .venv",
            VENV,
            [CPU_LOCK, "requirements/dev.txt", "tools/dev.py"],
            install_tools,
        )
        when_changed(
            "Patching Gloo",
            WORK / "sources",
            ["files/versions.yml", "files/patches/gloo"],
            patch_gloo,
        )
        when_changed(
            "Compiling the runtime",
            WORK / "runtime",
            ["files/versions.yml", *recipes.RUNTIME_INPUTS],
            build_runtime,
        )
    except Refusal as refusal:
        print(
            f"FAILED: {refusal}" + (f" The log is {refusal.log}." if refusal.log else ""),
            file=sys.stderr,
        )
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
