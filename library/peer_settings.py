#!/usr/bin/python
from __future__ import annotations

import re
import shlex
from pathlib import Path

from ..module_utils.core.files import write_if_changed
from ..module_utils.core.module import run
from ..module_utils.plan.node import ADDRESS_MAP

DOCUMENTATION = r"""
module: peer_settings
short_description: Internal to Shorttail. Tell a node outside the limit who is in the cluster
description:
  - Writes its C(dpdk.cfg), and its place in C(/etc/optireduce/env). Nothing else on it changes.
"""


def act(check_mode: bool, address_map: str, place: dict[str, str]) -> dict[str, object]:
    settings, addresses = Path("/etc/optireduce/env"), Path(ADDRESS_MAP)
    if not settings.is_file() or not addresses.is_file():  # its own deploy has not finished
        return {"changed": False}
    text = settings.read_text()
    for name, value in place.items():
        text = re.sub(rf"(?m)^export {name}=.*", f"export {name}={shlex.quote(str(value))}", text)
    wanted = {addresses: address_map, settings: text}
    diffs = [write_if_changed(path, each, check_mode) for path, each in wanted.items()]
    return {"changed": any(diffs), "diff": list(filter(None, diffs))}


if __name__ == "__main__":
    run(act)
