"""The Linux capabilities that DPDK may need."""

from __future__ import annotations

NUMBERS = {"net_admin": 12, "net_raw": 13, "ipc_lock": 14, "perfmon": 38, "bpf": 39}


def for_setpriv(names: list[str]) -> str:
    """That of Debian 11 knows the capabilities of Linux 5.8 only by number."""
    newer = NUMBERS["perfmon"]
    return " ".join(name if NUMBERS[name] < newer else f"cap_{NUMBERS[name]}" for name in names)
