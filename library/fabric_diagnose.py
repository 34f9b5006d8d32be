#!/usr/bin/python
from __future__ import annotations

from pathlib import Path

from ..module_utils.core.module import AnsibleModule
from ..module_utils.core.refusal import Refusal, run_module
from ..module_utils.model.evidence import Finding
from ..module_utils.rdma import diagnose
from ..module_utils.rdma.probes import fabric_beside, read_file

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


def act(
    probes: str, cabling: dict[str, str] | None, earlier: str | None, slow_below: int | None
) -> dict[str, object]:
    if slow_below is not None and not 0 < slow_below <= 100:
        raise Refusal(f"slow_below is {slow_below}", "Use a percentage from 1 to 100")

    def findings(path: Path) -> list[Finding]:
        saved_cabling, saved_limit = fabric_beside(path)
        cables, limit = saved_cabling if cabling is None else cabling, slow_below or saved_limit
        return diagnose.findings(read_file(path), cables, limit / 100)

    found = findings(Path(probes))
    changes = diagnose.changes(findings(Path(earlier)), found) if earlier else {}
    return {"changed": False, "findings": found, **changes}


def main() -> None:
    options = {
        "probes": {"type": "path", "required": True},
        "cabling": {"type": "dict"},
        "earlier": {"type": "path"},
        "slow_below": {"type": "int"},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(**module.params))


if __name__ == "__main__":
    main()
