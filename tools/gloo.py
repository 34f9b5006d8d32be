"""python -m tools.gloo DIRECTORY: leaves the pinned Gloo, patched, in DIRECTORY/gloo."""

from __future__ import annotations

import sys
from pathlib import Path

import yaml

from module_utils.builds import mirrors, sources
from module_utils.builds.cache import CachedBuild
from module_utils.core import commands
from module_utils.core.refusal import Refusal
from module_utils.plan import recipes

PROJECT = Path(__file__).resolve().parent.parent


def provide(directory: Path, cache: Path) -> None:
    pin = yaml.safe_load((PROJECT / "files/versions.yml").read_text())["sources"]["gloo"]
    packed = CachedBuild(directory, "gloo")
    packed.pack_inputs(
        sources.fetch("gloo", pin, cache, mirrors.debian_mirrors())[0],
        PROJECT,
        ["files/patches/gloo"],
    )
    script = 'cd "$1"\ntar --extract --no-same-owner --file "$2"\n' + recipes.unpack_and_patch(
        "gloo"
    )
    outcome = commands.run(["sh", "-ec", script, "sh", str(directory), str(packed.inputs)], 600)
    if outcome.status != 0:
        raise commands.failure("Patching Gloo", outcome, "It needs patch and xz", None)


if __name__ == "__main__":
    try:
        provide(Path(sys.argv[1]), Path(sys.argv[1]))
    except Refusal as refusal:
        sys.exit(f"FAILED: {refusal}")
