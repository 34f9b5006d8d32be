"""dnf's repositories: reading the node's, and writing a request's."""

from __future__ import annotations

import configparser
import platform
import re
from pathlib import Path
from string import Template

from ..core.files import read_text
from ..core.refusal import Refusal
from ..core.text import words
from ..model.version_table import Repository

DIRECTORY = "etc/yum.repos.d"
_BEFORE_THE_OTHERS = 50  # dnf's default is 99, and the lowest number wins


def _sections(paths: list[Path]) -> dict[str, dict[str, str]]:
    sections = configparser.RawConfigParser(strict=False)
    for path in paths:
        try:
            sections.read_string(read_text(path), str(path))
        except configparser.Error as error:
            raise Refusal(str(error).splitlines()[0].rstrip("."), f"Correct {path}") from None
    return {name: dict(sections[name]) for name in sections.sections()}


def configured(
    without: list[str], directory: Path = Path("/", DIRECTORY)
) -> dict[str, dict[str, str]]:
    return _sections(
        [each for each in sorted(directory.glob("*.repo")) if str(each) not in without]
    )


def release(root: Path = Path("/")) -> str:
    """dnf's $releasever."""
    major = re.findall(r'(?m)^VERSION_ID="?(\d+)', read_text(root / "etc/os-release"))
    return read_text(root / "etc/dnf/vars/releasever") or "".join(major)


def in_use(
    without: list[str], directory: Path = Path("/", DIRECTORY), root: Path = Path("/")
) -> dict[str, str]:
    """The URL of each one that is enabled. It is empty where there is only a list of mirrors."""
    # The site's own variables stay as they are, since one may hold a token.
    known = {"basearch": platform.machine(), "releasever": release(root)}
    return {
        name: Template((fields.get("baseurl", "").split() or [""])[0])
        .safe_substitute(known)
        .rstrip("/")
        for name, fields in configured(without, directory).items()
        if fields.get("enabled", "1").lower() not in ("0", "no", "false")
    }


def excludes(fields: dict[str, str]) -> list[str]:
    return words([fields.get("exclude"), fields.get("excludepkgs")])


def excluded_everywhere() -> list[str]:
    return excludes(_sections([Path("/etc/dnf/dnf.conf")]).get("main", {}))


def own_name(repository: Repository) -> str:
    return f"shorttail-{repository['name']}"


def sites_name(repository: Repository, in_use: dict[str, str]) -> str | None:
    """The node may have this repository already, under a name of its own."""
    same = (repository["url"], repository.get("same_as"))
    return next((name for name, url in in_use.items() if url == same[0] or name == same[1]), None)


def rules(repository: Repository, excluded: list[str]) -> dict[str, str]:
    """What must hold of a vendor's repository, whoever has set it up."""
    return {
        # Versions are chosen by name, so no module stream may hide them, and none is switched.
        "module_hotfixes": "1",
        "excludepkgs": ",".join([*excluded, *repository.get("shuns", [])]),
        "priority": str(_BEFORE_THE_OTHERS) if repository.get("leads") else "",
    }


def section(repository: Repository, key: str) -> str:
    is_spare = repository.get("spare", False)
    fields = {
        "name": own_name(repository),
        "baseurl": repository["url"],
        "enabled": "0" if is_spare else "",
        "gpgcheck": "1",
        "gpgkey": f"file://{key}",
        "skip_if_unavailable": str(int(is_spare)),
        "includepkgs": " ".join(repository.get("only", [])),
        **rules(repository, []),
    }
    lines = "".join(f"{field}={value}\n" for field, value in fields.items() if value)
    return f"[{own_name(repository)}]\n{lines}"
