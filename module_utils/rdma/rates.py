"""Bandwidth, latency and an incast by perftest, with TCP's figures beside them. All nodes go through their steps at once."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..core import commands
from ..core.files import read_text
from ..model.evidence import Endpoint, Rate, Route
from ..qos import nic
from ..system import pcie
from . import counters

MESSAGE = 65536
_FLOWS, _PINGS = 4, 100
_SECONDS_FOR_A_TRY = 30  # beyond the time that it is to run for
_UNITS = {"Gb/sec": 1.0, "MB/sec": 8 * 2**20 / 1e9, "MiB/sec": 8 * 2**20 / 1e9}


class Step(Route, total=False):
    """One end's part in a measurement. An incast has a `port`, and a step for each of its flows."""

    own: Endpoint
    address: str  # the server's
    is_client: bool
    control_port: int
    seconds: int
    extras: bool  # latency and TCP too
    gpus: bool
    port: str
    incast: list[Step]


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


def _perftest(program: str, step: Step, port: int, options: list[str], tos: int, end: float) -> str:
    """Through rdma_cm, so that no TCP port is opened. A client is turned away until its server is there."""
    own = step["own"]
    words = [program, "-R", "-F", "-d", own["device"], "-i", str(own["port"]), "-p", str(port)]
    words += options + ["-T", str(tos)] * own["is_ethernet"]
    words += ["--ipv6-addr"] * (":" in step["address"]) + [step["address"]] * step["is_client"]
    limit = _SECONDS_FOR_A_TRY + step.get("seconds", 0)
    while True:
        outcome = commands.system(*words, seconds=limit)
        if outcome.status == 0:
            return outcome.output
        # perftest connects twice. If the second is turned away, its server waits for ever, so both try again.
        is_unconnected = outcome.status is None or "REJECTED" in outcome.output
        is_early = step["is_client"] and "#bytes" not in outcome.output and outcome.status != 127
        if not is_unconnected and not is_early:
            raise Failed(f"{program} failed: {commands.cause_in(outcome.output)}")
        if time.monotonic() > end:
            raise Failed(f"{program} got no answer: {commands.cause_in(outcome.output, 1)}")
        # That server would take a new first connection for the second, so its try has to run out.
        is_half_way = step["is_client"] and "Failed to connect RDMA CM events" in outcome.output
        if commands.ending.wait(limit if is_half_way else 0.5):
            raise Failed("the run was ended")


def _busy_seconds() -> float:
    user, nice, system, _, _, *interrupts = map(int, read_text(Path("/proc/stat")).split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def _echo(step: Step, port: int, end: float) -> None:
    family = socket.AF_INET6 if ":" in step["address"] else socket.AF_INET
    with socket.create_server((step["address"], port), family=family) as server:
        server.settimeout(max(end - time.monotonic(), 1))
        with server.accept()[0] as link:
            link.settimeout(30)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for _ in range(_PINGS):
                link.sendall(link.recv(1))
            space = bytearray(1 << 20)
            while link.recv_into(space):
                pass


def _tcp(step: Step, port: int, seconds: int, end: float) -> Rate:
    """One stream. Its time runs until the other end has it all."""
    link = None
    while not link:
        try:
            link = socket.create_connection(
                (step["address"], port), 10, (step["own"]["address"], 0)
            )
        except ConnectionRefusedError:
            if time.monotonic() > end:
                raise
            time.sleep(0.2)
    with link:
        link.settimeout(30)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        trips = []
        for _ in range(_PINGS):
            start = time.perf_counter()
            link.sendall(b"?")
            link.recv(1)
            trips.append(time.perf_counter() - start)
        block, sent, start, busy = bytes(1 << 18), 0, time.perf_counter(), _busy_seconds()
        while time.perf_counter() < start + seconds:
            sent += link.send(block)
        link.shutdown(socket.SHUT_WR)
        link.recv(1)
        took = time.perf_counter() - start
    return {
        "tcp_gbps": 8 * sent / took / 1e9,
        "tcp_microseconds": statistics.median(trips) / 2 * 1e6,
        "tcp_cores": (_busy_seconds() - busy) / took,
    }


def _write(step: Step, tos: int, seconds: int, patience: int, *more: str) -> float:
    options = ["-s", str(MESSAGE), "-q", str(_FLOWS), "-t", "16", "-D", str(seconds), *more]
    timed: Step = {**step, "seconds": seconds}
    end = time.monotonic() + patience
    output = _perftest("ib_write_bw", timed, step["control_port"], options, tos, end)
    return gigabits(output) if step["is_client"] else 0


def _measure(step: Step, tos: int, seconds: int, patience: int, found: Rate) -> None:
    port, rate = step["control_port"], _write(step, tos, seconds, patience)
    # It counts whole messages, in the middle half of its time. With none, the rate was below one's worth.
    found["gbps"], found["is_upper_bound"] = rate or 8 * MESSAGE / (seconds / 2) / 1e9, not rate
    if not step["extras"]:
        return
    # Sends, since a write is waited for by spinning, which a host with few cores measures instead.
    end = time.monotonic() + patience
    output = _perftest("ib_send_lat", step, port + 1, ["-n", str(_PINGS)], tos, end)
    found.update({"microseconds": column(output, "t_typical")[0]} if step["is_client"] else {})
    with contextlib.suppress(OSError):  # a firewall may allow RoCE alone
        if step["is_client"]:
            found.update(_tcp(step, port + 2, seconds, time.monotonic() + min(patience, 20)))
        else:
            _echo(step, port + 2, time.monotonic() + min(patience, 20))
    if step["gpus"]:
        try:
            on_gpus: Step = {**step, "control_port": port + 3}
            options = step["own"]["gpu_options"]
            found["gpu_gbps"] = _write(on_gpus, tos, seconds, min(patience, 60), *options)
        except Failed as failure:
            found["gpu_error"] = str(failure)


def _incast(flows: list[Step], tos: int, seconds: int, patience: int) -> Rate:
    def greet(flow: Step) -> None:
        """The receiver starts only when each sender has come, and so all start together."""
        options, end = ["-s", "64", "-n", "5"], time.monotonic() + patience
        _perftest("ib_write_bw", flow, flow["control_port"] + 1, options, tos, end)

    name = flows[0]["own"]["name"]
    with ThreadPoolExecutor(len(flows)) as pool:
        list(pool.map(greet, flows))
        watch = counters.Watch(name)
        list(pool.map(lambda flow: _write(flow, tos, 2 * seconds, patience), flows))
    return {"counters": watch.moved(), "unread": watch.unread}


def gpu_options(interface: str, gpudirect: str) -> list[str]:
    """What makes perftest use the memory of the GPU nearest to this port. Empty if it cannot."""
    function, gpus = pcie.function_of(nic.physical(interface)[0]), pcie.gpus()
    if not gpus or "--use_cuda_bus_id" not in commands.system("ib_write_bw", "--help").output:
        return []
    gpu = pcie.nearest(pcie.describe(function), gpus) if function else gpus[0]
    return [f"--use_cuda_bus_id={gpu['address']}"] + ["--use_cuda_dmabuf"] * (gpudirect == "dmabuf")


def measure(steps: list[Step], tos: int, seconds: int, patience: int) -> list[Rate]:
    """A result for each incast, and each step in which this node sends. A silent peer is waited for once."""

    def peer(step: Step) -> str:
        return (step["to"] if step["is_client"] else step["from"]).partition("/")[0]

    results: list[Rate] = []
    silent: set[str] = set()
    for step in steps:
        if "incast" in step:
            flows = [each for each in step["incast"] if peer(each) not in silent]
            try:
                found = _incast(flows, tos, seconds, patience) if flows else Rate()
            except Failed as failure:
                found = {"error": str(failure)}
                silent.update(map(peer, flows) if "no answer" in str(failure) else ())
            results += [{**found, "port": step["port"]}] if flows else []
            continue
        measured: Rate = {"from": step["from"], "to": step["to"], "rail": step["rail"]}
        try:
            if peer(step) in silent:
                raise Failed(f"{peer(step)} gave no answer earlier")
            _measure(step, tos, seconds, patience, measured)
        except Failed as failure:
            measured["error"] = str(failure)
            silent.update([peer(step)] if "no answer" in str(failure) else [])
        if step["is_client"]:
            results.append({**measured, "line_gbps": step["own"]["line_gbps"]})
    return results
