"""The two-NIC mode: which NIC is DPDK's own, and whether vfio-pci takes it from the kernel."""

from __future__ import annotations

import re
from typing import Any

from ..model.hardware import MELLANOX
from . import system
from .model import Host, Notes

VFIO = "vfio-pci"
_PCI_ADDRESS = re.compile(r"([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_MAC = re.compile(r"([0-9a-f]{2}:){5}[0-9a-f]{2}")


def _taken(host: Host, wish: str, address: str, notes: Notes) -> dict[str, Any] | None:
    """One that the kernel has no port for. If we bound it, the node remembers what it was."""
    ours: dict[str, Any] = next(
        (
            each
            for each in host.facts["ledger"]["second_nic"].values()
            if each["address"] == address or each["name"] == wish
        ),
        {},
    )
    address = ours.get("address", address)
    function = next((each for each in host.facts["pci_nics"] if each["address"] == address), None)
    mac = ours.get("mac") or str(
        host.settings.get("optireduce_device_mac") or ""
    ).strip().lower().replace("-", ":")
    if not function:
        kind = "PCI network function" if _PCI_ADDRESS.fullmatch(wish.lower()) else "port"
        known = ", ".join(each["name"] for each in host.facts["ports"])
        notes.refuse(
            host.name,
            f"optireduce_device is '{wish}', but there is no such {kind}",
            f"Choose from: {known}",
        )
    elif function["driver"] != VFIO or function["vendor"] == MELLANOX:
        cause = f"the second NIC {address} has no kernel port and is bound to {function['driver'] or 'no driver'}"
        notes.refuse(
            host.name,
            cause,
            "A ConnectX must stay on mlx5_core; bind any other NIC to its own driver or to vfio-pci",
        )
    elif not _MAC.fullmatch(mac):
        cause = f"the MAC of {address} cannot be read while vfio-pci holds it"
        notes.refuse(
            host.name,
            cause,
            'Set optireduce_device_mac for this host, in quotes, as in "00:00:5e:00:53:01"',
        )
    else:
        return {
            "name": None,
            "was": ours.get("name"),
            "mac": mac,
            "pci": {**function, "driver": ours.get("driver", VFIO)},
        }
    return None


def find(host: Host, notes: Notes) -> dict[str, Any] | None:
    """The second NIC as a port of the kernel's, or as a bare PCI function with `name` None."""
    wish = str(host.settings.get("optireduce_device") or "").strip()
    if not wish or host.settings.get("optireduce_datapath") == "udp":
        return None
    address = wish.lower() if wish.count(":") > 1 else f"0000:{wish.lower()}"
    by_address = (
        each
        for each in host.facts["ports"]
        if each["pci"] and each["pci"]["address"] == address and not each["kind"]
    )
    return host.port(wish) or next(by_address, None) or _taken(host, wish, address, notes)


def _why_not_vfio(host: Host, port: dict[str, Any], table: dict[str, Any]) -> str | None:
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
    if (
        function["driver"] not in table["dpdk"]["takes_over"]
        and not host.settings["dpdk_extra_drivers"]
    ):
        return f"the table has no DPDK driver for {function['driver']}"
    return None


def binding(
    host: Host, nic: dict[str, Any], table: dict[str, Any], notes: Notes
) -> dict[str, Any] | None:
    """What the node is to keep on vfio-pci. None if the kernel keeps the NIC."""
    wish, name = host.settings["optireduce_device_driver"], nic["name"]
    if name in host.management_ports():
        notes.refuse(
            host.name,
            f"optireduce_device is {name}, the management port",
            "Choose a port on the fabric",
        )
        return None
    if name is None and wish == "kernel":
        notes.refuse(
            host.name,
            "optireduce_device_driver is kernel, but vfio-pci holds the second NIC",
            "Deploy once without optireduce_device, which gives it back",
        )
    if name is not None:
        obstacle = _why_not_vfio(host, nic, table)
        if not obstacle and system.is_spared(host):
            obstacle = "a job is running"
        if obstacle and wish == VFIO:
            notes.refuse(
                host.name,
                f"{name} cannot be bound to vfio-pci: {obstacle}",
                "This works: optireduce_device_driver: kernel",
            )
        elif obstacle and wish == "auto" and nic["pci"] and nic["pci"]["vendor"] != MELLANOX:
            notes.warn(
                host.name,
                f"the second NIC {name} stays with the kernel, on AF_XDP, because {obstacle}",
                "Set optireduce_device_driver: kernel to agree",
            )
        if obstacle or wish == "kernel":
            return None
    function = nic["pci"]
    return {
        "address": function["address"],
        "mac": nic["mac"],
        "name": name or nic["was"],
        "driver": function["driver"],
        "group": "optireduce",
    }


def dpdk_drivers(host: Host, table: dict[str, Any]) -> list[str]:
    nic = find(host, Notes())
    bound = binding(host, nic, table, Notes()) if nic else None
    derived = table["dpdk"]["takes_over"].get(bound["driver"]) if bound else None
    return sorted({*host.settings["dpdk_extra_drivers"], *filter(None, [derived])})


def check_stranded(host: Host, notes: Notes) -> None:
    for nic in host.facts["pci_nics"]:
        if (
            nic["vendor"] == MELLANOX
            and not nic["virtual"]
            and nic["driver"] in (VFIO, "uio_pci_generic", "igb_uio")
        ):
            notes.warn(
                host.name,
                f"the ConnectX {nic['address']} is bound to {nic['driver']}, where neither RDMA nor DPDK can use it",
                f"Unless a guest has it, run `driverctl unset-override {nic['address']}`",
            )
