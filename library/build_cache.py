#!/usr/bin/python
from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.files import digest_of, sha256_of
from ..module_utils.module import AnsibleModule
from ..module_utils.refusal import Refusal, run_module
from ..module_utils.stack.cache import CachedBuild

DOCUMENTATION = r"""
module: build_cache
short_description: Look up, prepare or keep a build on the controller
description:
  - Returns C(archive), C(inputs) and C(incoming), which are paths, and C(sha256) if the build is there.
  - With I(pack), packs the build's inputs. With I(sha256), checks and keeps the incoming build.
options:
  cache:
    description: The cache directory on the controller.
    type: path
    required: true
  release:
    description: The release, from the plan.
    type: dict
    required: true
  project:
    description: The root of the checkout or collection.
    type: path
    required: true
  pack:
    description: Pack the build's inputs.
    type: bool
    default: false
  source:
    description: With I(pack), the fetched upstream source, if the release has one.
    type: path
  submodules:
    description: With I(pack), the path of each fetched submodule, by its name.
    type: dict
    default: {}
  sha256:
    description: The hash that the builder reported.
    type: str
"""

EXAMPLES = r"""
- name: Plan
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight

- name: Look for DPDK
  shorttail.cluster.build_cache:
    cache: "{{ shorttail_controller.cache }}"
    project: "{{ shorttail_controller.project }}"
    release: "{{ shorttail_plan.releases.dpdk }}"
  delegate_to: localhost
  become: false
  run_once: true
"""


def act(params: dict[str, Any]) -> dict[str, Any]:
    release = params["release"]
    build = CachedBuild(Path(params["cache"]), f"{release['name']}-{release['key']}")
    if params["pack"]:
        project = Path(params["project"])
        others = {f"source-{name}": Path(path) for name, path in params["submodules"].items()}
        for number, patch in enumerate(release["patches"]):
            others[f"patches/{number:04}/{Path(patch['path']).name}"] = Path(patch["path"])
        source = Path(params["source"]) if params["source"] else None
        build.pack_inputs(source, project, release["inputs"], others)
        # Otherwise the build would be kept under a key that is not its own.
        if digest_of(project, release["inputs"]) != release["inputs_digest"] or any(
            sha256_of(Path(patch["path"])) != patch["sha256"] for patch in release["patches"]
        ):
            cause = f"The sources of {release['name']} were edited during this run"
            raise Refusal(cause, "Run the same command again")
    if params["sha256"]:
        build.accept(params["sha256"])
    paths = {name: str(getattr(build, name)) for name in ("archive", "inputs", "incoming")}
    return {
        "changed": bool(params["pack"] or params["sha256"]),
        "sha256": build.sha256(),
        **paths,
    }


def main() -> None:
    options = {
        "cache": {"type": "path", "required": True},
        "release": {"type": "dict", "required": True},
        "project": {"type": "path", "required": True},
        "pack": {"type": "bool", "default": False},
        "source": {"type": "path"},
        "submodules": {"type": "dict", "default": {}},
        "sha256": {"type": "str"},
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=False)
    run_module(module, lambda: act(module.params))


if __name__ == "__main__":
    main()
