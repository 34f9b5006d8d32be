"""What we have changed on one switch, and what was there before. It is kept on the controller.

An entry is written before its change, and is open until the change is confirmed and saved.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence

from ..core.files import locked, replacing
from ..core.refusal import Refusal
from .model import Key, Settings

SCHEMA = 1
_FILE = "journal.json"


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


def _entries_in(path: Path) -> list[Entry]:
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        if stored["schema"] != SCHEMA:
            raise Refusal(f"{path} was written by a later Shorttail", "Use that version")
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
            f"{path} is damaged ({error!r})",
            "Restore it, or move it away; the backups beside it stay",
        ) from None


class Journal:
    def __init__(self, locate: Callable[[], Path], former: Path | None = None) -> None:
        """`locate` may ask ssh, so it waits until it is needed. `former` is where version 0.1.0 kept this."""
        self._locate, self._former = locate, former

    @functools.cached_property
    def directory(self) -> Path:
        return self._locate()

    def _left_behind(self) -> Path | None:
        former = self._former
        is_there = former and former.is_dir() and former.resolve() != self.directory.resolve()
        return former if is_there else None

    def read(self) -> list[Entry]:
        """With those that have not moved yet. Two checkouts may each have had a part of the history."""
        entries, former = _entries_in(self.directory / _FILE), self._left_behind()
        older = _entries_in(former / _FILE) if former else []
        more = [each for each in older if each not in entries]
        if entries and more:
            return sorted([*entries, *more], key=lambda each: (each.is_open, each.run))
        return entries or more

    def migrate(self) -> None:
        if self._left_behind():
            with self.held():
                pass

    def _move_from(self, former: Path) -> None:
        """Each file is safe in its new place before it leaves the old, so this can be broken off."""
        with locked(former / "lock", 60):
            self.write(self.read())
            (former / _FILE).unlink(missing_ok=True)
            for backup in former.glob("*.backup"):
                self._store(self.directory / backup.name, backup.read_bytes())
                backup.unlink()
            (former / "lock").unlink()
        for emptied in (former, former.parent):
            with contextlib.suppress(OSError):  # it holds other files
                emptied.rmdir()

    def _store(self, path: Path, content: bytes) -> None:
        with replacing(path) as partial:
            partial.touch(0o600)
            with partial.open("wb") as stream:
                stream.write(content)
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
        self._store(
            self.directory / _FILE, json.dumps({"schema": SCHEMA, "entries": listed}).encode()
        )

    def back_up(self, label: str, text: str) -> Path:
        """The whole configuration, with its secrets."""
        path = self.directory / f"{label}.backup"
        self._store(path, text.encode())
        return path

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self.directory.mkdir(0o700, parents=True, exist_ok=True)
        with locked(self.directory / "lock", 60):
            if former := self._left_behind():
                self._move_from(former)
            yield
