"""The base of our action plugins. They work in Ansible's own process, so no module is packed or started."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict, cast

from ansible.plugins.action import ActionBase
from ansible.release import __version__ as ansible_version

from ..module_utils.builds import mirrors
from ..module_utils.core.refusal import Refusal, result_of
from ..module_utils.model.plan import BasePlan, DeadNode, Plan
from .display import redact_from_now_on
from .variables import Variables, plain

Result = dict[str, Any]

# Ansible's main process imports an action before it forks the task. In a playbook that is not ours,
# that is the only time that any code of ours runs there.
redact_from_now_on()


class Run(TypedDict):
    """What preflight has noted of the run as a whole. The roles read it as `shorttail_controller`."""

    project: str
    cache: str
    report_dir: str
    run: str
    parts: list[str]
    purpose: str
    is_for_a_role: bool
    dead: dict[str, DeadNode]
    planned: int
    peers: dict[str, dict[str, str]]
    address_map: str


def _check_ansible() -> None:
    """Ansible itself only warns of `requires_ansible`. A worker of these can answer twice, which kills its reader."""
    if ansible_version in ("2.19.0", "2.19.1", "2.19.2", "2.19.3"):
        raise Refusal(
            f"ansible-core {ansible_version} can hang for ever between two plays",
            "Upgrade it to 2.19.4 or later",
        )


class Action(ActionBase):  # type: ignore[misc]
    _requires_connection = False
    act: Callable[..., Result]  # takes the task's arguments by name

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self.own = Variables(self._templar)

        def act() -> Result:
            _check_ansible()
            return self.act(**plain(dict(self._task.args)))

        return {"changed": False, "on_controller": not self._requires_connection, **result_of(act)}

    @property
    def controller(self) -> Run:
        return cast(Run, dict(self.own.raw["shorttail_controller"]))

    @property
    def plan(self) -> BasePlan:
        return cast(BasePlan, plain(self.own.raw["shorttail_plan"]))

    @property
    def plans(self) -> dict[str, Plan]:
        """In a run for the drivers alone, each is only a `BasePlan`."""
        return self.of_hosts("shorttail_plan")

    @property
    def cache(self) -> Path:
        return Path(self.controller["cache"])

    def go_online(self) -> list[str]:
        """Takes up the site's proxies, in this task's own process, and returns its Debian mirrors."""
        os.environ.update(
            {name: str(value) for name, value in self.own["shorttail_environment"].items()}
        )
        return [*filter(None, [self.own["shorttail_debian_mirror"]]), *mirrors.debian_mirrors()]

    def of_hosts(self, name: str, also_dropped: bool = False) -> dict[str, Any]:
        """A fact or a registered result, of each host that has it. `hostvars` would load all their variables."""
        facts = self._task.get_variable_manager()._nonpersistent_fact_cache
        hosts = self.own.raw["ansible_play_hosts_all"] if also_dropped else self.active
        return {host: plain(facts[host][name]) for host in hosts if name in facts.get(host, {})}

    def group(self, name: str) -> list[str]:
        return list(self.own.raw["groups"].get(name, []))

    @property
    def active(self) -> list[str]:
        """The play's hosts that have not dropped out."""
        return list(self.own.raw["ansible_play_hosts"])

    @property
    def in_limit(self) -> list[str]:
        inventory = self._task.get_variable_manager()._inventory
        return [host.name for host in inventory.get_hosts("all", ignore_restrictions=True)]

    def variables_of(self, host: str, in_play: bool = True) -> Variables:
        """With `in_play`, as this task would have them there. `hostvars` lacks a play's and a role's."""
        manager = self._task.get_variable_manager()
        scope = {"play": self._task.get_play(), "task": self._task} if in_play else {}
        # Given, since Ansible would list the hosts anew for each of them.
        hosts = {"_hosts": self.active, "_hosts_all": self.own.raw["ansible_play_hosts_all"]}
        found = manager.get_vars(host=manager._inventory.get_host(host), **scope, **hosts)
        return Variables(self._templar.copy_with_new_env(available_variables=found))
