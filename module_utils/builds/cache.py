"""Builds kept on the controller, each beside a receipt that holds its hash."""

from __future__ import annotations

import json
import tarfile
from pathlib import Path
from typing import Mapping

from ..core.files import files_under, read_text, replacing, sha256_of, write_text
from ..core.refusal import Refusal

SCHEMA = 1


class CachedBuild:
    def __init__(self, cache: Path, identity: str) -> None:
        directory = cache / "builds"
        self.archive = directory / f"{identity}.tar.gz"
        self.incoming = directory / f"{identity}.incoming"
        self.inputs = directory / f"{identity}.inputs.tar"
        self._receipt = directory / f"{identity}.json"

    def sha256(self) -> str | None:
        """None if there is no such build, or it has been damaged since: either way, build it."""
        try:
            recorded = json.loads(read_text(self._receipt))["sha256"]
        except (ValueError, KeyError):
            return None
        return recorded if self.archive.is_file() and sha256_of(self.archive) == recorded else None

    def pack_inputs(
        self,
        source: Path | None,
        project: Path,
        paths: list[str],
        others: Mapping[str, Path] | None = None,
    ) -> None:
        """One file, since Ansible copies a tree at about two files a second.

        `others` are files from outside the project, by the names that they get.
        """
        with replacing(self.inputs) as partial, tarfile.open(
            partial, "w", dereference=True
        ) as bundle:
            if source:
                bundle.add(source, "source")
            for name, path in (others or {}).items():
                bundle.add(path, name)
            for path in files_under(project, paths):
                bundle.add(path, str(path.relative_to(project)))

    def accept(self, sha256: str) -> None:
        found = sha256_of(self.incoming)
        if found != sha256:
            self.incoming.unlink()
            cause = f"The build arrived with sha256 {found}, not {sha256}"
            raise Refusal(cause, "Run the same command again")
        self.incoming.replace(self.archive)
        write_text(self._receipt, json.dumps({"schema": SCHEMA, "sha256": sha256}))
        self.inputs.unlink(missing_ok=True)


def cached_identities(cache: Path) -> set[str]:
    return {receipt.stem for receipt in (cache / "builds").glob("*.json")}
