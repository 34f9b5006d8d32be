"""A change on the port that carries SSH undoes itself, unless the controller confirms it."""

from __future__ import annotations

import json
from typing import Any

from ..core import commands
from ..core.files import write_text
from ..core.refusal import Refusal
from ..plan.model import management_ports
from ..system import links, units
from ..system.ledger import Ledger
from . import apply

_TIMER = "shorttail-qos-revert"


def ways_in() -> list[str]:
    return management_ports(links.survey())


def arm(ledger: Ledger, ports: dict[str, dict[str, Any]], seconds: int) -> None:
    lines = dict(line.split("=", 1) for line in units.boot_program(ledger, apply).splitlines())
    write_text(apply.UNCONFIRMED, json.dumps({"schema": 1, "ports": ports}))
    _disarm()
    commands.must(
        "Nothing was changed. Check systemd",
        *(
            "systemd-run",
            "--quiet",
            "--collect",
            f"--unit={_TIMER}",
            f"--on-active={seconds}",
            "--timer-property=AccuracySec=1s",
        ),
        *(
            f"--working-directory={lines['WorkingDirectory']}",
            *lines["ExecStart"].split(),
            "revert",
        ),
    )


def _disarm() -> None:
    commands.system("systemctl", "stop", f"{_TIMER}.timer")  # there may be none


def keep(ledger: Ledger, seconds: int) -> None:
    if not apply.UNCONFIRMED.exists():
        raise Refusal(
            f"The change on the port that carries SSH was not confirmed within {seconds} s, so the node has undone it",
            "Check that its switch port agrees with fabric_qos, or raise nic_qos_revert_after",
        )
    if not ledger.check_mode:
        apply.UNCONFIRMED.unlink()
        _disarm()
