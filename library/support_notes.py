#!/usr/bin/python
from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ..module_utils.core import commands
from ..module_utils.core.files import read_text
from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.redaction import redact_for_strangers
from ..module_utils.core.refusal import run_module
from ..module_utils.system import links

DOCUMENTATION = r"""
module: support_notes
short_description: Internal to Shorttail. What a maintainer would ask about a node
description:
  - Returns C(text), with what the network, RDMA and GPU tools say, and Shorttail's own logs and settings.
  - Passwords and tokens are taken out. Addresses and host names stay.
"""

_OF_THE_NODE = (
    "uname -a",
    "ip -details address",
    "ip route show table all",
    "rdma link",
    "ibv_devinfo -v",
    "ofed_info -s",
    "lspci -tv",
    "nvidia-smi topo -m",
    "dkms status",
)
_OF_A_PORT = (
    "ethtool {}",
    "ethtool --driver {}",
    "ethtool --statistics {}",
    "mlnx_qos -i {}",
    *(f"dcb {each} show dev {{}}" for each in ("pfc", "ets", "app")),
)
_OURS = re.compile(r"(?i)mlx|rdma|infiniband|nvidia|NVRM|vfio|iommu|\bAER\b|xdp")
_MOST_OF_A_FILE = 50_000


def act() -> dict[str, Any]:
    ports = [port["name"] for port in links.ports(links.ip_json("address")) if port["pci"]]
    asked = [
        *map(str.split, _OF_THE_NODE),
        *([word.format(port) for word in each.split()] for port in ports for each in _OF_A_PORT),
    ]
    parts = {" ".join(each): commands.system(*each, seconds=30).output for each in asked}
    parts["dmesg"] = "\n".join(filter(_OURS.search, commands.system("dmesg").output.splitlines()))[
        -_MOST_OF_A_FILE:
    ]
    for path in (
        Path("/etc/os-release"),
        *Path("/etc/optireduce").glob("*"),
        *commands.LOG_DIRECTORY.glob("*.log"),
    ):
        # From the start of a line: a URL that is cut in two would not be known for one.
        text = read_text(path)
        is_long = len(text) > _MOST_OF_A_FILE
        parts[str(path)] = text[-_MOST_OF_A_FILE:].partition("\n")[2] if is_long else text
    return {
        "changed": False,
        "text": redact_for_strangers(
            "".join(f"==== {name}\n{text}\n" for name, text in parts.items())
        ),
    }


def main() -> None:
    run_module(AnsibleModule(argument_spec={}, supports_check_mode=True), act)


if __name__ == "__main__":
    main()
