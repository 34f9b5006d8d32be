from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.vault import EncryptedString
from ansible.plugins.callback import CallbackBase
from ansible.template import Templar

from ..module_utils.core import redaction
from ..plugin_utils.display import redact_from_now_on

DOCUMENTATION = r"""
name: redact
type: aggregate
short_description: Keep passwords, tokens and signed URLs out of all that Ansible prints and logs
description:
  - It works beside any other callback and at any verbosity.
  - The collection's playbooks load it themselves. For a playbook of your own, name it in C(callbacks_enabled).
"""

# The variables that are worth working out, when they are templates.
_CARRIERS = ("environment", "proxy", "mirror", "channel", "tarball", "versions", "arguments")
_hosts_read: set[str] = set()  # by any instance


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "redact"

    def __init__(self) -> None:
        super().__init__()
        redact_from_now_on()
        os.environ["SHORTTAIL_REDACTS"] = "1"  # without it, our roles hide whole results from -v

    def v2_playbook_on_play_start(self, play: Any) -> None:
        manager = play.get_variable_manager()
        hosts = manager._inventory.get_hosts(ignore_limits=True, ignore_restrictions=True)
        # A host's own variables are read once, and with one host each play's.
        for host in [each for each in hosts if each.name not in _hosts_read] or hosts[:1] or [None]:
            _hosts_read.add(getattr(host, "name", ""))
            with contextlib.suppress(AnsibleError):  # the first task says what is wrong
                # Given, since Ansible would list all hosts anew for each of them.
                alone = dict.fromkeys(("_hosts", "_hosts_all"), [host.name] if host else [])
                variables = manager.get_vars(play, host, include_hostvars=False, **alone)
                self._learn(variables, play.get_loader())
        redaction.learn(play.environment, "environment")

    def _learn(self, variables: dict[str, Any], loader: Any) -> None:
        templar = Templar(loader, variables)
        for name, value in variables.items():
            if name.startswith("_") or name in ("vars", "groups", "ansible_facts"):
                continue
            self._hide_vaulted(value)
            if redaction.is_secret_name(name) or name.lower().endswith(_CARRIERS):
                with contextlib.suppress(AnsibleError):  # what cannot be worked out is not printed
                    value = templar.template(value)
            redaction.learn(value, name)

    def _hide_vaulted(self, value: object) -> None:
        if isinstance(value, EncryptedString):
            with contextlib.suppress(AnsibleError):
                redaction.hide(str(value))
        elif isinstance(value, (Mapping, list)):
            for each in value.values() if isinstance(value, Mapping) else value:
                self._hide_vaulted(each)
