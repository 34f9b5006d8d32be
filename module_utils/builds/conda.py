"""A conda environment from a lock file, with no solver and every package checked by hash."""

from __future__ import annotations

import json
import shutil
import time
from pathlib import Path
from typing import Sequence

from ..core import commands
from ..core.files import write_text
from ..core.redaction import learn, redact, redacted
from ..system import offline

_SECONDS = 3600
# micromamba says "Retrying in 2 seconds", but makes all of its tries at once. Many nodes together
# can swamp a mirror or a name server for longer than that.
_PAUSES = (5, 20)
# Shows that PyTorch works, and leaves bytecode for what training imports. Compiling all of the
# environment, test suites and all, would take longer than installing it.
_FIRST_USE = (
    "import torch, torch.distributed.run; assert torch.distributed.is_gloo_available(); "
    "torch.optim.AdamW([torch.ones(1)]).step()"
)
_FIRST_MODELS = (
    "import site, sys; site.addsitedir(sys.argv[1]); import torchvision; "
    "from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2LMHeadModel"
)


def explicit_list(lock: str, channel: str) -> str:
    lines = (line for line in lock.splitlines() if line.strip() and not line.startswith("#"))
    base, entries = channel.rstrip("/"), map(str.split, lines)
    return "@EXPLICIT\n" + "".join(f"{base}/{path}#sha256:{digest}\n" for path, digest in entries)


def configured_channel(micromamba: str, environment: dict[str, str]) -> str:
    outcome = commands.run([micromamba, "config", "list", "--all", "--json"], 60, environment)
    try:
        settings = json.loads(outcome.output)
    except ValueError:
        remedy = "Check this machine's .condarc"
        raise commands.failure("micromamba", outcome, remedy, None) from None
    mirrors = settings.get("mirrored_channels", {}).get("conda-forge")
    base = settings.get("custom_channels", {}).get("conda-forge", settings["channel_alias"])
    return str(mirrors[0]) if mirrors else f"{base.rstrip('/')}/conda-forge"


def _forget_the_channels_secrets(environment: Path) -> None:
    """micromamba notes each package's URL in files that every user reads."""
    for path in environment.glob("conda-meta/*.json"):
        record = json.loads(path.read_text(encoding="utf-8"))
        origin = {name: record[name] for name in ("url", "channel") if name in record}
        if redacted(origin) != origin:
            write_text(path, json.dumps({**record, **redacted(origin)}, indent=4))
    for path in environment.glob("conda-meta/history"):
        write_text(path, redact(path.read_text(encoding="utf-8")))


def create(
    micromamba: str,
    lock: str,
    target: Path,
    scratch: Path,
    log: Path,
    channel: str = "",
    keep_open: Sequence[int] = (),
    existing_conda: Path | None = None,
) -> None:
    environment = {"MAMBA_ROOT_PREFIX": str(scratch), "CONDA_PKGS_DIRS": str(scratch / "pkgs")}
    # Its settings name the site's mirror. Its channels are never asked, so no terms come up.
    if existing_conda and (existing_conda / ".condarc").is_file():
        environment["CONDARC"] = str(existing_conda / ".condarc")
    shutil.rmtree(scratch, ignore_errors=True)  # a killed run may have left a package half unpacked
    scratch.mkdir(mode=0o700, parents=True)  # the channel's URL may hold a token
    try:
        listing = scratch / "packages.txt"
        if place := offline.directory():
            channel = (place / "conda").as_uri()
        channel = channel or configured_channel(micromamba, environment)
        learn(channel)  # the machine's own is in no argument
        listing.write_text(explicit_list(lock, channel))
        options = ["--yes", "--no-pyc", "--prefix", str(target), "--file", str(listing)]
        command = [micromamba, "create", *options]
        for pause in (0, *_PAUSES):
            time.sleep(pause)
            outcome = commands.run(command, _SECONDS, environment, keep_open)
            if not outcome.status or "Retrying in" not in outcome.output:
                break
    finally:
        shutil.rmtree(scratch)
    if outcome.status == 0:
        _forget_the_channels_secrets(target)
    commands.keep_log(log, outcome.output)
    if outcome.status != 0:
        remedy = "Check that this machine reaches conda-forge unaltered, or set conda_channel to a mirror"
        raise commands.failure("Installing the conda environment", outcome, remedy, log)


def try_pytorch(target: Path, log: Path) -> None:
    outcome = commands.run([str(target / "bin/python"), "-I", "-c", _FIRST_USE], 600)
    if outcome.status != 0:
        remedy = (
            "Run the same command again; if you named this PyTorch, check that it fits the node"
        )
        commands.keep_log(log, outcome.output)
        raise commands.failure("Loading the new PyTorch", outcome, remedy, log)


def try_models(target: Path, pytorch: Path, log: Path) -> None:
    packages = next(target.glob("lib/python3.??/site-packages"))
    outcome = commands.run(
        [str(pytorch / "bin/python"), "-I", "-c", _FIRST_MODELS, str(packages)], 900
    )
    if outcome.status != 0:
        remedy = (
            "They fit the PyTorch that Shorttail installs; with another, install your own beside it"
        )
        raise commands.failure("Loading transformers and torchvision", outcome, remedy, log)
