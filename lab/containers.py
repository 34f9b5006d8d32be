"""One podman container, and commands in its network namespace."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass
from pathlib import Path

from module_utils.core.files import read_text

from .host import as_root

# crun refuses hybrid cgroups, and podman's default limits can exceed the host's hard ones.
PODMAN = ("podman", "--runtime=runc")
_LIMITS = ("--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096")
LABEL = "shorttail.lab"


@dataclass(frozen=True)
class Container:
    lab: str
    host: str

    @property
    def name(self) -> str:
        return f"{self.lab}-{self.host}"

    def _inspect(self, field: str) -> str | None:
        found = as_root(
            *PODMAN, "container", "inspect", "--format", f"{{{{{field}}}}}", self.name, check=False
        )
        return found.stdout.strip() if found.returncode == 0 else None

    def process(self) -> int | None:
        """None unless it is really running.

        podman does not notice when all was killed, and by now the id that it remembers may be
        that of a process on the host, whose network we must never enter.
        """
        pid, identity = self._inspect(".State.Pid"), self._inspect(".Id")
        if not pid or not identity or identity not in read_text(Path(f"/proc/{pid}/cgroup")):
            return None
        return int(pid) if read_text(Path(f"/proc/{pid}/cmdline")) else None  # a zombie has none

    def start(self, image: str, options: list[str], command: list[str]) -> int:
        if pid := self.process():
            return pid
        if self._inspect(".Id"):
            # One that was stopped keeps its disk. One whose monitor was killed cannot start again.
            as_root(*PODMAN, "start", self.name, check=False)
            if pid := self.process():
                return pid
            print(f"{self.host} cannot be restarted, so a bare one takes its place", flush=True)
            self.remove()
        identity = ["--name", self.name, "--hostname", self.host, "--label", f"{LABEL}={self.lab}"]
        as_root(
            *PODMAN,
            "run",
            "--detach",
            "--pull=never",
            *identity,
            *_LIMITS,
            *options,
            image,
            *command,
        )
        return int(self._inspect(".State.Pid") or 0)

    def remove(self) -> None:
        remove(self.name)

    def copy_in(self, source: Path, target: str) -> None:
        as_root(*PODMAN, "cp", str(source), f"{self.name}:{target}")

    def shell(self, script: str, seconds: int = 120) -> str:
        return as_root(
            *PODMAN, "exec", "--interactive", self.name, "sh", "-e", stdin=script, seconds=seconds
        ).stdout


def remove(*names: str) -> None:
    command = (*PODMAN, "rm", "--force", "--ignore", "--time", "0", *names)
    # For a container that was killed behind podman's back, the first try only tells podman so.
    if as_root(*command, seconds=600, check=False).returncode != 0:
        as_root(*command, seconds=600)


def in_network(pid: int, script: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    """With the host's own tools, so that the image needs none of them."""
    return as_root("nsenter", f"--net=/proc/{pid}/ns/net", "sh", "-e", stdin=script, check=check)
