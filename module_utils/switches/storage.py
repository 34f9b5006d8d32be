"""Where a switch's journal and backups are kept."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from .connection import Login


def folder_name(name: str, host: str) -> str:
    """Two inventories may each have a leaf1."""
    return re.sub(r"^\.|[^\w.@-]", "_", name if name == host else f"{name}@{host}")


def usual_root() -> Path:
    given = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (given if given.is_absolute() else Path.home() / ".local/state") / "shorttail/switches"


def usual_directory(name: str, login: Login) -> Path:
    """All clusters share the root, and two may use one address, behind different ports or jump hosts."""
    resolved = login.resolved()
    place = resolved.get("hostname", login.host)
    place += "" if resolved.get("port", "22") == "22" else f"_{resolved['port']}"
    way = [resolved.get(each, "") for each in ("hostkeyalias", "proxyjump", "proxycommand")]
    if any(way):
        place += f"_via_{hashlib.sha256(repr(way).encode()).hexdigest()[:8]}"
    return usual_root() / folder_name(name, place)
