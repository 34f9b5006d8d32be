"""A node's copy of a bundle. While the variable names it, apt and conda take from nowhere else."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..files import locked, read_text, sha256_of, write_text
from ..refusal import Refusal
from . import archive

VARIABLE = "SHORTTAIL_BUNDLE"
STAMP = ".shorttail-bundle"


def directory() -> Path | None:
    return Path(os.environ[VARIABLE]) if os.environ.get(VARIABLE) else None


def debs_of(system: str) -> str:
    return f"debs/{system.replace(' ', '-')}/"


def has(place: Path, sha256: str) -> bool:
    return read_text(place / STAMP) == sha256


def unpack(file: Path, place: Path, sha256: str, system: str) -> None:
    place.mkdir(exist_ok=True)
    with locked(place / STAMP):
        if has(place, sha256):
            return
        if (found := sha256_of(file)) != sha256:
            raise Refusal(
                f"The bundle arrived with sha256 {found}, not {sha256}",
                "Run the same command again",
            )
        (place / STAMP).write_text("")
        for each in ("debs", "conda", "apt"):
            shutil.rmtree(place / each, ignore_errors=True)
        archive.extract(file, place, lambda name: name.startswith(("conda/", debs_of(system))))
        # Each package's signature was checked as the bundle was made, and its hash since.
        write_text(
            place / "apt/sources.list",
            f"deb [trusted=yes] {(place / debs_of(system)).as_uri()} ./\n",
        )
        for each in ("apt/lists/partial", "apt/none"):
            (place / each).mkdir(parents=True)
        (place / STAMP).write_text(sha256)


def apt_options(scratch: Path | None) -> list[str]:
    if not (place := directory()):
        return []
    settings = {
        "Dir::Etc::sourcelist": place / "apt/sources.list",
        "Dir::Etc::sourceparts": place / "apt/none",
    }
    settings.update({} if scratch else {"Dir::State::lists": place / "apt/lists"})
    return [word for name, value in settings.items() for word in ("-o", f"{name}={value}")]
