"""Runs a node's part of a job. All hold a connection to the first node, so any one's failure ends all.

No part starts until every node is ready. The first node ends the job when the controller stops asking.
"""

from __future__ import annotations

import contextlib
import select
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from ..core import commands

_SECONDS_OF_SILENCE = 60
_GO, _DONE = "go", "done"


class Ended(Exception):
    """For a reason that is not this node's own program."""


@dataclass
class Job:
    name: str  # this node's
    token: str
    nodes: dict[str, str]  # each one's fabric address, the first node's first
    port: int
    command: list[str]
    log: Path
    lease: Path  # the controller touches it
    patience: float  # for the nodes to come
    limit: float  # 0 for none
    lease_seconds: float = _SECONDS_OF_SILENCE


def _line(link: socket.socket) -> str:
    """Empty if the other end has gone."""
    found = b""
    with contextlib.suppress(OSError):
        while len(found) < 2000 and (letter := link.recv(1)) not in (b"", b"\n"):
            found += letter
    return found.decode(errors="replace")


def _tell(link: socket.socket, text: str) -> None:
    with contextlib.suppress(OSError):  # its silence is noticed where we listen
        link.sendall(f"{text}\n".encode())


def _watched(link: socket.socket) -> socket.socket:
    """A node that loses power closes nothing."""
    link.settimeout(10)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (
        (socket.TCP_KEEPIDLE, 10),
        (socket.TCP_KEEPINTVL, 10),
        (socket.TCP_USER_TIMEOUT, 1000 * _SECONDS_OF_SILENCE),
    ):
        link.setsockopt(socket.IPPROTO_TCP, option, value)
    return link


class Supervisor:
    def __init__(self, job: Job, undo: contextlib.ExitStack) -> None:
        self.job, self._undo = job, undo
        self._first, self._address = next(iter(job.nodes.items()))
        self._links: dict[int, tuple[str, socket.socket]] = {}
        self._poll = select.poll()  # select() takes no descriptor over 1023
        self._listener = (
            undo.enter_context(
                socket.create_server((self._address, job.port), backlog=len(job.nodes))
            )
            if job.name == self._first
            else None
        )

    def _keep(self, name: str, link: socket.socket) -> None:
        self._links[link.fileno()] = name, self._undo.enter_context(link)
        self._poll.register(link, select.POLLIN)

    def _tell_all(self, text: str) -> None:
        for _, link in self._links.values():
            _tell(link, text)

    def _heard(self) -> list[tuple[str, str]]:
        ready = (self._links[each] for each, _ in self._poll.poll(200))
        return [(name, _line(link) or f"{name} is gone") for name, link in ready]

    def _gather(self, listener: socket.socket, end: float) -> None:
        awaited = set(self.job.nodes) - {self._first}
        while awaited:
            listener.settimeout(max(end - time.monotonic(), 0.01))
            try:
                link = _watched(listener.accept()[0])
            except socket.timeout:
                raise Ended(
                    f"{', '.join(sorted(awaited)[:6])} did not reach {self._address}:{self.job.port}"
                ) from None
            token, _, name = _line(link).partition(" ")
            if token == self.job.token and name in awaited:
                awaited.remove(name)
                self._keep(name, link)
            else:
                link.close()
        self._tell_all(_GO)

    def _join(self, end: float) -> None:
        while not self._links:
            try:
                own = (self.job.nodes[self.job.name], 0)
                self._keep(
                    self._first,
                    _watched(socket.create_connection((self._address, self.job.port), 10, own)),
                )
            except OSError as error:
                if time.monotonic() > end:
                    raise Ended(
                        f"{self._first} cannot be reached at {self._address}:{self.job.port} ({error})"
                    ) from None
                time.sleep(0.3)
        self._tell_all(f"{self.job.token} {self.job.name}")
        while not (heard := self._heard()):
            pass
        if heard[0][1] != _GO:
            raise Ended(heard[0][1])

    def _follow(self, process: subprocess.Popen[bytes]) -> None:
        job, start, began = self.job, time.monotonic(), time.time()
        running = set(job.nodes) if self._listener else {job.name, self._first}
        while running:
            for name, said in self._heard():
                if said != _DONE:
                    raise Ended(said)
                running.discard(name)
            if job.name in running and process.poll() is not None:
                if process.returncode:
                    raise Ended(f"{job.name} failed")
                running.remove(job.name)
                if not self._listener:
                    self._tell_all(_DONE)
            if job.limit and time.monotonic() > start + job.limit:
                raise Ended(f"the job had not finished after {job.limit:.0f} s")
            if (
                self._listener
                and time.time() > max(began, job.lease.stat().st_mtime) + job.lease_seconds
            ):
                raise Ended("the controller stopped watching")
        if self._listener:
            self._tell_all(_DONE)

    def run(self) -> dict[str, object]:
        """The outcome has the `reason` for which the job ended, unless it ended well."""
        end, process = time.monotonic() + self.job.patience, None
        try:
            if self._listener:
                self._gather(self._listener, end)
                self._listener.close()
            else:
                self._join(end)
            with self.job.log.open("ab") as log:
                process = subprocess.Popen(
                    self.job.command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            self._follow(process)
        except (Ended, OSError, SystemExit) as error:
            reason = "the job was stopped" if isinstance(error, SystemExit) else str(error)
            self._tell_all(reason)
            return {"reason": reason}
        finally:
            # `make stop` may reach this node after the first has told it, and must not cut this short.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
            if process:
                commands.stop(process)
        return {}
