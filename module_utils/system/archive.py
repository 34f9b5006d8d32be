"""The file itself: a tar archive that begins with a manifest of every other member's hash."""

from __future__ import annotations

import hashlib
import io
import json
import re
import tarfile
from pathlib import Path
from typing import IO, Any, Callable, Iterator

from ..core.files import replacing, sha256_of
from ..core.refusal import Refusal
from ..core.text import some_of

SCHEMA = 1
MANIFEST = "manifest.json"
_PLAIN = re.compile(r"(\w[\w.+~%!^-]*/)*\w[\w.+~%!^-]*")
_AGAIN = "Copy the bundle again, or make a new one with `make bundle`"


def write(target: Path, files: dict[str, Path]) -> None:
    hashes = {name: sha256_of(path) for name, path in sorted(files.items())}
    text = json.dumps({"schema": SCHEMA, "files": hashes}, indent=1).encode()
    with replacing(target) as partial, tarfile.open(partial, "w", dereference=True) as bundle:
        first = tarfile.TarInfo(MANIFEST)
        first.size = len(text)
        bundle.addfile(first, io.BytesIO(text))
        for name in hashes:
            bundle.add(files[name], name)


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(path) as bundle:
        for member in bundle:
            name = member.name[2:] if member.name.startswith("./") else member.name
            if member.isfile() and (stream := bundle.extractfile(member)):
                yield name, stream


def _digest(stream: IO[bytes], copy: IO[bytes] | None = None) -> str:
    digest = hashlib.sha256()
    for block in iter(lambda: stream.read(1 << 20), b""):
        digest.update(block)
        if copy:
            copy.write(block)
    return digest.hexdigest()


def _manifest(stream: IO[bytes]) -> dict[str, str]:
    found: dict[str, Any] = json.load(stream)
    if found["schema"] != SCHEMA:
        cause = f"The bundle is in format {found['schema']!r}, of a later Shorttail"
        raise Refusal(cause, "Use that version")
    return dict(found["files"])


def check(path: Path) -> dict[str, str]:
    """Each member's hash. Names every one that is missing, altered or unlisted."""
    if not path.is_file():
        raise Refusal(f"There is no bundle {path}", "Correct BUNDLE")
    listed, found = None, {}
    try:
        for name, stream in _members(path):
            if name == MANIFEST:
                listed = _manifest(stream)
            else:
                found[name] = _digest(stream)
    except (tarfile.TarError, EOFError, ValueError, KeyError, TypeError):
        pass  # what could not be read is named below
    if listed is None:
        raise Refusal(f"{path} is no bundle: it has no {MANIFEST} that can be read", _AGAIN)
    faults = {
        "missing": [name for name in listed if name not in found],
        "altered": [name for name in listed if found.get(name, listed[name]) != listed[name]],
        "not in its manifest": [
            name for name in found if name not in listed or not _PLAIN.fullmatch(name)
        ],
    }
    if said := [f"{kind}: {some_of(names, len(names))}" for kind, names in faults.items() if names]:
        cause = f"The bundle is damaged, so nothing was changed. Files {'; '.join(said)}"
        raise Refusal(cause, _AGAIN)
    return listed


def extract(path: Path, target: Path, wanted: Callable[[str], bool]) -> None:
    for name, stream in _members(path):
        if wanted(name) and _PLAIN.fullmatch(name):
            with replacing(target / name) as partial, partial.open("wb") as copy:
                _digest(stream, copy)
