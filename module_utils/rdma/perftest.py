"""One end of a run of perftest, on exactly one port, and the figures that it prints."""

from __future__ import annotations

import contextlib
import re
import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Iterator

from ..core import commands
from ..model.evidence import Endpoint
from . import meeting

_SECONDS_FOR_A_TRY = 30  # beyond the time that it is to run for
_UNITS = {"Gb/sec": 1.0, "MB/sec": 8 * 2**20 / 1e9, "MiB/sec": 8 * 2**20 / 1e9}
_LOOPBACK = "127.0.0.1"
_GO = b"go"
_ACK_TIMEOUT = "19"  # 2 s. With perftest's own 67 ms, a slow or paused port would seem dead


class Failed(Exception):
    pass


def column(output: str, heading: str) -> tuple[float, str]:
    """A figure of the last row, and its unit. Warnings may stand among the rows."""
    header = next((line for line in output.splitlines() if "#bytes" in line), "")
    headings = re.findall(
        r"(#\w+|[^\s#][^\[\]#]*?)(?:\[(\S+)\]|(?<=bytes)|(?<=iterations))", header
    )
    row = re.compile(r"\s*\d+\s+\d+(\s+[\d.]+)+\s*")
    rows = [line.split() for line in output.splitlines() if row.fullmatch(line)]
    for at, (name, unit) in enumerate(headings):
        if name.strip() == heading and rows and at < len(rows[-1]):
            return float(rows[-1][at]), unit
    raise Failed(commands.cause_in(output))


def gigabits(output: str) -> float:
    value, unit = column(output, "BW average")
    if unit not in _UNITS:
        raise Failed(f"perftest's unit {unit} is not known")
    return value * _UNITS[unit]


def placement(own: Endpoint, tos: int) -> list[str]:
    """Not through rdma_cm, which ignores the device, and takes its service level from the subnet manager."""
    words = [
        "-F",
        "-u",
        _ACK_TIMEOUT,
        "-d",
        own["device"],
        "-i",
        str(own["port"]),
        "-S",
        str(own["level"]),
    ]
    return words + ["-x", str(own["gid_index"]), f"--tclass={tos}"] * own["is_ethernet"]


def checked(program: str, own: Endpoint, outcome: commands.Outcome) -> str:
    """Its exit status is not enough: it has to show a table, for the device and GID that it was given."""
    if outcome.status is None:
        raise Failed(f"{program} did not finish: {commands.cause_in(outcome.output, 1)}")
    if outcome.status != 0 or "#bytes" not in outcome.output:
        refusal = re.search(r"(unrecognized|invalid) option.*", outcome.output)
        usage = "it printed only its usage" if "Usage:" in outcome.output else ""
        cause = refusal[0] if refusal else usage or commands.cause_in(outcome.output)
        raise Failed(f"{program} failed: {cause}")
    wanted = {
        "Device": own["device"],
        "GID index": own["gid_index"] if own["is_ethernet"] else None,
    }
    for name, value in wanted.items():
        used = re.search(rf"{name}\s*: (\S+)", outcome.output)
        if value is not None and (not used or used[1] != str(value)):
            raise Failed(
                f"{program} gives {used[1] if used else 'nothing'} as its {name}, not {value}"
            )
    return outcome.output


@contextlib.contextmanager
def _reserved_port() -> Iterator[int]:
    """It never listens: a child that another thread has just forked would take perftest's call."""
    with meeting.bound(meeting.Way(_LOOPBACK), "", 0) as held:  # SO_REUSEADDR lets perftest bind it
        yield held.getsockname()[1]


def _connection_to(port: int, running: Future[commands.Outcome]) -> socket.socket | None:
    """perftest stops listening as soon as it has this one."""
    while not running.done():
        with contextlib.suppress(OSError):
            return socket.create_connection((_LOOPBACK, port), 5)
        time.sleep(0.01)
    return None


def _connection_at(door: socket.socket, running: Future[commands.Outcome]) -> socket.socket | None:
    door.settimeout(0.2)
    while not running.done():
        with contextlib.suppress(socket.timeout):
            return door.accept()[0]
    return None


def serve(link: socket.socket, own: Endpoint, words: list[str], seconds: int) -> str:
    """`link` leads to the other end, and is closed."""
    with _reserved_port() as port, ThreadPoolExecutor(1) as pool, link:
        limit = _SECONDS_FOR_A_TRY + seconds
        running = pool.submit(commands.system, *words, "-p", str(port), seconds=limit)
        if local := _connection_to(port, running):
            with local, contextlib.suppress(OSError):
                link.sendall(_GO + b"\n")
                meeting.carry(link, local, running.done)
        else:
            try:
                checked(words[0], own, running.result())
            except Failed as failure:
                with contextlib.suppress(OSError):
                    link.sendall(f"{failure}\n".encode())
    return checked(words[0], own, running.result())


def call(link: socket.socket, own: Endpoint, words: list[str], seconds: int, end: float) -> str:
    """The server may be waiting for its other clients until `end`."""
    with ThreadPoolExecutor(1) as pool, link, socket.create_server((_LOOPBACK, 0)) as door:
        limit = _SECONDS_FOR_A_TRY + seconds
        if (said := meeting.receive(link, end + limit)) != _GO:
            raise Failed(f"on its peer, {said.decode(errors='replace')}")
        place = "-p", str(door.getsockname()[1]), _LOOPBACK
        running = pool.submit(commands.system, *words, *place, seconds=limit)
        if local := _connection_at(door, running):
            with local:
                meeting.carry(link, local, running.done)
    return checked(words[0], own, running.result())
