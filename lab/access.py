"""Reaching a lab over SSH, through ports on this machine's loopback."""

from __future__ import annotations

import contextlib
import socket
import subprocess
from pathlib import Path

from module_utils.core import commands


def free_ports(count: int, kind: int = socket.SOCK_STREAM) -> list[int]:
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.socket(type=kind)) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def public_key(key: Path) -> str:
    """Makes the pair if need be."""
    if not key.with_suffix(".pub").exists():
        key.unlink(missing_ok=True)
        command = [
            "ssh-keygen",
            "-q",
            "-t",
            "ed25519",
            "-N",
            "",
            "-C",
            "shorttail-lab",
            "-f",
            str(key),
        ]
        subprocess.run(command, check=True)
    return key.with_suffix(".pub").read_text().strip()


def ssh_command(directory: Path, name: str) -> list[str]:
    return ["ssh", "-F", str(directory / "ssh_config"), name]


def answers(directory: Path, name: str, command: str, seconds: int = 5) -> bool:
    words = [*ssh_command(directory, name), "-o", f"ConnectTimeout={seconds}", command]
    return commands.run(words, 2 * seconds).status == 0


def greets(port: int) -> bool:
    """For a switch, which runs no shell command."""
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 5) as link:
        return link.recv(4) == b"SSH-"
    return False
