"""`make test-pytorch`: the runtime that `make dev` built, unchanged, under other stock PyTorches."""

from __future__ import annotations

import functools
import os
import socket
import subprocess
import sys
from pathlib import Path

from module_utils.builds import conda
from module_utils.core.files import write_text
from module_utils.core.refusal import Refusal

from .dev import PROJECT, WORK, fetch, run, when_changed

# name: its conda lock, then what pip adds
ENVIRONMENTS = {
    "oldest": ["files/conda/test-oldest.lock"],
    "newest": ["files/conda/test-newest.lock", "requirements/pytorch-newest.txt"],
}
_VERSION = "import torch; print('PyTorch', torch.__version__)"
_TESTS = [
    f"tests/runtime/test_{name}.py" for name in ("pytorch", "gradients", "collectives", "late")
]
_JOB = {"GLOO_ALGO": "Optireduce", "GLOO_SOCKET_IFNAME": "lo", "OPTIREDUCE_DATAPATH": "udp"}


def install(target: Path, lock: str, *requirements: str) -> None:
    micromamba, log = fetch("micromamba"), WORK / "dev.log"
    micromamba.chmod(0o755)
    conda.create(str(micromamba), (PROJECT / lock).read_text(), target, WORK / "downloads", log)
    pip = (target / "bin/python", "-m", "pip", "install", "--require-hashes", "--no-compile")
    for each in requirements:
        run("Installing PyTorch", *pip, "--no-cache-dir", "--requirement", PROJECT / each)
    conda.try_pytorch(target, log)
    site_packages = next(target.glob("lib/python3.*/site-packages"))
    write_text(site_packages / "optireduce.pth", f"{WORK}/runtime/python\n")


def launches(python: str) -> bool:
    """The tests start their ranks themselves. A node's go through our torchrun and its store."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    place = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    job = [python, "-m", "optireduce.torchrun", *place, "-m", "optireduce.proof.train"]
    return (
        subprocess.run(["timeout", "300", *job], env=os.environ | _JOB, check=False).returncode == 0
    )


def main(names: list[str]) -> int:
    failed = []
    for name in names:
        target, inputs = WORK / f"torch-{name}", ENVIRONMENTS[name]
        make = functools.partial(install, target, *inputs)
        when_changed(f"Installing the {name} PyTorch", target, inputs, make)
        python = str(target / "bin/python")
        subprocess.run([python, "-c", _VERSION], check=True)
        tests = [python, "-m", "pytest", *_TESTS]
        passed = subprocess.run(tests, cwd=PROJECT, check=False).returncode == 0
        if not (launches(python) and passed):
            failed.append(name)
    if failed:
        print(f"FAILED: under the {' and the '.join(failed)} PyTorch", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:] or list(ENVIRONMENTS)))
    except Refusal as refusal:
        sys.exit(f"FAILED: {refusal}" + (f" The log is {refusal.log}." if refusal.log else ""))
