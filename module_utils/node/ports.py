"""Brings the fabric ports to their planned settings, and keeps them there without a controller.

It works beside whichever network manager the node has, and edits none of that one's files.
"""

from __future__ import annotations

import json
import time

from ..core.refusal import Refusal
from ..model.plan import PortPlan
from ..system import units
from ..system.ledger import Ledger
from ..system.links import ip_json
from . import port_settings
from .port_settings import find, in_order, read, write

UNIT = "shorttail-ports.service"
_SECONDS_FOR_A_LINK = 30
_UNIT_TEXT = """\
[Unit]
Description=Addresses, MTU and routes of the fabric ports
After=network.target networking.service openibd.service
After=NetworkManager-wait-online.service systemd-networkd-wait-online.service
Before=network-online.target
StartLimitIntervalSec=0

[Service]
Type=oneshot
"""


def _steps(ledger: Ledger, wanted: list[PortPlan]) -> list[tuple[PortPlan, str, int]]:
    """First the settings that are no longer wanted go back to what they were."""
    kept = {port["mac"]: port["settings"] for port in wanted}
    steps: list[tuple[PortPlan, str, int]] = []
    for mac, earlier in ledger.section("ports").items():
        port: PortPlan = {"name": earlier["name"], "mac": mac, "settings": {}}
        going = [name for name in in_order(earlier["before"]) if name not in kept.get(mac, {})]
        steps += [(port, name, earlier["before"][name]) for name in reversed(going)]
    for port in wanted:
        steps += [(port, name, port["settings"][name]) for name in in_order(port["settings"])]
    return steps


def _describe(name: str, setting: str, value: int) -> str:
    if isinstance(value, bool):
        return f"{'+' if value else '-'} {name}: {setting}"
    return f"~ {name}: {setting} {value}"


def _apply(ledger: Ledger, wanted: list[PortPlan]) -> None:
    done = []
    try:
        for port, setting, value in _steps(ledger, wanted):
            link = find(port["name"], port["mac"])
            if not link and port["settings"]:
                raise Refusal(f"The port {port['name']} is gone", "Run the same command again")
            found = read(link, setting) if link else value
            if link and found != value and ledger.did(_describe(port["name"], setting, value)):
                earlier = ledger.section("ports").get(port["mac"], {}).get("before", {})
                before = {setting: found, **earlier}
                ledger.record("ports", {port["mac"]: {"name": port["name"], "before": before}})
                write(link, setting, value)
                done.append((link, setting, found))
                if read(find(port["name"], port["mac"]) or link, setting) != value:
                    cause = f"{port['name']} did not keep its {setting}"
                    raise Refusal(cause, "Look for another program that manages this port")
    except Refusal:
        for link, setting, found in reversed(done):
            write(link, setting, found)
        raise
    settings = {port["mac"]: port["settings"] for port in wanted}
    for mac, entry in ledger.section("ports").items():
        before = {
            name: was for name, was in entry["before"].items() if name in settings.get(mac, {})
        }
        if before:
            ledger.record("ports", {mac: {**entry, "before": before}})
        else:
            ledger.forget("ports", mac)


def _has(port: PortPlan, kind: str) -> bool:
    return any(name.split()[0] == kind for name in port["settings"])


def _persist(ledger: Ledger, wanted: list[PortPlan]) -> None:
    def write_if(path: str, text: str) -> None:
        ledger.write(path, units.HEADER + text if text else None)

    stored = json.dumps({"schema": 1, "ports": wanted}, indent=1, sort_keys=True)
    ledger.write(port_settings.STORED, stored if wanted else None)
    if wanted:
        units.enable(ledger, UNIT, _UNIT_TEXT + units.boot_program(ledger, port_settings))
    else:
        units.withdraw(ledger, UNIT)
    # A driver that is reloaded brings its ports back bare.
    write_if(
        "/etc/udev/rules.d/90-shorttail-ports.rules",
        "".join(
            f'ACTION=="add", SUBSYSTEM=="net", ATTR{{address}}=="{port["mac"]}", '
            f'TAG+="systemd", ENV{{SYSTEMD_WANTS}}+="{UNIT}"\n'
            for port in wanted
        ),
    )
    # NetworkManager would try DHCP on a port that it knows nothing of, and flush our address.
    ours = ";".join(f"mac:{port['mac']}" for port in wanted if _has(port, "address"))
    if ledger.locate("/etc/NetworkManager").is_dir():
        path = "/etc/NetworkManager/conf.d/90-shorttail.conf"
        before = len(ledger.changes)
        write_if(path, ours and f"[device-shorttail]\nmatch-device={ours}\nmanaged=0\n")
        if len(ledger.changes) > before and not ledger.check_mode:
            units.reload_if_running("NetworkManager.service")
    # networkd would remove our rules and routes whenever it looks at any port.
    write_if(
        "/etc/systemd/networkd.conf.d/90-shorttail.conf",
        "[Network]\nManageForeignRoutingPolicyRules=no\nManageForeignRoutes=no\n"
        if any(_has(port, "rule") for port in wanted)
        else "",
    )


def _wait_for_links(names: list[str]) -> None:
    end = time.monotonic() + _SECONDS_FOR_A_LINK
    while True:
        up = {link["ifname"] for link in ip_json("link") if "LOWER_UP" in link["flags"]}
        if not (down := [name for name in names if name not in up]):
            return
        if time.monotonic() > end:
            cause = f"{', '.join(down)} has no link after {_SECONDS_FOR_A_LINK} s"
            raise Refusal(cause, "Check its cable and its switch port")
        time.sleep(0.5)


def converge(ledger: Ledger, wanted: list[PortPlan]) -> None:
    _apply(ledger, wanted)
    touched = bool(ledger.changes) and not ledger.check_mode
    _persist(ledger, wanted)
    if touched:
        _wait_for_links([port["name"] for port in wanted])
