"""Bringing the machines up, and taking them down."""

from __future__ import annotations

import json
import shutil
import socket
import time
from pathlib import Path
from typing import Any

from module_utils.core.files import read_text, write_text
from module_utils.core.refusal import Refusal

from .. import host, inventory
from ..access import answers, free_ports, public_key, ssh_command
from . import image, wiring
from .machine import Machine
from .wiring import SWITCH

_SECONDS_TO_BOOT = 900
_VARIABLES = {
    "fabric_rails": [f"{subnet}.0/24" for subnet in wiring.RAILS],
    "verify_slow_below": 20,  # emulated ports differ by that much from one second to the next
    "hugepages_mib": 48,
    "stand_in_note": "RDMA is Soft-RoCE, and the DCB module stores settings and sends no pause frames",
    "ansible_python_interpreter": "/usr/bin/python3",
    "ansible_timeout": 90,
}


class VmLab:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        self.inventory = self.directory / "inventory"
        self._state = self.directory / "vms.json"

    def exists(self) -> bool:
        return self._state.exists()

    def ports(self) -> dict[str, int]:
        """The nodes' SSH ports."""
        ports: dict[str, int] = json.loads(read_text(self._state, "{}")).get("ports", {})
        return {name: port for name, port in ports.items() if name != SWITCH}

    def ssh_command(self, name: str) -> list[str]:
        return ssh_command(self.directory, name)

    def _machine(self, name: str) -> Machine:
        return Machine(self.directory / "machines" / name)

    def up(self, count: int | None, cache: Path, variables: dict[str, Any]) -> None:
        before = list(self.ports())
        names = [f"node{number}" for number in range(1, (count or len(before) or 3) + 1)]
        if len(names) > wiring.MOST_NODES:
            raise Refusal(f"The switch has ports for {wiring.MOST_NODES} nodes", "Lower NODES")
        everyone = [*names, SWITCH]
        if before != names or not all(self._machine(name).process() for name in everyone):
            host.install_tools(host.FOR_MACHINES)
            self._start(names, image.provide(cache), variables)
        end = time.monotonic() + _SECONDS_TO_BOOT
        for name in everyone:
            while not answers(self.directory, name, "systemctl is-active lab-boot", 60):
                if time.monotonic() > end or not self._machine(name).process():
                    console = self._machine(name).directory / "console.log"
                    raise Refusal(
                        f"{name} does not answer SSH", f"Read {console}, then run `make lab-down`"
                    )
                time.sleep(2)

    def _start(self, names: list[str], base: Path, variables: dict[str, Any]) -> None:
        """All together, since a cable's two ends are fixed as each machine starts. Disks are kept."""
        self._stop()
        print(f"Starting the lab: {len(names)} machines and their switch", flush=True)
        everyone, host_keys = [*names, SWITCH], {}
        ports = dict(zip(everyone, free_ports(len(everyone)), strict=True))
        sockets = free_ports(wiring.sockets_needed(len(names)), socket.SOCK_DGRAM)
        write_text(self._state, json.dumps({"schema": 1, "ports": ports}))
        public_key(self.directory / "id_ed25519")
        for name in everyone:
            machine = self._machine(name)
            write_text(machine.directory / "network", wiring.network_script(name, names))
            host_keys[name] = " ".join(public_key(machine.directory / "host_key").split()[:2])
            given = {each: machine.directory / each for each in ("network", "host_key")}
            given["authorized_keys"] = self.directory / "id_ed25519.pub"
            machine.start(
                base,
                wiring.management(name, names, ports[name]),
                wiring.ports(name, names, sockets),
                given,
            )
        switches = {SWITCH: {"ansible_network_os": "linux"}}
        inventory.write(self.directory, ports, host_keys, {**_VARIABLES, **variables}, switches)

    def _stop(self) -> None:
        for directory in self.directory.glob("machines/*"):
            Machine(directory).stop()

    def down(self) -> None:
        self._stop()
        if self.directory.exists():
            shutil.rmtree(self.directory)
