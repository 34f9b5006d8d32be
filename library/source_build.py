#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.commands import LOG_DIRECTORY
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import run_module
from ..module_utils.stack.builder import USUAL_SECONDS, Build

DOCUMENTATION = r"""
module: source_build
short_description: Start or rejoin a compile, and wait a while for it
description:
  - Repeat the task until C(done). Returns C(progress) before that, and C(archive) and C(sha256) after.
options:
  name:
    description: What is being compiled.
    type: str
    required: true
  directory:
    description: Holds C(inputs.tar).
    type: path
    required: true
  script:
    description: The recipe, from the plan.
    type: str
    required: true
  wait:
    description: Seconds to wait in this call.
    type: int
    default: 20
  limit:
    description: Seconds after which the compile is ended.
    type: int
    default: 7200
"""

EXAMPLES = r"""
- name: Make a build directory
  ansible.builtin.tempfile:
    state: directory
  register: scratch

- name: Run a recipe that leaves a release.tar.gz
  shorttail.cluster.source_build:
    name: hello
    directory: "{{ scratch.path }}"
    script: echo hello > greeting && tar czf release.tar.gz greeting
  register: build
  until: build.done
  retries: 400
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    log = LOG_DIRECTORY / f"build-{params['name']}.log"
    build = Build(params["name"], Path(params["directory"]), log, params["limit"])
    return {"changed": True, **build.advance(params["script"], params["wait"])}


def main() -> None:
    options = {
        "name": {"type": "str", "required": True},
        "directory": {"type": "path", "required": True},
        "script": {"type": "str", "required": True},
        "wait": {"type": "int", "default": 20},
        "limit": {"type": "int", "default": USUAL_SECONDS},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=False)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
