"""Which stored settings each ConnectX is to have."""

from __future__ import annotations

from ..core.refusal import Refusal
from ..core.text import nearest
from ..model import firmware
from ..model.hardware import MELLANOX
from ..model.quantities import TRUTHS
from .model import Host, Notes

_ALIASES: dict[str, object] = {
    "eth": "ethernet",
    "ib": "infiniband",
    "os": "host",
    "fw": "firmware",
    **TRUTHS,
}


def _choices(host: Host, notes: Notes) -> dict[str, object]:
    understood = {}
    for name, value in host.settings["mlnx_ofed_firmware"].items():
        word = str(value).strip().lower()
        if name not in firmware.CHOICES:
            cause = f"mlnx_ofed_firmware has '{name}'"
            notes.refuse(host.name, cause, f"Use {nearest(name, firmware.CHOICES)}")
        elif _ALIASES.get(word, word) not in firmware.CHOICES[name]:
            choices = " or ".join(str(each).lower() for each in firmware.CHOICES[name])
            notes.refuse(host.name, f"mlnx_ofed_firmware has {name}: {value}", f"Use {choices}")
        else:
            understood[name] = _ALIASES.get(word, word)
    return understood


def cards(host: Host, notes: Notes) -> dict[str, dict[str, int]]:
    """By the PCI address of each card's first port. The port that we come in by is left out."""
    choices = _choices(host, notes)
    management = filter(None, map(host.ports.get, host.management_ports))
    spared = {port["pci"]["address"] for port in management if port["pci"]}
    ports: dict[str, list[int]] = {}
    for nic in host.facts["pci_nics"] if choices else []:
        if nic["vendor"] == MELLANOX and not nic["virtual"] and nic["address"] not in spared:
            card, _, function = nic["address"].rpartition(".")
            ports.setdefault(f"{card}.0", []).append(int(function) + 1)
    if choices and not ports:
        cause = "mlnx_ofed_firmware is set, but it has no ConnectX port besides management"
        notes.warn(host.name, cause, "Nothing is changed there")
    if ports and host.facts["security"]["lockdown"]:
        cause = "the kernel is locked down, so the NICs' firmware settings cannot be reached"
        remedy = "Turn Secure Boot off, or unset mlnx_ofed_firmware and use the BIOS"
        notes.refuse(host.name, cause, remedy)
        return {}
    return {card: firmware.wanted_of(choices, numbers) for card, numbers in ports.items()}


def differences(host: Host, wanted: dict[str, dict[str, int]], notes: Notes) -> list[str]:
    """In words. Until the tool is installed, every setting may differ."""
    found, listed = host.facts["firmware"], []
    for card, settings in wanted.items():
        stored = found[card] if found else None
        if isinstance(stored, str):
            notes.refuse(host.name, stored, "Mend that, or unset mlnx_ofed_firmware")
            continue
        try:
            differing = settings if stored is None else firmware.differences(card, settings, stored)
        except Refusal as refusal:
            notes.refuse(host.name, refusal.cause[0].lower() + refusal.cause[1:], refusal.remedy)
            continue
        listed += firmware.assignments(differing)
    return list(dict.fromkeys(listed))
