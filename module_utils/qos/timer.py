"""A change on the port that carries SSH undoes itself, unless the controller confirms it."""

from __future__ import annotations

import json

from ..core import commands
from ..core.files import write_text
from ..core.refusal import Refusal
from ..plan.model import management_ports
from ..system import links, units
from ..system.ledger import Ledger
from . import apply
from .model import Settings
from .nic import Nic

_TIMER = "shorttail-qos-revert"


def ways_in() -> list[str]:
    return management_ports(links.survey())


def arm(ledger: Ledger, changing: list[tuple[Nic, Settings]], seconds: int) -> bool:
    """Only if one of the ports carries SSH, which is returned. Each comes with what it has now."""
    if not changing or not {port.name for port, _ in changing} & set(ways_in()):
        return False
    lines = dict(line.split("=", 1) for line in units.boot_program(ledger, apply).splitlines())
    ports = {port.name: port.snapshot(found) for port, found in changing}
    write_text(apply.UNCONFIRMED, json.dumps({"schema": 1, "ports": ports}))
    _disarm()
    later = [
        *commands.run_later(_TIMER, seconds),
        f"--working-directory={lines['WorkingDirectory']}",
    ]
    commands.must(
        "Nothing was changed. Check systemd", *later, *lines["ExecStart"].split(), "revert"
    )
    return True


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
