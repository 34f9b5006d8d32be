"""Inventories as people keep them, made fit for Ansible. The user's files are never changed."""

from __future__ import annotations

import hashlib
import shutil
from pathlib import Path

from module_utils.files import replacing, write_text
from module_utils.plan.inventory import marked as marked_files

ORIGINAL_VARIABLES = "build/original/hosts"


def original_variables(inventory: str) -> list[str]:
    """The OptiReduce authors keep group_vars/ beside inventory/, where their playbook is.

    Ansible looks for it only beside an inventory, so it gets an empty one. That comes first, and
    the real one's variables win.
    """
    path = Path(inventory).absolute()
    directory = path if path.is_dir() else path.parent
    beside = directory.parent / "group_vars"
    if directory.name != "inventory" or not beside.is_dir():
        return []
    write_text(Path(ORIGINAL_VARIABLES), "[gpu_nodes]\n")
    with replacing(Path(ORIGINAL_VARIABLES).with_name("group_vars")) as link:
        link.symlink_to(beside)
    return ["-i", ORIGINAL_VARIABLES]


def readable(inventory: str) -> str:
    """Ansible takes a byte-order mark for a part of the first name. It gets a copy without one."""
    given = Path(inventory).absolute()
    directory = given if given.is_dir() else given.parent
    marked = marked_files(given)
    if not marked:
        return inventory
    copy = Path("build/inventories", hashlib.sha256(bytes(given)).hexdigest()[:8])
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir(mode=0o700, parents=True)  # it may hold passwords
    for each in directory.iterdir():
        if each in marked:
            (copy / each.name).write_text(each.read_text(marked[each]), encoding="utf-8")
        else:
            (copy / each.name).symlink_to(each)
    return str(copy if given.is_dir() else copy / given.name)
