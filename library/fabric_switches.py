#!/usr/bin/python
from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..module_utils.files import write_text
from ..module_utils.module import AnsibleModule
from ..module_utils.qos.runs import new_run
from ..module_utils.refusal import run_module
from ..module_utils.switches import operations, switch
from ..module_utils.switches.fabric import Fabric

DOCUMENTATION = r"""
module: fabric_switches
short_description: What M(switch_qos) does, for all of an inventory's switches
description:
  - Runs on the controller. It reads all switches, finds the cabling by LLDP, and changes one switch first and then batches.
  - Returns C(summary), C(unsettled), and C(ready), which says for each node whether its switch ports agree with the intent.
options:
  state:
    description:
      - C(checked) and C(last_run) contact no switch. One refuses bad variables, and the other returns the C(run) that last changed a switch.
      - C(audited) changes nothing, and C(rolled_back) undoes I(run).
    type: str
    choices: [present, audited, checked, last_run, rolled_back]
    default: present
  switches:
    description: For each switch, the options of M(switch_qos).
    type: list
    elements: dict
    required: true
  selected:
    description: The switches that may be changed. By default all.
    type: list
    elements: str
  nodes:
    description: For each node, what M(fabric_announce) returned.
    type: dict
    default: {}
  node_intents:
    description: The nodes' values of C(fabric_qos).
    type: list
    elements: raw
    default: []
  cabling:
    description: As the variable C(fabric_cabling).
    type: dict
    default: {}
  run:
    description: The run's name.
    type: str
  batch:
    description: How many switches are changed at once, after the first.
    type: int
    default: 8
  directory:
    description: Where each switch's rendered configuration and settings sheet go, and C(evidence.json) for M(fabric_links).
    type: path
"""

EXAMPLES = r"""
- name: Check two leaves' settings, without contacting them
  shorttail.cluster.fabric_switches:
    state: checked
    switches:
      - {name: leaf1, platform: eos, ports: Ethernet1-8}
      - {name: leaf2, platform: sonic, ports: Ethernet0-28}
  delegate_to: localhost
  become: false
  run_once: true
"""


def act(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    # The way back must be open whatever has become of the intent.
    unneeded = {"intent": None} if params["state"] in ("last_run", "rolled_back") else {}
    switches = operations.switches_of(
        [{**each, **unneeded} for each in params["switches"]], params["node_intents"]
    )
    selected = None if params["selected"] is None else set(params["selected"])
    fabric = Fabric(
        switches, params["run"] or new_run(), params["nodes"], selected, params["batch"], check_mode
    )
    if params["state"] == "checked":
        return {"changed": False, "summary": operations.check(switches, params["cabling"])}
    if params["state"] == "last_run":
        return {"changed": False, "run": fabric.last_run()}
    if params["state"] == "rolled_back":
        return operations.roll_back(fabric)
    result = operations.converge(
        fabric, params["state"] == "present", params["cabling"], params["directory"]
    )
    # Not as a result: there Ansible would blank whatever holds a password, such as `cumulus` in cumulus01.
    evidence = {"schema": 1, **result.pop("evidence")}
    if params["directory"]:
        write_text(Path(params["directory"], "evidence.json"), json.dumps(evidence))
    return result


def main() -> None:
    options = {
        "state": {
            "type": "str",
            "choices": ["present", "audited", "checked", "last_run", "rolled_back"],
            "default": "present",
        },
        "switches": {
            "type": "list",
            "elements": "dict",
            "options": switch.OPTIONS,
            "required": True,
        },
        "selected": {"type": "list", "elements": "str"},
        "nodes": {"type": "dict", "default": {}},
        "node_intents": {"type": "list", "elements": "raw", "default": []},
        "cabling": {"type": "dict", "default": {}},
        "run": {"type": "str"},
        "batch": {"type": "int", "default": 8},
        "directory": {"type": "path"},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, module.check_mode))


if __name__ == "__main__":
    main()
