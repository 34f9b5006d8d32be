"""A node's copy of a bundle. While the variable names it, apt, dnf and conda take from nowhere else."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..core.files import locked, read_text, sha256_of, write_text
from ..core.refusal import Refusal
from . import archive

VARIABLE = "SHORTTAIL_BUNDLE"
STAMP = ".shorttail-bundle"
DNF_REPOSITORIES = "dnf"


def directory() -> Path | None:
    return Path(os.environ[VARIABLE]) if os.environ.get(VARIABLE) else None


def packages_of(system: str) -> str:
    return f"packages/{system.replace(' ', '-')}/"


def has(place: Path, sha256: str) -> bool:
    return read_text(place / STAMP) == sha256


def _name_repositories(place: Path, system: Path) -> None:
    """Each package's signature was checked as the bundle was made, and its hash since."""
    urls = [each.parent.as_uri() for each in sorted(system.rglob("Packages"))]
    write_text(place / "apt/sources.list", "".join(f"deb [trusted=yes] {url} ./\n" for url in urls))
    for empty in ("apt/lists/partial", "apt/none"):
        (place / empty).mkdir(parents=True)
    # A vendor's has the id that it would have online, and is off until a request asks for it.
    ids = {
        each.parent: "bundle" if each.parent == system else f"shorttail-{each.parent.name}"
        for each in sorted(system.rglob("repodata"))
    }
    write_text(
        place / DNF_REPOSITORIES / "bundle.repo",
        "".join(
            f"[{name}]\nname={name}\nbaseurl={folder.as_uri()}\nenabled={int(folder == system)}\n"
            "gpgcheck=0\nrepo_gpgcheck=0\nmodule_hotfixes=1\nskip_if_unavailable=0\n"
            for folder, name in ids.items()
        ),
    )


def unpack(file: Path, place: Path, sha256: str, system: str) -> None:
    place.mkdir(exist_ok=True)
    with locked(place / STAMP):
        if has(place, sha256):
            return
        if (found := sha256_of(file)) != sha256:
            cause = f"The bundle arrived with sha256 {found}, not {sha256}"
            raise Refusal(cause, "Run the same command again")
        (place / STAMP).write_text("")
        for each in ("packages", "conda", "python", "apt", "dnf"):
            shutil.rmtree(place / each, ignore_errors=True)
        wanted = ("conda/", "python/", packages_of(system))
        archive.extract(file, place, lambda name: name.startswith(wanted))
        _name_repositories(place, place / packages_of(system))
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
