"""Where software is kept on a node, under the prefix."""

from __future__ import annotations

from pathlib import Path

# Where each release is found. Conda tools know an environment by its directory's name.
LINKS = {
    "dpdk": "dpdk",
    "runtime": "runtime",
    "pytorch": "pytorch",
    "hadamard": "hadamard",
    "cuda": "cuda",
    "benchmark": "benchmark",
    "models": "models",
    "conda": "conda/envs/optireduce",
}


USUAL_SECONDS = 7200


def release_directory(prefix: Path, name: str, key: str) -> Path:
    return prefix / "store" / f"{name}-{key}"
