"""Reads one node. One that cannot be read is no failure here: the plan names them all together."""

from __future__ import annotations

from ansible.errors import AnsibleError

from ..module_utils.core.refusal import Refusal
from ..module_utils.core.shapes import checked
from ..module_utils.model.facts import Facts
from ..plugin_utils import settings
from ..plugin_utils.action import Action, Result
from ..plugin_utils.variables import plain


class ActionModule(Action):
    _requires_connection = True

    def act(self, peer: str = "") -> Result:
        """A `peer` is a node outside the limit, to which the task is delegated."""
        own = self.variables_of(peer) if peer else self.own
        settings.check_all(own)
        arguments = {"prefix": own["shorttail_prefix"], "work_dir": own["shorttail_work_dir"]}
        if not peer:
            arguments.update(
                users=own["optireduce_users"],
                firmware=bool(own["mlnx_ofed_firmware"]),
                conda_dir=own["conda_dir"].strip(),
                environment=own["shorttail_environment"],
            )
        try:
            result = self._execute_module(
                "shorttail.cluster.node_facts", arguments, task_vars=self.own.raw
            )
            if "node" in result:
                checked(Facts, plain(result["node"]), "Its discovery")
        except Refusal as refusal:
            result = {"msg": refusal.cause}
        except AnsibleError as error:
            result = {"msg": str(error)}
        return {
            "facts": result.get("node"),
            "error": f"{result.get('msg', '')}\n{result.get('module_stderr', '')}".strip(),
            "environment": result.get("environment", {}),
            "ansible_facts": result.get("ansible_facts", {}),  # the Python that was found
        }
