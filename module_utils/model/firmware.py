"""A ConnectX's stored settings, as we name them and as the card does."""

from __future__ import annotations

from ..core.refusal import Refusal
from .facts import FirmwareSetting

CHOICES: dict[str, dict[object, dict[str, int]]] = {
    "link_type": {"ethernet": {"LINK_TYPE_P#": 2}, "infiniband": {"LINK_TYPE_P#": 1}},
    "dcbx": {
        "host": {"LLDP_NB_DCBX_P#": 0},
        "firmware": {"LLDP_NB_DCBX_P#": 1, "LLDP_NB_TX_MODE_P#": 2, "LLDP_NB_RX_MODE_P#": 2},
    },
    "ats": {True: {"ATS_ENABLED": 1}, False: {"ATS_ENABLED": 0}},
}


def wanted_of(choices: dict[str, object], ports: list[int]) -> dict[str, int]:
    return {
        key.replace("#", str(port)): value
        for name, choice in choices.items()
        for key, value in CHOICES[name][choice].items()
        for port in ports
    }


def differences(
    address: str, wanted: dict[str, int], found: dict[str, FirmwareSetting]
) -> dict[str, int]:
    # A card that speaks nothing but Ethernet has no link type to set.
    lacking = [
        key
        for key, value in wanted.items()
        if key not in found and not (key.startswith("LINK_TYPE") and value == 2)
    ]
    if lacking:
        cause = f"The firmware of {address} has no setting {', '.join(lacking)}"
        raise Refusal(cause, "Leave it out of mlnx_ofed_firmware for this host")
    return {
        key: value for key, value in wanted.items() if key in found and found[key]["next"] != value
    }


def assignments(settings: dict[str, int]) -> list[str]:
    return [f"{key}={value}" for key, value in settings.items()]
