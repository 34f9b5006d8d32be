"""The vars plugin beside the playbooks. It runs before Ansible's own, whose variables therefore win."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.group import Group
from ansible.plugins.vars import BaseVarsPlugin

from ..module_utils.core.refusal import Refusal
from . import variable_files


@functools.cache
def _variables(loader: Any, directory: str, kind: str, name: str) -> dict[str, Any]:
    """Those of the authors' layout. The usual files are only tried, so that a mistake names its file."""
    for path in loader.find_vars_files(f"{directory}/{kind}", name):
        variable_files.load(loader, Path(path))
    beside = variable_files.beside(Path(directory)) if kind == "group_vars" else None
    paths = loader.find_vars_files(str(beside), name) if beside else []
    return {
        key: value
        for path in paths
        for key, value in variable_files.load(loader, Path(path)).items()
    }


class VarsModule(BaseVarsPlugin):  # type: ignore[misc]
    is_stateless = True

    def get_vars(self, loader: Any, path: str, entities: Any) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for each in entities if isinstance(entities, list) else [entities]:
            kind = "group_vars" if isinstance(each, Group) else "host_vars"
            try:
                found.update(_variables(loader, path, kind, each.name))
            except Refusal as refusal:
                raise AnsibleError(str(refusal)) from None
        return found
