#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.bundle import archive, making, needs
from ..module_utils.files import sha256_of
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module
from ..module_utils.stack import mirrors

DOCUMENTATION = r"""
module: bundle
short_description: Make an offline bundle, or check one
description:
  - Runs on the controller.
options:
  state:
    description:
      - C(planned) returns the C(orders) of one node of each kind, for M(bundle_packages). C(made) writes the file.
      - C(checked) names every file that is missing or altered, puts the sources in the cache, and returns the C(sha256) and each node's C(orders).
    type: str
    choices: [planned, made, checked]
    required: true
  path:
    description: The bundle.
    type: path
    required: true
  plans:
    description: Each node's plan.
    type: dict
    required: true
  project:
    description: The root of the checkout or collection.
    type: path
    required: true
  cache:
    description: The cache directory on the controller.
    type: path
    required: true
  debian_mirror:
    description: Tried before the mirrors that the controller is configured with.
    type: str
  channel:
    description: A mirror of conda-forge. By default, the one that the controller is configured with.
    type: str
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: See which packages a bundle for this node would start from
  shorttail.cluster.bundle:
    state: planned
    path: shorttail-bundle.tar
    plans: "{{ {inventory_hostname: shorttail_plan} }}"
    project: "{{ shorttail_controller.project }}"
    cache: "{{ shorttail_controller.cache }}"
  delegate_to: localhost
  become: false
  run_once: true
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    path, project, cache = (Path(params[name]) for name in ("path", "project", "cache"))
    plans = params["plans"]
    orders = {name: needs.orders(plan) for name, plan in plans.items()}
    if params["state"] == "checked":
        needs.check(archive.check(path), plans, project)
        archive.extract(path, cache, lambda name: name.startswith("sources/"))
        return {"changed": False, "sha256": sha256_of(path), "orders": orders}
    kinds = {repr((plan["system"], orders[name])): name for name, plan in reversed(plans.items())}
    if params["state"] == "planned":
        needs.vendors(plans.values())  # refuses before anything is downloaded
        return {"changed": False, "orders": {name: orders[name] for name in kinds.values()}}
    collected = [
        {"os": plans[name]["os"], "path": f"{cache}/packages-{name}.tar"} for name in kinds.values()
    ]
    candidates = [*filter(None, [params["debian_mirror"]]), *mirrors.debian_mirrors()]
    count = making.make(
        path, list(plans.values()), collected, project, cache, candidates, params["channel"] or ""
    )
    for each in collected:
        Path(each["path"]).unlink()
    return {
        "changed": True,
        "components": count,
        "mib": path.stat().st_size >> 20,
        "sha256": sha256_of(path),
    }


def main() -> None:
    options = {
        "state": {"type": "str", "choices": ["planned", "made", "checked"], "required": True},
        **{name: {"type": "path", "required": True} for name in ("path", "project", "cache")},
        "plans": {"type": "dict", "required": True},
        "debian_mirror": {"type": "str"},
        "channel": {"type": "str", "no_log": True},
    }
    module = AnsibleModule(argument_spec=options)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
