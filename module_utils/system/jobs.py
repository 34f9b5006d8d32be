"""Work that a reboot, a driver change or a bounced link would harm."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from ..core.files import read_text

_RUNTIME_UDP_PORTS = range(11000, 11065)
_DEVICES = re.compile(r"/dev/(nvidia-uvm$|infiniband/uverbs|vfio/\d)")
_LAUNCHERS = re.compile(
    r"(^|[/\0])(torchrun|(torch\.distributed\.(run|launch))|optireduce\.torchrun|mpirun|mpiexec"
    r"|orted|prted|pbs_demux)(\0|$)|^slurmstepd: \[\d"
)
# These hold a device for as long as the node is up. The kernel cuts a name at 15 characters.
_DAEMONS = {
    "nvidia-persiste",
    "nv-fabricmanage",
    "nv-hostengine",
    "dcgm-exporter",
    "ibacm",
    "srp_daemon",
    "rdma-ndd",
    "shorttail-rdma",  # our own probe, left by a run that was interrupted
}


def runtime_is_running(udp_table: str) -> bool:
    bound = (int(line.split()[1].rpartition(":")[2], 16) for line in udp_table.splitlines()[1:])
    return any(port in _RUNTIME_UDP_PORTS for port in bound)


def _holds_a_device(process: Path) -> bool:
    with contextlib.suppress(OSError):  # it has ended, or it is not ours to read
        for descriptor in (process / "fd").iterdir():
            with contextlib.suppress(OSError):
                if _DEVICES.match(os.readlink(descriptor)):
                    return True
    return False


def running(root: Path = Path("/")) -> list[str]:
    found = []
    for process in sorted(root.glob("proc/[0-9]*")):
        name = read_text(process / "comm")
        if name not in _DAEMONS and (
            _LAUNCHERS.search(read_text(process / "cmdline")) or _holds_a_device(process)
        ):
            found.append(f"{name} ({process.name})")
    if not found and runtime_is_running(read_text(root / "proc/net/udp")):
        return ["an OptiReduce job"]
    return found
