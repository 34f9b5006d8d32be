"""A fabric port's settings, one by one. As a program, it applies the stored ones at boot.

A setting's name says what it is. For an address, a route or a rule its value is whether that exists.
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path
from typing import Any

from ..core import commands
from ..core.files import read_text
from ..core.refusal import Refusal
from ..model.plan import PortPlan
from ..system.links import ip_json

STORED = "/etc/shorttail/ports.json"
_SECONDS_TO_APPEAR = 30
_REMEDY = "Correct fabric_ports or fabric_mtu"
# The order in which they can be set; they are withdrawn in the opposite one.
_KINDS = ["mtu", "sysctl", "enabled", "address", "route", "rule"]


def in_order(settings: dict[str, int]) -> list[str]:
    # A default route needs the route to its gateway first.
    return sorted(settings, key=lambda name: (_KINDS.index(name.split()[0]), "default" in name))


def find(name: str, mac: str) -> dict[str, Any] | None:
    """By its MAC, since a new driver or kernel may call it something else."""
    same = [link for link in ip_json("address") if link.get("address") == mac]
    renamed = [link for link in same if "master" not in link and "link" not in link]
    return next((link for link in same if link["ifname"] == name), renamed[0] if renamed else None)


def _sysctl(link: dict[str, Any], name: str) -> Path:
    return Path("/proc/sys/net/ipv4/conf", link["ifname"], name)


def read(link: dict[str, Any], setting: str) -> int:
    kind, *words = setting.split()
    if kind == "mtu":
        return int(link["mtu"])
    if kind == "enabled":
        return "UP" in link["flags"]
    if kind == "sysctl":
        return int(read_text(_sysctl(link, words[0]), "0"))
    if kind == "address":
        return words[0] in (f"{each['local']}/{each['prefixlen']}" for each in link["addr_info"])
    # `ip` calls it an error to list a table that nothing has used yet.
    device = ["dev", link["ifname"]] if kind == "route" else []
    outcome = commands.system("ip", kind, "list", *words, *device)
    return outcome.status == 0 and bool(outcome.output.strip())


def write(link: dict[str, Any], setting: str, value: int) -> None:
    kind, *words = setting.split()
    device = ["dev", link["ifname"]]
    if kind == "sysctl":
        try:
            _sysctl(link, words[0]).write_text(f"{value}\n")
        except OSError as error:
            cause = f"{words[0]} cannot be set on {link['ifname']} ({error.strerror})"
            raise Refusal(cause, "Several rails need a writable /proc/sys/net") from None
    elif kind == "mtu":
        commands.must(_REMEDY, "ip", "link", "set", *device, "mtu", str(value))
    elif kind == "enabled":
        commands.must(_REMEDY, "ip", "link", "set", *device, "up" if value else "down")
    else:
        verb = "add" if value else "delete"
        commands.must(_REMEDY, "ip", kind, verb, *words, *([] if kind == "rule" else device))


def drift(ports: list[PortPlan]) -> list[str]:
    return [
        f"{port['name']}'s {name}"
        for port, link in ((port, find(port["name"], port["mac"])) for port in ports)
        for name, value in port["settings"].items()
        if not link or read(link, name) != value
    ]


def _restore(port: PortPlan) -> None:
    link = find(port["name"], port["mac"])
    if not link:
        cause = f"No port has the MAC {port['mac']}, once {port['name']}'s"
        raise Refusal(cause, "Run `make deploy`")
    for setting in in_order(port["settings"]):
        if read(link, setting) != port["settings"][setting]:
            write(link, setting, port["settings"][setting])


def main() -> int:
    """A port may appear late, or get its address late from the node's own network manager."""
    waiting = json.loads(Path(STORED).read_text())["ports"]
    end = time.monotonic() + _SECONDS_TO_APPEAR
    while True:
        failed = []
        for port in waiting:
            try:
                _restore(port)
            except Refusal as refusal:
                failed.append((port, refusal))
        if not failed or time.monotonic() > end:
            sys.stderr.writelines(f"{refusal}\n" for _, refusal in failed)
            return 1 if failed else 0
        waiting = [port for port, _ in failed]
        time.sleep(1)


if __name__ == "__main__":
    sys.exit(main())
