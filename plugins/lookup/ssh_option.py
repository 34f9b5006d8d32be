"""The lookup `ssh_option`."""

from __future__ import annotations

from typing import Any

from ansible import constants
from ansible.plugins.lookup import LookupBase

DOCUMENTATION = r"""
name: ssh_option
short_description: Internal to Shorttail. A host's C(ssh_args) or C(pipelining), with what our runs need of them
description: Pipelining is on unless the site has set it, and SSH notices a dead node within a minute.
"""

# Without this, SSH waits for hours for a node that has lost its power under a task.
_KEEP_ALIVE = "-o ServerAliveInterval=15 -o ServerAliveCountMax=4"


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Any = None, **_: Any) -> list[Any]:
        value, origin = constants.config.get_config_value_and_origin(
            terms[0], plugin_type="connection", plugin_name="ssh", variables=variables
        )
        if terms[0] == "pipelining":
            return [value or origin == "default"]
        return [value if "ServerAlive" in value else f"{value} {_KEEP_ALIVE}"]
