"""Two nodes find each other by TCP, and then carry the few words that two perftests exchange.

perftest's own connection takes whatever route the kernel likes, listens on every address, and has
no IPv6 in older versions. So each perftest talks to this process, on loopback.
"""

from __future__ import annotations

import contextlib
import select
import socket
import time
from typing import Callable, NamedTuple, Sequence

from ..core import commands

_SECONDS_TO_CONNECT, _SECONDS_TO_GREET, _PAUSE = 3, 10, 0.2


class NoAnswer(Exception):
    pass


class Way(NamedTuple):
    address: str  # the server's
    source: str = ""
    interface: str = ""  # where ports share a subnet, an address does not say which of them sends


def _goes_on(end: float) -> bool:
    return time.monotonic() < end and not commands.ending.is_set()


def receive(link: socket.socket, end: float) -> bytes:
    """One line, without its end. It takes nothing that follows."""
    line = b""
    while not line.endswith(b"\n") and len(line) < 4096:
        if select.select([link], [], [], _PAUSE)[0]:
            if not (more := link.recv(1)):
                raise NoAnswer("its peer closed the connection")
            line += more
        elif not _goes_on(end):
            raise NoAnswer("its peer fell silent")
    return line[:-1]


def bound(way: Way, address: str, port: int) -> socket.socket:
    own = socket.socket(socket.AF_INET6 if ":" in way.address else socket.AF_INET)
    try:
        own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if way.interface:
            own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, way.interface.encode())
        own.bind((address, port))
    except OSError:
        own.close()
        raise
    return own


def listener(way: Way, port: int) -> socket.socket:
    server = bound(way, way.address, port)
    server.listen()
    return server


def connection(way: Way, port: int, seconds: float) -> socket.socket:
    link = bound(way, way.source, 0)
    try:
        link.settimeout(seconds)
        link.connect((way.address, port))
    except OSError:
        link.close()
        raise
    return link


def wait(ways: Sequence[Way], port: int, greeting: bytes, end: float) -> socket.socket:
    """Whoever does not say `greeting` is turned away."""
    with contextlib.ExitStack() as stack:
        servers, why = [], "it has no address"
        for each in ways:
            try:
                servers.append(stack.enter_context(listener(each, port)))
            except OSError as error:
                why = str(error)
        while servers and _goes_on(end):
            why = "nobody came"
            for server in select.select(servers, [], [], _PAUSE)[0]:
                link: socket.socket = server.accept()[0]
                with contextlib.suppress(OSError, NoAnswer):
                    if receive(link, time.monotonic() + _SECONDS_TO_GREET) == greeting:
                        link.sendall(greeting + b"\n")
                        return link
                link.close()
    raise NoAnswer(f"on TCP port {port}, {why}")


def call(ways: Sequence[Way], port: int, greeting: bytes, end: float) -> socket.socket:
    """The ways are tried in turn. One that refuses is given some time, as its server may just be late."""
    why: dict[str, str] = {}
    patience = time.monotonic() + _SECONDS_TO_GREET
    while ways and _goes_on(end):
        for way in ways:
            try:
                with contextlib.ExitStack() as stack:
                    link = stack.enter_context(connection(way, port, _SECONDS_TO_CONNECT))
                    link.sendall(greeting + b"\n")
                    if receive(link, end) != greeting:
                        raise NoAnswer("another program listens there")
                    stack.pop_all()
                    return link
            except (OSError, NoAnswer) as error:
                why[way.address] = getattr(error, "strerror", None) or str(error)
                if isinstance(error, ConnectionRefusedError) and time.monotonic() < patience:
                    break
        commands.ending.wait(_PAUSE)
    tried = ", ".join(f"{address} ({each})" for address, each in why.items())
    raise NoAnswer(f"on TCP port {port} of {tried or 'a peer with no address'}")


def carry(one: socket.socket, other: socket.socket, is_over: Callable[[], bool]) -> None:
    """Until either side closes, or all is said and `is_over`."""
    for each in (one, other):
        each.settimeout(30)
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.suppress(OSError):
        while True:
            was_over = is_over()
            ready = select.select([one, other], [], [], _PAUSE)[0]
            if was_over and not ready:
                return
            for each in ready:
                if not (words := each.recv(65536)):
                    return
                (other if each is one else one).sendall(words)
