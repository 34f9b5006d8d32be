#!/usr/bin/python
from __future__ import annotations

import io
import tarfile
from pathlib import Path
from typing import Any

from ..module_utils.files import replacing, sha256_of
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import Refusal, run_module

DOCUMENTATION = r"""
module: packed_files
short_description: Pack files on the controller into one archive
description:
  - Ansible copies a tree at about two files a second. Returns the archive's C(sha256).
options:
  archive:
    description: Where it goes.
    type: path
    required: true
  paths:
    description: Files and folders, each of which keeps its own name.
    type: list
    elements: path
    default: []
  texts:
    description: Further files, as a map from name to content.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Pack a script
  shorttail.cluster.packed_files:
    archive: build/hello.tar
    texts: {hello.py: "print('hello')"}
  delegate_to: localhost
  become: false
  run_once: true
"""


def _wanted(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    member.mode |= 0o555 if member.isdir() or member.mode & 0o100 else 0o444
    return None if Path(member.name).name in ("__pycache__", ".git") else member


def act(params: dict[str, Any]) -> dict[str, Any]:
    paths, archive = [Path(each).absolute() for each in params["paths"]], Path(params["archive"])
    if missing := [str(each) for each in paths if not each.exists()]:
        raise Refusal(f"There is no {', '.join(missing)} on this machine", "Correct the path")
    names = [*(each.name for each in paths), *params["texts"]]
    if twice := [name for name in names if names.count(name) > 1]:
        raise Refusal(f"Two of the files are named {twice[0]}", "Give their folder, or rename one")
    with replacing(archive) as partial:
        partial.touch(0o600)
        with tarfile.open(partial, "w", dereference=True) as packed:
            for path in paths:
                packed.add(path, path.name, filter=_wanted)
            for name, text in params["texts"].items():
                member = tarfile.TarInfo(name)
                member.size = len(text.encode())
                packed.addfile(member, io.BytesIO(text.encode()))
    return {"changed": False, "sha256": sha256_of(archive)}


def main() -> None:
    options = {
        "archive": {"type": "path", "required": True},
        "paths": {"type": "list", "elements": "path", "default": []},
        "texts": {"type": "dict", "default": {}},
    }
    module = AnsibleModule(argument_spec=options)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
