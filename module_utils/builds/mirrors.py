"""The Debian mirrors that this machine is configured to use."""

from __future__ import annotations

import shutil
from pathlib import Path

from ..core import commands
from ..core.files import read_text

_FIELDS = "$(ORIGIN)|$(LABEL)|$(RELEASE)|$(COMPONENT)|$(REPO_URI)"
_RELEASES = ("bullseye", "bookworm", "trixie", "forky", "sid")
_SUITES = {*_RELEASES, "oldstable", "stable", "testing", "unstable"}
_LIST_SCHEME = "mirror+file:"


def parse_index_targets(text: str) -> list[str]:
    """Repositories that say they are Debian come first; then those that only look like it."""
    certain, likely = [], []
    for fields in (line.split("|", 4) for line in text.splitlines() if line.count("|") >= 4):
        origin, label, suite, component, uri = fields
        if (origin, label) == ("Debian", "Debian"):
            certain.append(uri)
        elif origin.startswith("$(") and suite in _SUITES and component == "main":
            likely.append(uri)
    likely.sort(key=lambda uri: "debian" not in uri.rstrip("/").rpartition("/")[2])
    return list(dict.fromkeys(mirror for uri in certain + likely for mirror in _resolved(uri)))


def _resolved(uri: str) -> list[str]:
    uri = uri.rstrip("/")
    if not uri.startswith(_LIST_SCHEME):
        return [uri]
    lines = read_text(Path(uri[len(_LIST_SCHEME) :])).splitlines()  # as cloud images have it
    return [
        line.split()[0].rstrip("/") for line in lines if line.strip() and not line.startswith("#")
    ]


def debian_mirrors() -> list[str]:
    if not shutil.which("apt-get"):
        return []
    command = ["apt-get", "indextargets", "--format", _FIELDS]
    # The first form lists nothing until `apt-get update` has run.
    return parse_index_targets(commands.run(command, 30).output) or parse_index_targets(
        commands.run([*command, "--no-release-info"], 30).output
    )
