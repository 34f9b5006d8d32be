"""What the role `verify` has gathered so far."""

from __future__ import annotations

from typing import Any

from .action import Action


class ProofAction(Action):
    def nodes(self) -> list[dict[str, Any]]:
        plans = self.of_hosts("shorttail_plan")
        return [
            {"name": host, "plan": plans[host], **evidence}
            for host, evidence in self.of_hosts("__verify_node").items()
        ]
