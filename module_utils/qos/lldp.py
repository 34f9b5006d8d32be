"""One LLDP frame from each rail, so that the switches can say where a node is cabled."""

from __future__ import annotations

import contextlib
import platform
import socket
import struct
from pathlib import Path

from ..core import commands
from ..core.files import read_text
from ..model.fabric import AnnouncedPort, Announcement
from . import dcb, nic
from .nic import Nic

_NEAREST_BRIDGE, _ETHER_TYPE = bytes.fromhex("0180c200000e"), 0x88CC
_SECONDS_TO_LIVE = 600
_AGENTS = {"lldpd", "lldpad", "ladvd"}
_CHASSIS, _PORT, _LIFE, _PORT_DESCRIPTION, _SYSTEM_NAME = 1, 2, 3, 4, 5


def frame(mac: str, port: str, hostname: str) -> bytes:
    address = bytes.fromhex(mac.replace(":", ""))
    fields = [
        (_CHASSIS, b"\x04" + address),  # each kind of id has its own number for "a MAC address"
        (_PORT, b"\x03" + address),
        (_LIFE, struct.pack("!H", _SECONDS_TO_LIVE)),
        (_PORT_DESCRIPTION, port.encode()),
        (_SYSTEM_NAME, hostname.encode()[:255]),
        (0, b""),
    ]
    body = b"".join(struct.pack("!H", kind << 9 | len(value)) + value for kind, value in fields)
    return (_NEAREST_BRIDGE + address + struct.pack("!H", _ETHER_TYPE) + body).ljust(60, b"\0")


def _has_a_voice(port: str) -> bool:
    """A daemon, or firmware that has PFC from the switch, and so is talking to it."""
    if _AGENTS & {read_text(each) for each in Path("/proc").glob("[0-9]*/comm")}:
        return True
    if not commands.has("dcb") or not Path("/sys/class/net", port, "device").exists():
        return False
    found = dcb.read(port)
    return found.get("dcbx") == "firmware" and bool(found.get("pfc"))


def _send(port: Nic) -> None:
    """A port that is down sends nothing, and is then reported as not found on any switch."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire, contextlib.suppress(OSError):
        wire.sendto(frame(port.mac, port.name, platform.node()), (port.name, _ETHER_TYPE))


def announce(rails: dict[str, int]) -> Announcement:
    """`rails` has each port's rail, which is not its place in the list on a node that has lost one."""
    ports: dict[str, AnnouncedPort] = {}
    for interface, rail in rails.items():
        for port in (Nic(name, []) for name in nic.physical(interface)):
            if port.is_infiniband:
                continue
            # A virtual port's speed is made up.
            is_real = Path("/sys/class/net", port.name, "device").exists()
            ports[port.name] = {
                "rail": rail,
                "mac": port.mac,
                "mtu": Nic(interface, []).mtu,
                "megabits": port.megabits if is_real else None,
            }
            if not _has_a_voice(port.name):
                _send(port)
    return {"hostname": platform.node(), "ports": ports}
