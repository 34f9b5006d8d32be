"""python3 -m module_utils.checks PLAN.json runs, with no Ansible, the checks that need only this node."""

from __future__ import annotations

import argparse
import json
import socket
from pathlib import Path

from ..core.refusal import Refusal
from ..core.saved import read_json
from ..model.evidence import Node
from ..node import facts
from . import catalog
from .cluster import Cluster
from .definition import NodeCheck

_EXITS = {"fail": 2, "untested": 3, "warn": 1}  # the first that is found decides


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plan", type=Path, help="this node's plan, as JSON")
    try:
        plan = read_json(parser.parse_args().plan, "Give this node's plan")
        own = facts.gather(plan["prefix"], plan["work_dir"], [], bool(plan["drivers"]["firmware"]))
    except Refusal as refusal:
        parser.exit(_EXITS["untested"], f"{refusal}\n")
    node: Node = {**catalog.read(plan), "name": socket.gethostname(), "plan": plan, "facts": own}
    local = (each for each in catalog.definitions().values() if isinstance(each, NodeCheck))
    checks = [check for each in local for check in each.run(Cluster([node]))]
    print(json.dumps({"checks": checks}, indent=1))
    statuses = {check["status"] for check in checks}
    parser.exit(next((code for status, code in _EXITS.items() if status in statuses), 0))


if __name__ == "__main__":
    main()
