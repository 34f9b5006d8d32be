"""The disk, kernel and initramfs that every machine starts from."""

from __future__ import annotations

import hashlib
import os
import shlex
from pathlib import Path

from module_utils.core.files import digest_of

from .. import image
from ..host import as_root

_GUEST = Path(__file__).with_name("guest")
# Beyond a fresh server's, what would take minutes to install under emulation.
_PACKAGES = (
    "linux-image-amd64,udev,kmod,ethtool,tcpdump,perftest,lldpd,"
    "rdma-core,ibverbs-providers,ibverbs-utils,rdmacm-utils,infiniband-diags,libnuma1,libbpf1,libxdp1"
)
# The kernel's package would otherwise build a full initramfs that is only thrown away.
_NO_INITRAMFS_YET = (
    'chroot "$1" dpkg-divert --local --rename --add /usr/sbin/update-initramfs'
    ' && ln -s /bin/true "$1/usr/sbin/update-initramfs"'
)


def provide(cache: Path) -> Path:
    """Returns a directory with `disk`, `kernel` and `initramfs`."""
    recipe, arguments = image.recipe("bookworm", _PACKAGES)
    key = hashlib.sha256(f"{recipe} {digest_of(_GUEST, ['.'])}".encode()).hexdigest()[:12]
    directory = cache / f"lab-vms-{key}"
    if directory.exists():
        return directory

    print("Building the machines' image (a few minutes)", flush=True)
    partial = directory.with_suffix(".partial")
    root = partial / "root"
    # --one-file-system: an interrupted mmdebstrap may have left the host's /dev mounted there.
    remove = ("rm", "-rf", "--one-file-system")
    as_root(*remove, str(partial))
    partial.mkdir(parents=True)
    options, places = arguments
    hooks = [
        f"--essential-hook={_NO_INITRAMFS_YET}",
        f"--customize-hook=copy-in {shlex.quote(str(_GUEST))} /usr/local/src",
        '--customize-hook=chroot "$1" sh /usr/local/src/guest/set-up.sh',
    ]
    as_root("mmdebstrap", *options, *hooks, places[0], str(root), *places[1:], seconds=3600)
    as_root("mkfs.ext4", "-q", "-d", str(root), str(partial / "disk"), "12G", seconds=600)
    for name, pattern in {"kernel": "vmlinuz-*", "initramfs": "initrd.img-*"}.items():
        as_root("cp", str(next((root / "boot").glob(pattern))), str(partial / name))
    as_root(*remove, str(root))
    as_root("chown", "-R", f"{os.getuid()}:{os.getgid()}", str(partial))
    partial.rename(directory)
    return directory
