"""Calls the module `python_packages` with `optireduce_packages` as it is read on the controller."""

from __future__ import annotations

from . import settings
from .action import Action, Result
from .variables import Variables


def on_node(action: Action, own: Variables, state: str, pins: list[str]) -> Result:
    arguments = {
        "state": state,
        "prefix": own["shorttail_prefix"],
        "requirements": settings.requirements(action.own),
        "pins": pins,
        "environment": own["shorttail_environment"],
    }
    if own["shorttail_bundle"]:
        arguments["bundle"] = f"{own['shorttail_work_dir']}/bundle"
    name = "shorttail.cluster.python_packages"
    return dict(action._execute_module(name, arguments, task_vars=action.own.raw))
