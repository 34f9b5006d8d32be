"""Locked memory, which RDMA and vfio need for every buffer that the NIC touches."""

from __future__ import annotations

import resource
from pathlib import Path

from ..core import commands
from ..core.files import read_text
from . import units
from .ledger import Ledger

_CAP_SYS_RESOURCE = 24
_SERVICES = "[Manager]\nDefaultLimitMEMLOCK=infinity\n"
# Last in order, so that they win. A wildcard does not cover root on Debian.
_FILES = {
    "/etc/security/limits.d/99-shorttail.conf": "* - memlock unlimited\nroot - memlock unlimited\n",
    "/etc/systemd/system.conf.d/99-shorttail.conf": _SERVICES,
    "/etc/systemd/user.conf.d/99-shorttail.conf": _SERVICES,
}
_ASK = "ulimit -l"


def can_be_lifted(capability_bound: int) -> bool:
    """Where it cannot, as in a container, pam_limits may turn every login away for trying."""
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] == resource.RLIM_INFINITY:
        return True
    owns_machine = read_text(Path("/proc/self/uid_map")).split() in ([], ["0", "0", "4294967295"])
    return owns_machine and bool(capability_bound >> _CAP_SYS_RESOURCE & 1)


def lift(ledger: Ledger) -> None:
    written = [ledger.write(path, units.HEADER + text) for path, text in _FILES.items()]
    if any(written) and not ledger.check_mode:
        units.reload()


def measure(user: str) -> dict[str, str]:
    """In KiB or "unlimited": what that user gets in a new login, and in a new service."""
    ways = {
        "login": ("runuser", "--login", "--shell=/bin/sh", f"--command={_ASK}", "--", user),
        "service": (
            *("systemd-run", "--quiet", "--wait", "--pipe", "--collect", f"--uid={user}"),
            *("/bin/sh", "-c", _ASK),
        ),
    }
    answers = {way: commands.system(*command).output.split() for way, command in ways.items()}
    return {way: words[-1] if words else "unknown" for way, words in answers.items()}
