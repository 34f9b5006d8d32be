"""What we have changed on one switch, and what was there before. It is kept on the controller.

An entry is written before its change, and is open until the change is confirmed and saved.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

from ..files import locked, replacing
from ..refusal import Refusal
from .model import Key, Settings

SCHEMA = 1


@dataclass(frozen=True)
class Entry:
    run: str
    changes: dict[Key, tuple[str | None, str | None]]  # before and after
    ports: dict[str, int]
    mtu: int
    is_open: bool = False


def undone(found: Settings, entries: Sequence[Entry]) -> Settings:
    """What someone has changed since stays theirs. An open entry may have stopped anywhere."""
    settings = dict(found)
    for entry in reversed(entries):
        for key, (before, after) in entry.changes.items():
            if entry.is_open or settings.get(key) == after:
                settings.pop(key, None)
                settings.update({} if before is None else {key: before})
    return settings


class Journal:
    def __init__(self, root: Path, name: str, host: str) -> None:
        # Two inventories may each have a leaf1.
        self.directory = root / re.sub(
            r"^\.|[^\w.@-]", "_", name if name == host else f"{name}@{host}"
        )
        self._path = self.directory / "journal.json"

    def read(self) -> list[Entry]:
        try:
            stored = json.loads(self._path.read_text(encoding="utf-8"))
            if stored["schema"] != SCHEMA:
                raise Refusal(f"{self._path} was written by a later Shorttail", "Use that version")
            return [
                Entry(
                    each["run"],
                    {tuple(key): (before, after) for key, before, after in each["changes"]},
                    each["ports"],
                    each["mtu"],
                    each["open"],
                )
                for each in stored["entries"]
            ]
        except FileNotFoundError:
            return []
        except (ValueError, KeyError, TypeError) as error:
            raise Refusal(
                f"{self._path} is damaged ({error!r})",
                "Restore it, or move it away; the backups beside it stay",
            ) from None

    def _store(self, path: Path, text: str) -> None:
        with replacing(path) as partial:
            partial.touch(0o600)
            with partial.open("w", encoding="utf-8") as stream:
                stream.write(text)
                stream.flush()
                os.fsync(stream.fileno())

    def write(self, entries: Sequence[Entry]) -> None:
        listed = [
            {
                "run": each.run,
                "open": each.is_open,
                "ports": each.ports,
                "mtu": each.mtu,
                "changes": [[key, *values] for key, values in each.changes.items()],
            }
            for each in entries
        ]
        self._store(self._path, json.dumps({"schema": SCHEMA, "entries": listed}))

    def back_up(self, label: str, text: str) -> Path:
        """The whole configuration, with its secrets."""
        path = self.directory / f"{label}.backup"
        self._store(path, text)
        return path

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self.directory.mkdir(0o700, parents=True, exist_ok=True)
        with locked(self.directory / "lock", 60):
            yield
