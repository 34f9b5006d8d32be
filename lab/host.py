"""Running things as root on the lab's host."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from module_utils.core import commands
from module_utils.core.refusal import Refusal

FOR_CONTAINERS = {
    "podman": "podman",
    "runc": "runc",
    "slirp4netns": "slirp4netns",
    "mmdebstrap": "mmdebstrap",
    "ip": "iproute2",
    "nft": "nftables",
    "ethtool": "ethtool",
    "nsenter": "util-linux",
    "ssh": "openssh-client",
    "gpg": "gpg",
    "gpg-agent": "gpg-agent",
}
FOR_MACHINES = {
    "qemu-system-x86_64": "qemu-system-x86",
    "qemu-img": "qemu-utils",
    "mkfs.ext4": "e2fsprogs",
    "mmdebstrap": "mmdebstrap",
    "ssh": "openssh-client",
}
FOR_SLOW_TESTS = {"chromium": "chromium", "tinyproxy": "tinyproxy-bin"}
FOR_ARM = {
    "aarch64-linux-gnu-g++": "g++-aarch64-linux-gnu",
    "qemu-aarch64": "qemu-user",
    "meson": "meson",
    "pkg-config": "pkg-config",
}
FOR_TESTS = {
    "yanglint": "libyang2-tools",
    "ibsim": "ibsim-utils",
    "opensm": "opensm",
    "iblinkinfo": "infiniband-diags",
}
DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_PATH = f"{commands.SYSTEM_PATH}:/usr/local/sbin:/usr/local/bin"


def as_root(
    *command: str, stdin: str = "", seconds: int = 120, check: bool = True
) -> subprocess.CompletedProcess[str]:
    """lab/possible.sh has asked for consent to sudo before any of this runs."""
    sudo = [] if os.geteuid() == 0 else ["sudo", "--preserve-env=http_proxy,https_proxy,no_proxy"]
    full = [*sudo, "env", f"PATH={_PATH}", "DEBIAN_FRONTEND=noninteractive", *command]
    what = f"`{' '.join([word for word in command if not word.startswith('-')][:2])}`"
    try:
        done = subprocess.run(
            full, input=stdin, capture_output=True, text=True, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        late = f"{what} had not finished after {seconds} s"
        raise Refusal(late, "Run the same command again") from None
    if check and done.returncode != 0:
        outcome = commands.Outcome(done.returncode, done.stdout + done.stderr)
        raise commands.failure(what, outcome, "Mend that, and run the same command again", None)
    return done


def has(program: str) -> bool:
    return shutil.which(program, path=_PATH) is not None


def install_tools(programs: dict[str, str]) -> None:
    missing = [package for program, package in programs.items() if not has(program)]
    if not Path(DEBIAN_KEYRING).exists():
        missing.append("debian-archive-keyring")
    if not missing:
        return
    if not has("apt-get"):
        raise Refusal(
            f"The lab needs {', '.join(missing)}", "Install them with this system's package tool"
        )
    print(f"Installing the lab's tools: {', '.join(missing)}", flush=True)
    patient = ("-o", "DPkg::Lock::Timeout=300")
    # One dead repository fails the update but need not hold these packages; the install decides.
    as_root("apt-get", "update", *patient, seconds=900, check=False)
    as_root(
        "apt-get", "install", "--yes", "--no-install-recommends", *patient, *missing, seconds=1800
    )
