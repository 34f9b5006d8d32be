#!/usr/bin/python
from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ..module_utils.files import digest_of, sha256_of, write_text
from ..module_utils.host.facts import identity
from ..module_utils.module import AnsibleModule
from ..module_utils.plan import (
    cluster,
    inventory,
    model,
    original,
    pytorch,
    rails,
    software,
    tables,
    version_table,
)
from ..module_utils.qos.runs import new_run
from ..module_utils.refusal import run_module
from ..module_utils.stack.cache import cached_identities

DOCUMENTATION = r"""
module: cluster_plan
short_description: Work out what each host gets, or every reason to refuse
description:
  - Runs on the controller. Where the fabric is ambiguous, it writes a proposal to edit.
options:
  readings:
    description: For each node in inventory order, its name, selected, wishes, and facts or error.
    type: list
    elements: dict
    required: true
  table:
    description: The version table.
    type: dict
    required: true
  additions:
    description: The inventory's additions to the table.
    type: raw
  variables:
    description: For each variable that is set, the hosts that have it. Those that look like a misspelling are reported.
    type: dict
    default: {}
  parts:
    description: The parts that this run will install.
    type: list
    elements: str
    required: true
  project:
    description: The root of the checkout or collection.
    type: path
    required: true
  build_dir:
    description: The controller's build directory.
    type: path
    required: true
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: Read the node
  shorttail.cluster.node_facts:
    prefix: /opt/shorttail
    work_dir: /var/cache/shorttail
  register: reading

- name: See what it would get as a cluster of one
  shorttail.cluster.cluster_plan:
    readings:
      - {name: "{{ inventory_hostname }}", selected: true, facts: "{{ reading.node }}", wishes: "{{ shorttail_settings }}"}
    table: "{{ lookup('file', shorttail_controller.project ~ '/files/versions.yml') | from_yaml }}"
    parts: [dpdk, conda, runtime]
    project: "{{ shorttail_controller.project }}"
    build_dir: build
  delegate_to: localhost
  become: false
  run_once: true
"""


def _misspelt(variables: dict[str, list[str]], project: Path) -> list[dict[str, Any]]:
    specs = "".join(each.read_text() for each in project.glob("roles/*/meta/argument_specs.yml"))
    known = {
        *re.findall(r"(?m)^      (\w+):$", specs),
        *original.NAMES,
        "shorttail_node_environment",
    }
    return [
        {
            "hosts": variables[name],
            "cause": f"the variable {name} is none of Shorttail's, and has no effect",
            "remedy": f"If you meant {ours}, rename it",
        }
        for name, ours in inventory.misspelt(variables, known).items()
    ]


def act(params: dict[str, Any]) -> dict[str, Any]:
    build_dir, project, readings = (
        Path(params["build_dir"]),
        Path(params["project"]),
        params["readings"],
    )
    table = version_table.extended(params["table"], params["additions"])
    digests = {name: digest_of(project, paths) for name, paths in software.INPUTS.items()}
    digests.update({lock: sha256_of(project / lock) for lock in software.locks(table)})
    digests.update(pytorch.patch_digests(readings))
    cached = cached_identities(build_dir / "cache")
    plan = cluster.plan(readings, table, digests, params["parts"], cached, identity())
    plan["cautions"] += _misspelt(params["variables"], project)
    drafts = plan.pop("drafts")
    overview = tables.plan_table(drafts, plan["cautions"], plan["problems"])
    if plan["proposal"]:
        path = build_dir / "fabric_rails.proposal.yml"
        write_text(path, rails.proposal_text(plan["proposal"]))
        overview.append(f"{path} has a proposal to edit and copy to group_vars/gpu_nodes.yml.")
    refused = {name for problem in plan["problems"] for name in problem["hosts"]}
    return {
        "changed": False,
        **plan,
        "run": new_run(),
        "overview": overview,
        "status": tables.status_table(readings, drafts)
        + [model.sentence(each) for each in plan["problems"]]
        + [line for line in overview if line.startswith("stand-in")],
        "to_rehearse": {
            name: draft["stack"]["orders"]
            for name, draft in drafts.items()
            if draft["stack"]["orders"] and name not in refused
        },
    }


def main() -> None:
    options = {
        "readings": {"type": "list", "elements": "dict", "required": True},
        "table": {"type": "dict", "required": True},
        "variables": {"type": "dict", "default": {}},
        "additions": {"type": "raw"},
        "parts": {"type": "list", "elements": "str", "required": True},
        "project": {"type": "path", "required": True},
        "build_dir": {"type": "path", "required": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
