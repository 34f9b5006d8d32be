"""Hands a second NIC to vfio-pci, and back. As a program, it binds the stored one at boot."""

from __future__ import annotations

import json
import shutil
import sys
import time
from pathlib import Path

from ..core import commands
from ..core.files import read_text
from ..core.refusal import Refusal
from ..model.facts import VfioBinding
from ..system import pci

STORED = "/etc/shorttail/second-nic.json"
DRIVER = "vfio-pci"
_SECONDS_FOR_ITS_DRIVER = 20


def directory(address: str) -> Path:
    return Path("/", pci.DEVICES, address)


def driver_of(address: str) -> str | None:
    return pci.link_name(directory(address) / "driver")


def _macs(address: str) -> list[str]:
    device = directory(address)
    return [
        read_text(each)
        for each in (*device.glob("net/*/address"), *device.glob("virtio*/net/*/address"))
    ]


def rebind(address: str, driver: str) -> None:
    """With "" for `driver`, the kernel chooses."""
    (directory(address) / "driver_override").write_text(f"{driver}\n")
    if driver_of(address):
        (directory(address) / "driver/unbind").write_text(address)
    Path("/sys/bus/pci/drivers_probe").write_text(address)


def bind(nic: VfioBinding) -> None:
    address = nic["address"]
    if driver_of(address) == DRIVER:
        return
    # PCI addresses move when cards do, and another port may by now be the way in.
    if nic["mac"] not in _macs(address):
        cause = f"The NIC at {address} does not have the MAC {nic['mac']}, so it is left alone"
        raise Refusal(cause, "Correct optireduce_device, and run `make deploy`")
    commands.must("Install the kernel's extra modules", "modprobe", DRIVER)
    rebind(address, DRIVER)
    if driver_of(address) != DRIVER:
        rebind(address, "")
        cause = f"vfio-pci did not take {address}"
        raise Refusal(cause, "Read `dmesg`, and check that the IOMMU is on")


def group_device(address: str) -> Path:
    return Path("/dev/vfio", str(pci.link_name(directory(address) / "iommu_group")))


def open_to(address: str, group: str) -> None:
    if commands.has("udevadm"):
        commands.system("udevadm", "settle", "--timeout=10")  # or udev would take it back
    shutil.chown(group_device(address), group=group)
    group_device(address).chmod(0o660)


def main() -> int:
    nic = json.loads(Path(STORED).read_text())
    end = time.monotonic() + _SECONDS_FOR_ITS_DRIVER
    while (
        driver_of(nic["address"]) != DRIVER and not _macs(nic["address"]) and time.monotonic() < end
    ):
        time.sleep(0.5)
    try:
        bind(nic)
        open_to(nic["address"], nic["group"])
    except (Refusal, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
