#!/usr/bin/python
from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

from ..module_utils.benchmark import render, results
from ..module_utils.files import write_text
from ..module_utils.module import AnsibleModule
from ..module_utils.plan.model import some_of
from ..module_utils.plan.tables import aligned
from ..module_utils.refusal import run_module
from ..module_utils.report.render import BENCHMARK, write_page_again

DOCUMENTATION = r"""
module: benchmark_report
short_description: Write the benchmark's figures and verdict
description:
  - Runs on the controller. Writes C(benchmark.json) and three CSV files, adds to C(report.html), and returns a C(summary).
options:
  directory:
    description: Where the report goes. The first node's log is in C(logs) under it.
    type: path
    required: true
  plan:
    description: From M(benchmark_plan).
    type: dict
    required: true
  nodes:
    description: Each node's C(name), C(line_gbps), C(cores) and C(stand_in), in the order of their ranks.
    type: list
    elements: dict
    required: true
  notes:
    description: Sentences to show beside the figures.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: Write the figures of the last benchmark again, with a note
  shorttail.cluster.benchmark_report:
    directory: build/report
    plan: "{{ (lookup('file', 'build/report/benchmark.json') | from_json).plan }}"
    nodes: >-
      {%- set nodes = [] -%}
      {%- for name in ansible_play_hosts -%}
        {%- set _ = nodes.append(hostvars[name].shorttail_plan | combine({'name': name})) -%}
      {%- endfor -%}
      {{ nodes }}
    notes: [Measured before the new optics.]
  delegate_to: localhost
  become: false
  run_once: true
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    directory, nodes = Path(params["directory"]), params["nodes"]
    stand_ins = [node["name"] for node in nodes if node["stand_in"]]
    cluster = {
        "date": time.strftime("%Y-%m-%d"),
        "nodes": [node["name"] for node in nodes],
        "cores": min(node["cores"] for node in nodes),
        "line_gbps": min(node["line_gbps"] or 0 for node in nodes) or None,
        "notes": params["notes"]
        + ([f"Stand-ins for real machines: {some_of(stand_ins)}."] if stand_ins else []),
    }
    log = (directory / "logs" / f"{nodes[0]['name']}.log").read_text(errors="replace")
    found = results.of(log, params["plan"], cluster)
    write_text(directory / BENCHMARK, json.dumps(found, allow_nan=False) + "\n")
    for name, rows in (
        ("sweep", found["sweep"]),
        ("training", found["training"]),
        ("curves", render.curves(found["training"])),
    ):
        write_text(directory / f"{name}.csv", render.as_csv(rows))
    write_page_again(directory)
    tables = [
        line
        for table in render.tables(found)
        if table[1:]
        for line in (*aligned([row[:-1] for row in table]), "")
    ]
    return {
        "changed": False,
        "summary": [
            *tables,
            *render.description(found),
            "",
            *found["verdict"],
            f"Report: {directory}/report.html",
        ],
    }


def main() -> None:
    options = {
        "directory": {"type": "path", "required": True},
        "plan": {"type": "dict", "required": True},
        "nodes": {"type": "list", "elements": "dict", "required": True},
        "notes": {"type": "list", "elements": "str", "default": []},
    }
    module = AnsibleModule(argument_spec=options)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
