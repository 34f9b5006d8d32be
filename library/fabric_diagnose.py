#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import Refusal, run_module
from ..module_utils.rdma import diagnose, probes

DOCUMENTATION = r"""
module: fabric_diagnose
short_description: The fewest faults that explain a set of probes
description:
  - Needs no cluster. Returns C(findings), as in the report, each with its kind of C(fault).
  - Where the evidence cannot choose, a finding has C(candidates). A measurement that is missing, impossible or unreadable is a finding.
options:
  probes:
    description: A JSON Lines file, such as the C(probes.jsonl) beside a report.
    type: path
    required: true
  cabling:
    description: A map from C(host/port) to its switch. By default, that of a C(fabric.json) beside the probes.
    type: dict
  earlier:
    description: An earlier run's probes. The result then also has the findings that are C(new), and those that are C(mended).
    type: path
  slow_below:
    description: The percentage of the best pairs' rate under which a pair is slow. By default, that file's, or 90.
    type: int
"""

EXAMPLES = r"""
- name: Diagnose a saved run
  shorttail.cluster.fabric_diagnose:
    probes: build/report/probes.jsonl
  delegate_to: localhost
  become: false
  run_once: true
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    if params["slow_below"] is not None and not 0 < params["slow_below"] <= 100:
        raise Refusal(f"slow_below is {params['slow_below']}", "Use a percentage from 1 to 100")

    def findings(path: str) -> list[dict[str, Any]]:
        given = {name: value for name, value in params.items() if value is not None}
        chosen: dict[str, Any] = {
            "cabling": {},
            "slow_below": 90,
            **probes.fabric_beside(Path(path)),
            **given,
        }
        return diagnose.findings(
            probes.read_file(Path(path)), chosen["cabling"], chosen["slow_below"] / 100
        )

    found = findings(params["probes"])
    return {
        "changed": False,
        "findings": found,
        **(diagnose.changes(findings(params["earlier"]), found) if params["earlier"] else {}),
    }


def main() -> None:
    options = {
        "probes": {"type": "path", "required": True},
        "cabling": {"type": "dict"},
        "earlier": {"type": "path"},
        "slow_below": {"type": "int"},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
