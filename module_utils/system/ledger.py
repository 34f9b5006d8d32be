"""What Shorttail has changed on this node, and what was there before. `make uninstall` reads it.

Each entry is written before its change, so an interrupted run leaves nothing unaccounted for.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import os
import re
import stat
from pathlib import Path
from typing import Any, Callable, Mapping, TypedDict

from ..core.files import locked, replacing
from ..core.refusal import Refusal

PATH = "/var/lib/shorttail/ledger.json"
SCHEMA = 1
_BEGIN, _END = b"# Shorttail begins\n", b"# Shorttail ends\n"


class FileState(TypedDict, total=False):
    """A link's target, or a file's content in base64 and its mode."""

    link: str
    content: str
    mode: int


def _state(path: Path) -> FileState | None:
    if path.is_symlink():
        return {"link": os.readlink(path)}
    if not path.is_file():
        return None
    return _file(path.read_bytes(), stat.S_IMODE(path.stat().st_mode))


def _file(content: bytes, mode: int) -> FileState:
    return {"content": base64.b64encode(content).decode(), "mode": mode}


def _digest(state: FileState | None) -> str:
    return hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()


def _put(path: Path, state: FileState | None) -> None:
    if state is None:
        path.unlink(missing_ok=True)
        return
    with replacing(path) as partial:
        if "link" in state:
            partial.symlink_to(state["link"])
        else:
            partial.touch(state["mode"])
            partial.chmod(state["mode"])
            partial.write_bytes(base64.b64decode(state["content"]))


class Ledger:
    def __init__(self, check_mode: bool = False, root: Path = Path("/")) -> None:
        self.check_mode = check_mode
        self.root = root
        self.changes: list[str] = []
        self._path = self.locate(PATH)
        self._sections = self._read()

    def _read(self) -> dict[str, Any]:
        try:
            sections: dict[str, Any] = json.loads(self._path.read_text())
        except (FileNotFoundError, PermissionError):  # a peer outside the limit is read as a user
            return {"schema": SCHEMA}
        except ValueError as error:
            raise Refusal(f"{PATH} is damaged ({error})", "Restore it from a backup") from None
        if sections.get("schema") != SCHEMA:
            raise Refusal(f"{PATH} was written by a later Shorttail", "Use that version")
        return sections

    def locate(self, path: str) -> Path:
        return self.root / path.lstrip("/")

    def section(self, name: str) -> dict[str, Any]:
        return dict(self._sections.get(name, {}))

    def record(self, name: str, entries: Mapping[str, object]) -> None:
        self._change(name, lambda found: {**found, **entries})

    def remember(self, name: str, entries: Mapping[str, object]) -> None:
        """For what was there before: the first answer stands."""
        self._change(name, lambda found: {**entries, **found})

    def forget(self, name: str, *keys: str) -> None:
        self._change(name, lambda found: {key: found[key] for key in found if key not in keys})

    def _change(self, name: str, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        if change(self.section(name)) == self.section(name):
            return
        if self.check_mode:
            self._sections[name] = change(self.section(name))
            return
        with locked(self._path.with_name(".ledger.lock"), 60), replacing(self._path) as partial:
            self._sections = self._read()  # another run may have written since
            self._sections[name] = change(self.section(name))
            partial.touch(0o600)  # a file that we replaced may have held a secret
            with partial.open("w") as stream:
                stream.write(json.dumps(self._sections, indent=1, sort_keys=True))
                stream.flush()
                os.fsync(stream.fileno())

    def did(self, change: str) -> bool:
        """Reports a change. Returns whether to make it, which check mode does not."""
        self.changes.append(change)
        return not self.check_mode

    def result(self) -> dict[str, object]:
        return {"changed": bool(self.changes), "diff": {"prepared": "\n".join(self.changes)}}

    def write(self, path: str, content: str | bytes | None, mode: int = 0o644) -> bool:
        """None withdraws a file of ours."""
        if content is None:
            return self.withdraw(path)
        return self._own(
            path, _file(content.encode() if isinstance(content, str) else content, mode)
        )

    def write_block(self, path: str, lines: str | None) -> None:
        """At the top of a file that is also someone else's. None takes it out again."""
        file = self.locate(path).resolve()
        found = file.read_bytes() if file.exists() else b""
        block = _BEGIN + lines.encode() + _END if lines else b""
        wanted = block + re.sub(b"(?s)" + _BEGIN + b".*?" + _END, b"", found)
        if wanted != found and self.did(f"{'+' if lines else '-'} our lines in {path}"):
            mode = stat.S_IMODE(file.stat().st_mode) if file.exists() else 0o644
            _put(file, _file(wanted, mode) if wanted else None)

    def link(self, path: str, target: str) -> bool:
        return self._own(path, {"link": target})

    def _own(self, path: str, wanted: FileState) -> bool:
        found = _state(self.locate(path))
        if found == wanted:
            return False
        self.claim_directory(str(Path(path).parent))
        before = self.section("files").get(path, {"before": found})["before"]
        self.record("files", {path: {"before": before, "ours": _digest(wanted)}})
        if self.did(f"+ {path}"):
            _put(self.locate(path), wanted)
        return True

    def claim_directory(self, path: str) -> None:
        """Notes those on the way to `path` that do not exist yet."""
        way = map(str, (Path(path), *Path(path).parents))
        self.remember("directories", {each: True for each in way if not self.locate(each).exists()})

    def is_edited(self, path: str) -> bool:
        entry, found = self.section("files")[path], _state(self.locate(path))
        return found not in (None, entry["before"]) and _digest(found) != entry["ours"]

    def withdraw(self, path: str) -> bool:
        """Puts back what was there. A file that someone has edited since becomes theirs."""
        entry = self.section("files").get(path)
        if not entry:
            return False
        differs = not self.is_edited(path) and _state(self.locate(path)) != entry["before"]
        if differs and self.did(f"- {path}"):
            _put(self.locate(path), entry["before"])
        self.forget("files", path)
        return differs

    def remove_empty_directories(self) -> None:
        for path in [] if self.check_mode else sorted(self.section("directories"), reverse=True):
            with contextlib.suppress(OSError):  # someone has put a file there
                self.locate(path).rmdir()

    def snapshot(self, paths: list[str]) -> dict[str, tuple[FileState | None, object]]:
        files = self.section("files")
        return {path: (_state(self.locate(path)), files.get(path)) for path in paths}

    def roll_back(self, snapshot: dict[str, tuple[FileState | None, object]]) -> None:
        for path, (state, entry) in snapshot.items():
            _put(self.locate(path), state)
            if entry:
                self.record("files", {path: entry})
            else:
                self.forget("files", path)
