"""apt's sources and preferences: reading the node's, and writing a request's."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from ..core.files import read_text
from ..model.plan import PackageRequest

_ONE_LINE = re.compile(r"deb\s+(?:\[([^]]*)\]\s*)?(\S+)\s+(\S+)(.*)")
_OWN_KEYS = re.compile(r"^$|debian-archive|ubuntu-archive")
# A driver's version, as against that of a helper library with "nvidia" in its name.
_DRIVER_VERSION = r"/^[4-9][0-9][0-9]\./"


@dataclass(frozen=True)
class Source:
    url: str
    suite: str
    components: tuple[str, ...]
    signed_by: str


def parse_list(text: str) -> Iterator[Source]:
    for line in text.splitlines():
        if found := _ONE_LINE.fullmatch(line.partition("#")[0].strip()):
            key = re.search(r"signed-by=(\S+)", found[1] or "")
            yield Source(
                found[2].rstrip("/"), found[3], tuple(found[4].split()), key[1] if key else ""
            )


def parse_stanzas(text: str) -> Iterator[Source]:
    for stanza in re.split(r"\n\s*\n", re.sub(r"(?m)^#.*\n?", "", text.replace("\r", ""))):
        pairs = re.findall(r"(?m)^([\w-]+):(.*(?:\n[ \t].*)*)", stanza)
        fields = {name.lower(): value.split() for name, value in pairs}
        if "deb" in fields.get("types", []) and fields.get("enabled", ["yes"]) != ["no"]:
            components = tuple(fields.get("components", []))
            key = " ".join(fields.get("signed-by", []))
            for url in fields.get("uris", []):
                for suite in fields.get("suites", []):
                    yield Source(url.rstrip("/"), suite, components, key)


def configured(without: list[str], root: Path = Path("/")) -> list[Source]:
    directory = root / "etc/apt"
    paths = [directory / "sources.list", *sorted(directory.glob("sources.list.d/*"))]
    parsers = {".list": parse_list, ".sources": parse_stanzas}
    return [
        source
        for path in paths
        if path.suffix in parsers and f"/{path.relative_to(root)}" not in without
        for source in parsers[path.suffix](read_text(path))
    ]


def stanza(source: Source) -> str:
    fields = {
        "Types": "deb",
        "URIs": source.url,
        "Suites": source.suite,
        "Components": " ".join(source.components),
        "Signed-By": source.signed_by,
    }
    return "".join(f"{name}: {value}\n" for name, value in fields.items() if value)


def further_components(sources: list[Source], codename: str, wanted: list[str]) -> list[Source]:
    """From the node's own mirrors. apt rejects a second entry for one that names another key."""
    have: dict[tuple[str, str, str], set[str]] = {}
    for each in sources:
        have.setdefault((each.url, each.suite, each.signed_by), set()).update(each.components)
    suites = [f"{codename}{suffix}" for suffix in ("", "-updates", "-security")]
    return [
        Source(url, suite, lacking, key)
        for (url, suite, key), components in have.items()
        if suite in suites and "main" in components and _OWN_KEYS.search(key)
        if (lacking := tuple(each for each in wanted if each not in components))
    ]


def preferences(request: PackageRequest, added: list[str]) -> str:
    """For each version of a package, apt takes the first record that fits it."""
    records = []
    if together := request["together"]:
        names = " ".join(together["names"])
        if label := together.get("not_from"):
            records.append((names, f"release l={label}", -1))
        else:
            if label := together.get("rather_not_from"):
                records.append((names, f"release l={label}", 400))
            exact = together["version"].count(".") > 0
            records.append((names, f"version {together['version']}{'-' if exact else '.'}*", 1000))
            records.append((names, f"version {_DRIVER_VERSION}", -1))
    for repository in request["repositories"]:
        if label := repository.get("label"):
            if repository.get("shuns"):
                records.append((" ".join(repository["shuns"]), f"release l={label}", -1))
            # The priority of a repository that the operator set up is never lowered.
            if repository["name"] in added or repository["priority"] > 500:
                records.append(("*", f"release l={label}", repository["priority"]))
    return "\n".join(
        f"Package: {names}\nPin: {pin}\nPin-Priority: {priority}\n"
        for names, pin, priority in records
    )
