#!/usr/bin/python
from __future__ import annotations

from ..module_utils.core.module import run
from ..module_utils.qos import lldp

DOCUMENTATION = r"""
module: fabric_announce
short_description: Internal to Shorttail. Tell the switches by LLDP which ports are this node's rails
description:
  - Sends one frame on each physical port, which the switch forgets after ten minutes. It does so in check mode too.
  - A port that another agent speaks for is left to it, since two neighbours on one port would end DCBX.
  - Returns C(hostname) and C(ports), with each one's rail, address, MTU and speed.
"""


def act(check_mode: bool, rails: dict[str, int]) -> dict[str, object]:
    return {"changed": False, **lldp.announce(rails)}


if __name__ == "__main__":
    run(act)
