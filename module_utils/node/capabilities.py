"""A copy of setpriv that can pass a few capabilities on, to the members of one group."""

from __future__ import annotations

import grp
import os
import shutil
import stat
import struct
from pathlib import Path

from ..core.files import replacing, sha256_of
from ..model.capabilities import NUMBERS

_ATTRIBUTE = "security.capability"
_REVISION_2 = 0x02000000
_MODE = 0o750


def attribute_for(names: list[str]) -> bytes:
    """Permitted only: the helper hands them on, and uses none itself."""
    mask = sum(1 << NUMBERS[name] for name in set(names))
    return struct.pack("<5I", _REVISION_2, mask & 0xFFFFFFFF, 0, mask >> 32, 0)


def is_current(path: Path, original: Path, group: str, names: list[str]) -> bool:
    try:
        found = path.stat()
        wanted = (0, grp.getgrnam(group).gr_gid, _MODE, attribute_for(names), sha256_of(original))
        return wanted == (
            found.st_uid,
            found.st_gid,
            stat.S_IMODE(found.st_mode),
            os.getxattr(path, _ATTRIBUTE),
            sha256_of(path),
        )
    except (OSError, KeyError):
        return False


def install(path: Path, original: Path, group: str, names: list[str]) -> None:
    with replacing(path) as partial:
        shutil.copyfile(original, partial)
        shutil.chown(partial, 0, group)
        partial.chmod(_MODE)
        os.setxattr(partial, _ATTRIBUTE, attribute_for(names))  # last, since chown clears it
