"""A job's files, unpacked on the controller. The job chose their names and kinds, so neither is trusted."""

from __future__ import annotations

import errno
import os
import shutil
import tarfile
from pathlib import Path, PurePosixPath

from ..core.refusal import Refusal


def _descends(name: str) -> bool:
    return bool(name) and not name.startswith("/") and ".." not in PurePosixPath(name).parts


def _put(archive: tarfile.TarFile, member: tarfile.TarInfo, top: Path) -> bool:
    path, partial = top / member.name, top / ".partial"
    if not _descends(member.name) or member.name.split("/")[0] not in ("files", "log"):
        return False
    if top not in (Path(os.path.realpath(path.parent)) / path.name).parents:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    partial.unlink(missing_ok=True)
    if member.isdir():
        path.mkdir(exist_ok=True)
        return True
    if member.issym() and _descends(member.linkname):  # so no chain of links leads out either
        partial.symlink_to(member.linkname)
    elif member.isreg():
        if member.size > shutil.disk_usage(top).free:
            raise OSError(errno.ENOSPC, "No space left on device")
        archive.makefile(member, str(partial))
        partial.chmod(0o755 if member.mode & 0o100 else 0o644)
    else:
        return False
    partial.replace(path)
    return True


def unpack(file: Path, top: Path) -> list[str]:
    """Adds to what an earlier fetch brought. Returns the names that were left out."""
    top, left_out = top.resolve(), []
    try:
        with tarfile.open(file, "r:") as archive:
            for member in archive:
                try:
                    is_put = _put(archive, member, top)
                except OSError as error:
                    if error.errno in (errno.ENOSPC, errno.EDQUOT):
                        raise Refusal(f"{top} is full", "Free some space, or add OUT=dir") from None
                    is_put = False
                left_out += [] if is_put else [ascii(member.name)]
    except tarfile.TarError as error:
        raise Refusal(f"The files arrived damaged: {error}", "Run the same command again") from None
    finally:
        (top / ".partial").unlink(missing_ok=True)
    return left_out
