#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.host.ledger import Ledger
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: conda_link
short_description: Show the environment to an existing conda
description:
  - An environment of that name which is there already is left alone.
options:
  conda_dir:
    description: That conda's base directory.
    type: path
    required: true
  environment:
    description: Our environment.
    type: path
    required: true
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: Let `conda activate optireduce` work, where the inventory names a conda
  shorttail.cluster.conda_link:
    conda_dir: "{{ shorttail_plan.conda_dir }}"
    environment: /opt/shorttail/conda/envs/optireduce
  when: shorttail_plan.conda_dir is not none
"""


def act(params: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    link = Path(params["conda_dir"], "envs", Path(params["environment"]).name)
    if link.is_symlink() or not link.exists():
        ledger.link(str(link), params["environment"])
    return ledger.result()


def main() -> None:
    options = {
        "conda_dir": {"type": "path", "required": True},
        "environment": {"type": "path", "required": True},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    run_module(module, lambda: act(module.params, Ledger(module.check_mode)))


if __name__ == "__main__":
    main()
