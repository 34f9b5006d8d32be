"""The two-NIC mode on a node: bound now, bound again at each boot, and given back on request."""

from __future__ import annotations

import grp
import json

from ..model.facts import VfioBinding
from ..system import units
from ..system.ledger import Ledger
from . import vfio

UNIT = "shorttail-second-nic.service"
_UNIT_TEXT = """\
[Unit]
Description=The second NIC on vfio-pci, for DPDK
After=systemd-udev-trigger.service
Before=network-online.target

[Service]
Type=oneshot
RemainAfterExit=yes
"""


def _is_open_to(address: str, group: str) -> bool:
    try:
        found = vfio.group_device(address).stat()
        return (found.st_gid, found.st_mode & 0o777) == (grp.getgrnam(group).gr_gid, 0o660)
    except (OSError, KeyError):
        return False


def converge(ledger: Ledger, nic: VfioBinding | None) -> None:
    for address in ledger.section("second_nic"):
        if not nic or address != nic["address"]:
            if vfio.driver_of(address) == vfio.DRIVER and ledger.did(f"- {address} on vfio-pci"):
                vfio.rebind(address, "")
            ledger.forget("second_nic", address)
    if not nic:
        units.withdraw(ledger, UNIT)
        ledger.withdraw(vfio.STORED)
        return
    address = nic["address"]
    if vfio.driver_of(address) != vfio.DRIVER and ledger.did(f"+ {address} on vfio-pci"):
        ledger.remember("second_nic", {address: nic})
        vfio.bind(nic)
    if not _is_open_to(address, nic["group"]) and ledger.did(f"~ {address} open to {nic['group']}"):
        vfio.open_to(address, nic["group"])
    ledger.write(vfio.STORED, json.dumps({"schema": 1, **nic}, indent=1, sort_keys=True))
    units.enable(ledger, UNIT, _UNIT_TEXT + units.boot_program(ledger, vfio))
