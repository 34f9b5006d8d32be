#!/usr/bin/python
from __future__ import annotations

from ..module_utils.host import environment
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module

DOCUMENTATION = r"""
module: node_environment
short_description: Give a node's later tasks an environment, without its secrets on their command lines
description:
  - Variables that hold a secret go into a file in C(/run) that only root reads, in check mode too.
  - Returns C(environment), with the other variables and one that leads this collection's modules to that file.
options:
  environment:
    description: The variables.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Hand over a token
  shorttail.cluster.node_environment:
    environment: {MIRROR_TOKEN: an-example}
"""


def main() -> None:
    options = {"environment": {"type": "dict", "required": True}}
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    given = module.params["environment"]
    run_module(module, lambda: {"changed": False, "environment": environment.hand_over(given)})


if __name__ == "__main__":
    main()
