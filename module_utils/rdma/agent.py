"""A node's part in the probe: listen, send, and tell what came. Each is one short call, so any number of forks will do."""

from __future__ import annotations

import contextlib
import json
import os
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.refusal import Refusal
from ..system import background, lease
from . import endpoints, exchange
from .verbs import VerbsError

NAME = "shorttail-rdma"
_CONTROL = f"\0{NAME}"  # abstract, so that it goes with the process


@dataclass
class Run:
    token: bytes
    tos: int
    priority: int


def _open(
    run: Run, ports: dict[str, str], peers: int
) -> tuple[dict[str, exchange.Listener], dict[str, Any]]:
    listeners, found = {}, {}
    for name, address in ports.items():
        try:
            own = endpoints.find(name, address)
            listeners[name] = exchange.Listener(own, run.token, run.tos, run.priority, peers)
            found[name] = {
                **own,
                "number": listeners[name].number,
                "mtu": listeners[name].device.mtu,
            }
        except Refusal as refusal:
            found[name] = {"error": refusal.cause, "remedy": refusal.remedy}
        except VerbsError as error:
            found[name] = {
                "error": str(error),
                "remedy": "Install ibverbs-providers, or libibverbs on EL; `make mlnx-ofed` does",
            }
    return listeners, found


def _serve(control: socket.socket, listeners: dict[str, exchange.Listener], seconds: int) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        is_called = select.select([control], [], [], 0.03)[0]
        for each in listeners.values():
            each.serve()
        if is_called:
            with control.accept()[0] as caller:
                if lease.own_process_at(caller):
                    control.close()
                    heard = {
                        name: {
                            "received": [[*key, count] for key, count in each.received.items()],
                            "dscps": [
                                [sender, sorted(seen)] for sender, seen in each.dscps.items()
                            ],
                        }
                        for name, each in listeners.items()
                    }
                    caller.sendall(json.dumps(heard).encode())
                    return


def collect() -> dict[str, Any] | None:
    """Ends the listener. None if there is none."""
    with socket.socket(socket.AF_UNIX) as control, contextlib.suppress(OSError, ValueError):
        control.settimeout(60)
        control.connect(_CONTROL)
        heard: dict[str, Any] | None = (
            json.load(control.makefile()) if lease.own_process_at(control) else None
        )
        return heard
    return None


def end_all() -> bool:
    """Whatever an interrupted run left: its listener, its perftest, or a proof that waits for its peers."""
    return any([collect() is not None, lease.end_holder()])


def listen(run: Run, ports: dict[str, str], peers: int, seconds: int) -> dict[str, Any]:
    """Leaves a process that ends when it is collected, or by itself after `seconds`."""
    collect()  # one that an interrupted run left
    reading, writing = os.pipe()
    if os.fork() == 0:
        try:
            background.detach()
            Path("/proc/self/comm").write_text(NAME)
            control = socket.socket(socket.AF_UNIX)
            control.bind(_CONTROL)
            control.listen()
            listeners, found = _open(run, ports, peers)
            with os.fdopen(writing, "w") as parent:
                json.dump(found, parent)
            _serve(control, listeners, seconds if listeners else 0)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as child:
        said = child.read() if select.select([child], [], [], 120)[0] else ""
    silent = {
        "error": "the probe did not start, or its driver does not answer",
        "remedy": "Read `dmesg` on the node",
    }
    return dict(json.loads(said)) if said else dict.fromkeys(ports, silent)


def send(run: Run, plan: dict[str, Any], seconds: int) -> dict[str, Any]:
    """`plan` has, for each port, its `own` endpoint and its `targets`."""

    def from_port(work: dict[str, Any]) -> dict[str, Any]:
        try:
            sender = exchange.Sender(work["own"], run.token, run.tos, run.priority, work["targets"])
            written = sender.run(seconds)
        except VerbsError as error:
            return {"error": str(error)}
        return {"written": list(written.items()), "errors": list(sender.errors.items())}

    with ThreadPoolExecutor(max(len(plan), 1)) as pool:
        return dict(zip(plan, pool.map(from_port, plan.values())))
