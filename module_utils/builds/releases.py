"""Installed software, side by side under a prefix.

A release is whole once its marker exists, and in use once the link of its name points to it.
Both steps are atomic, so an interrupted install is never seen.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from pathlib import Path
from typing import Iterator

from ..core import commands
from ..core.files import locked, replacing, sha256_of, write_text
from ..core.refusal import Refusal
from ..model.releases import LINKS, release_directory

MARKER = ".shorttail-release.json"
SCHEMA = 1


class Store:
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix

    def directory(self, name: str, key: str) -> Path:
        return release_directory(self.prefix, name, key)

    def has(self, name: str, key: str) -> bool:
        return (self.directory(name, key) / MARKER).is_file()

    def active(self) -> dict[str, str]:
        markers = {name: self.prefix / link / MARKER for name, link in LINKS.items()}
        return {
            name: json.loads(path.read_text())["key"]
            for name, path in markers.items()
            if path.is_file()
        }

    def activate(self, name: str, key: str, check_mode: bool) -> bool:
        if self.active().get(name) == key:
            return False
        if not check_mode:
            with replacing(self.prefix / LINKS[name]) as link:
                link.symlink_to(self.directory(name, key))
        return True

    @contextlib.contextmanager
    def creating(self, name: str, key: str) -> Iterator[tuple[Path, int] | None]:
        """Yield a path that does not exist yet and the held lock, or None if already whole."""
        directory = self.directory(name, key)
        with locked(directory.with_name(f".{name}.lock")) as lock:
            if self.has(name, key):
                yield None
                return
            shutil.rmtree(directory, ignore_errors=True)
            try:
                yield directory, lock
                os.sync()  # the marker must not reach the disk before what it vouches for
                write_text(
                    directory / MARKER, json.dumps({"schema": SCHEMA, "name": name, "key": key})
                )
            except BaseException:
                shutil.rmtree(directory, ignore_errors=True)
                raise

    def unpack(self, name: str, key: str, archive: Path, sha256: str) -> None:
        with self.creating(name, key) as fresh:
            if fresh:
                if (found := sha256_of(archive)) != sha256:
                    cause = f"{archive} arrived with sha256 {found}, not {sha256}"
                    raise Refusal(cause, "Run the same command again")
                directory, lock = fresh
                directory.mkdir()
                command = ["tar", "--extract", "--no-same-owner", f"--file={archive}"]
                command.append(f"--directory={directory}")
                outcome = commands.run(command, 600, keep_open=[lock])
                if outcome.status != 0:
                    remedy = "Run the same command again"
                    raise commands.failure(f"Unpacking {name}", outcome, remedy, None)
