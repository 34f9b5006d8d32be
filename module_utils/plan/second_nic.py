"""The two-NIC mode: which NIC is DPDK's own, and whether vfio-pci takes it from the kernel."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..model.facts import PciFunction, Port, VfioBinding
from ..model.hardware import MELLANOX
from .model import Host, Notes

VFIO = "vfio-pci"
_PCI_ADDRESS = re.compile(r"([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_MAC = re.compile(r"([0-9a-f]{2}:){5}[0-9a-f]{2}")


@dataclass(frozen=True)
class SecondNic:
    name: str | None  # the kernel's, even if that is in the past
    mac: str
    function: PciFunction | None
    port: Port | None = None  # None while vfio-pci holds it


def _taken(host: Host, device: str, address: str, notes: Notes) -> SecondNic | None:
    """One that the kernel has no port for. If we bound it, the node remembers what it was."""
    bound = host.facts["ledger"]["second_nic"].values()
    ours = next(
        (each for each in bound if each["address"] == address or each["name"] == device), None
    )
    address = ours["address"] if ours else address
    function = next((each for each in host.facts["pci_nics"] if each["address"] == address), None)
    given = host.settings["optireduce_device_mac"].strip().lower().replace("-", ":")
    mac = ours["mac"] if ours else given
    if not function:
        kind = "PCI network function" if _PCI_ADDRESS.fullmatch(device.lower()) else "port"
        cause = f"optireduce_device is '{device}', but there is no such {kind}"
        remedy = f"Choose from: {', '.join(host.ports)}"
    elif function["driver"] != VFIO or function["vendor"] == MELLANOX:
        cause = f"the second NIC {address} has no kernel port and is bound to {function['driver'] or 'no driver'}"
        remedy = (
            "A ConnectX must stay on mlx5_core; bind any other NIC to its own driver or to vfio-pci"
        )
    elif not _MAC.fullmatch(mac):
        cause = f"the MAC of {address} cannot be read while vfio-pci holds it"
        remedy = 'Set optireduce_device_mac for this host, in quotes, as in "00:00:5e:00:53:01"'
    elif ours:
        return SecondNic(ours["name"], mac, {**function, "driver": ours["driver"]})
    else:
        return SecondNic(None, mac, function)
    notes.refuse(host.name, cause, remedy)
    return None


def find(host: Host, notes: Notes) -> SecondNic | None:
    device = host.settings["optireduce_device"].strip()
    if not device or host.settings["optireduce_datapath"] == "udp":
        return None
    address = device.lower() if device.count(":") > 1 else f"0000:{device.lower()}"
    by_address = (
        each
        for each in host.facts["ports"]
        if each["pci"] and each["pci"]["address"] == address and not each["kind"]
    )
    if port := host.ports.get(device) or next(by_address, None):
        return SecondNic(port["name"], port["mac"], port["pci"], port)
    return _taken(host, device, address, notes)


def _why_not_vfio(host: Host, port: Port) -> str | None:
    function = port["pci"]
    users = [each["name"] for each in host.facts["ports"] if each["parent"] == port["name"]]
    if not function or port["kind"]:
        return "it is no PCI device"
    if function["vendor"] == MELLANOX:
        return "DPDK reaches a ConnectX through mlx5_core, which has to stay"
    if port["addresses"] or port["global_ipv6"] or port["master"] or users:
        return f"the kernel uses it for {[*port['addresses'], *port['global_ipv6'], *users, port['master']][0]}"
    if not function["iommu_group"]:
        return "the IOMMU is off (turn it on in the BIOS, and boot with intel_iommu=on iommu=pt)"
    if function["iommu_peers"]:
        return f"it shares an IOMMU group with {', '.join(function['iommu_peers'])}"
    has_driver = function["driver"] in host.table["dpdk"]["takes_over"]
    if not has_driver and not host.settings["dpdk_extra_drivers"]:
        return f"the table has no DPDK driver for {function['driver']}"
    return None


def _may_bind(host: Host, port: Port, notes: Notes) -> bool:
    driver, name = host.settings["optireduce_device_driver"], port["name"]
    if name in host.management_ports:
        cause = f"optireduce_device is {name}, the management port"
        notes.refuse(host.name, cause, "Choose a port on the fabric")
        return False
    obstacle = _why_not_vfio(host, port) or ("a job is running" if host.is_spared else None)
    if obstacle and driver == VFIO:
        cause = f"{name} cannot be bound to vfio-pci: {obstacle}"
        notes.refuse(host.name, cause, "This works: optireduce_device_driver: kernel")
    elif obstacle and driver == "auto" and port["pci"] and port["pci"]["vendor"] != MELLANOX:
        cause = f"the second NIC {name} stays with the kernel, on AF_XDP, because {obstacle}"
        notes.warn(host.name, cause, "Set optireduce_device_driver: kernel to agree")
    return not obstacle and driver != "kernel"


def binding(host: Host, nic: SecondNic, notes: Notes) -> VfioBinding | None:
    """What the node is to keep on vfio-pci. None if the kernel keeps the NIC."""
    if not nic.port and host.settings["optireduce_device_driver"] == "kernel":
        cause = "optireduce_device_driver is kernel, but vfio-pci holds the second NIC"
        notes.refuse(host.name, cause, "Deploy once without optireduce_device, which gives it back")
    if (nic.port and not _may_bind(host, nic.port, notes)) or not nic.function:
        return None
    return {
        "address": nic.function["address"],
        "mac": nic.mac,
        "name": nic.name,
        "driver": nic.function["driver"],
        "group": "optireduce",
    }


def dpdk_drivers(host: Host) -> list[str]:
    nic = find(host, Notes())
    bound = binding(host, nic, Notes()) if nic else None
    derived = host.table["dpdk"]["takes_over"].get(bound["driver"] or "") if bound else None
    return sorted({*host.settings["dpdk_extra_drivers"], *filter(None, [derived])})


def check_stranded(host: Host, notes: Notes) -> None:
    for nic in host.facts["pci_nics"]:
        is_taken = nic["driver"] in (VFIO, "uio_pci_generic", "igb_uio")
        if nic["vendor"] == MELLANOX and not nic["virtual"] and is_taken:
            cause = f"the ConnectX {nic['address']} is bound to {nic['driver']}, where neither RDMA nor DPDK can use it"
            remedy = f"Unless a guest has it, run `driverctl unset-override {nic['address']}`"
            notes.warn(host.name, cause, remedy)
