"""The root file system of a node: what a freshly installed Debian server has, and no more."""

from __future__ import annotations

import hashlib
import os
import shlex
from pathlib import Path

from module_utils.builds.mirrors import debian_mirrors
from module_utils.core.files import replacing

from .host import DEBIAN_KEYRING, as_root

USER = "trainer"
_PACKAGES = "systemd,systemd-sysv,dbus,openssh-server,sudo,python3,iproute2,ca-certificates"
_SITE_CERTIFICATES = "/usr/local/share/ca-certificates"
# These would reach through the container to settings of the host's kernel.
_MASKED_UNITS = "systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-modules-load.service systemd-pstore.service"
# So that the package lock is free and the CPUs are idle when a run is timed.
_MASKED_TIMERS = "apt-daily.timer apt-daily-upgrade.timer"
_SET_UP = f"""
set -e
useradd --create-home --shell /bin/bash {USER}
echo '{USER} ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/{USER}
echo 'PasswordAuthentication no' > /etc/ssh/sshd_config.d/keys-only.conf
rm -f /etc/ssh/ssh_host_*
systemctl mask {_MASKED_UNITS} {_MASKED_TIMERS}
update-ca-certificates
"""


def recipe(suite: str, more_packages: str = "") -> tuple[str, tuple[list[str], list[str]]]:
    """All that an image depends on; mmdebstrap's options; and its suite and mirror.

    Nodes use the host's mirror and trust its site's certificates, as servers there would.
    """
    mirror = debian_mirrors()[:1]  # with none, mmdebstrap takes Debian's own
    certificates = sorted(Path(_SITE_CERTIFICATES).rglob("*.crt"))
    packages = f"{_PACKAGES},{more_packages}".rstrip(",")
    inputs = repr([suite, mirror, packages, _SET_UP, [each.read_bytes() for each in certificates]])
    options = [
        "--mode=root",
        "--variant=apt",
        f"--include={packages}",
        f"--keyring={DEBIAN_KEYRING}",
    ]
    if certificates:
        options.append(f"--customize-hook=sync-in {_SITE_CERTIFICATES} {_SITE_CERTIFICATES}")
    options.append(f'--customize-hook=chroot "$1" sh -c {shlex.quote(_SET_UP)}')
    return inputs, (options, [suite, *mirror])


def root_file_system(cache: Path, suite: str) -> Path:
    inputs, (options, places) = recipe(suite)
    archive = cache / f"lab-{suite}-{hashlib.sha256(inputs.encode()).hexdigest()[:12]}.tar"
    if archive.exists():
        return archive

    print(f"Building the node image from Debian {suite} (about a minute)", flush=True)
    with replacing(archive) as partial:
        as_root(
            "mmdebstrap",
            *options,
            "--format=tar",
            places[0],
            str(partial),
            *places[1:],
            seconds=1800,
        )
        as_root("chown", f"{os.getuid()}:{os.getgid()}", str(partial))
    return archive
