#!/usr/bin/python
from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..module_utils.module import AnsibleModule
from ..module_utils.qos import intent
from ..module_utils.refusal import run_module
from ..module_utils.report import links
from ..module_utils.saved import read_json

DOCUMENTATION = r"""
module: fabric_links
short_description: Compare the two ends of every cable
description:
  - Runs on the controller. Returns the C(checks) C(qos.switch) and C(qos.link), their C(summary), and its C(unsettled) lines.
options:
  evidence:
    description: The file that M(fabric_switches) wrote.
    type: path
    required: true
  nics:
    description: For each node, the C(ports) that M(nic_qos) returned.
    type: dict
    default: {}
  intent:
    description: As the variable C(fabric_qos).
    type: dict
    default: {}
  vouched:
    description: The nodes whose switches need not be read.
    type: list
    elements: str
    default: []
  stand_ins:
    description: The switches that are models of the real thing.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Compare, from the switches' last reading
  shorttail.cluster.fabric_links:
    evidence: build/report/switches/evidence.json
  delegate_to: localhost
  become: false
  run_once: true
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    checks = links.checks(
        read_json(Path(params["evidence"]), "Run `make verify` again"),
        params["nics"],
        intent.parse(params["intent"]),
        params["vouched"],
        params["stand_ins"],
    )
    return {
        "changed": False,
        "checks": [asdict(each) for each in checks],
        "summary": links.lines(checks),
        "unsettled": links.lines([each for each in checks if each.status == "fail"]),
    }


def main() -> None:
    options = {
        "evidence": {"type": "path", "required": True},
        "nics": {"type": "dict", "default": {}},
        "intent": {"type": "dict", "default": {}},
        "vouched": {"type": "list", "elements": "str", "default": []},
        "stand_ins": {"type": "list", "elements": "str", "default": []},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
