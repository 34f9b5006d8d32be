"""File operations that an interruption cannot leave half done."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import time
from pathlib import Path
from typing import Iterator

from .refusal import Refusal


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        for block in iter(lambda: stream.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


def read_text(path: Path, default: str = "") -> str:
    """For /proc and /sys, where an absent or unreadable file just means "not here"."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return default


def system_certificates() -> str | None:
    """Python's own list lacks a site's certificate authority."""
    usual = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
    return next(filter(os.path.isfile, usual), None)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to fill, which takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_if_changed(
    path: Path, text: str, check_mode: bool, executable: bool = False
) -> dict[str, str] | None:
    """For all to read. Returns the difference as Ansible shows it, if there is one."""
    mode = 0o755 if executable else 0o644
    before = path.read_text("utf-8", "replace") if path.exists() else ""
    if before == text and path.exists() and path.stat().st_mode & 0o7777 == mode:
        return None
    if not check_mode:
        with replacing(path) as partial:
            partial.write_text(text, encoding="utf-8")
            partial.chmod(mode)
    return {"before": before, "after": text, "after_header": str(path)}


def files_under(root: Path, paths: list[str]) -> list[Path]:
    """The project's files at these paths, in a fixed order, without what tools leave there."""
    found = [each for path in paths for each in (root / path, *(root / path).rglob("*"))]
    return sorted(
        each
        for each in found
        if each.is_file() and "__pycache__" not in each.parts and not each.name.startswith(".")
    )


def digest_of(root: Path, paths: list[str]) -> str:
    lines = [f"{each.relative_to(root)} {sha256_of(each)}" for each in files_under(root, paths)]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


@contextlib.contextmanager
def locked(path: Path, seconds: float = 1800) -> Iterator[int]:
    """Wait for an earlier run that was interrupted but is still at work."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as lock:
        end = time.monotonic() + seconds
        while not try_lock(lock.fileno()):
            if time.monotonic() > end:
                raise Refusal(
                    f"Another run has held {path} for {seconds:.0f} s", "Wait for it, or end it"
                )
            time.sleep(0.5)
        yield lock.fileno()


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
