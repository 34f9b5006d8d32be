"""Background traffic that lengthens the tail: now and then, a node pulls a burst from its peers at once."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

PORT = 11200
_MOST_SENDERS = 8
_LARGEST_BURST = 256 << 20
_NEAR_ENOUGH, _MOST_TRIES = 0.1, 10
_BLOCK = memoryview(bytes(1 << 18))


def _serve(link: socket.socket) -> None:
    with link, contextlib.suppress(OSError):
        while len(request := link.recv(4, socket.MSG_WAITALL)) == 4:
            left = min(int.from_bytes(request, "big"), _LARGEST_BURST)
            while left:
                left -= link.send(_BLOCK[:left])


def _accept(listener: socket.socket, peers: list[str]) -> None:
    while True:
        link, (address, _) = listener.accept()
        if address in peers:
            threading.Thread(target=_serve, args=[link], daemon=True).start()
        else:
            link.close()


def _pull(link: socket.socket, size: int) -> None:
    link.sendall(size.to_bytes(4, "big"))
    space = bytearray(len(_BLOCK))
    while size:
        if not (count := link.recv_into(space)):
            raise ConnectionError("a peer's generator has ended")
        size -= count


class Generator:
    """One on each node. `burst` is the bytes from each peer, and `gap` the mean seconds between a node's bursts."""

    def __init__(self) -> None:
        self.burst, self.gap = multiprocessing.Value("q", 0), multiprocessing.Value("d", 1.0)

    def set(self, burst: int, gap: float) -> None:
        self.burst.value, self.gap.value = burst, gap

    def _send(self, own: str, peers: list[str], port: int) -> None:
        links: list[socket.socket] = []
        chosen = random.sample(peers, min(len(peers), _MOST_SENDERS))
        with ThreadPoolExecutor(len(chosen)) as pool, contextlib.suppress(OSError):
            while True:
                time.sleep(self.gap.value * random.uniform(0.2, 1.8))
                if size := self.burst.value:
                    links = links or [
                        socket.create_connection((each, port), 60, (own, 0)) for each in chosen
                    ]
                    list(pool.map(_pull, links, [size] * len(links)))

    def _main(self, listener: socket.socket, peers: list[str], parent: int, seconds: float) -> None:
        own, port = listener.getsockname()
        sender = threading.Thread(target=self._send, args=[own, peers, port], daemon=True)
        sender.start()
        threading.Thread(target=_accept, args=[listener, peers], daemon=True).start()
        end = time.monotonic() + seconds
        while time.monotonic() < end and os.getppid() == parent and sender.is_alive():
            time.sleep(0.2)
        os._exit(0)

    @contextlib.contextmanager
    def running(
        self, own: str, everyone: list[str], seconds: float, port: int = PORT
    ) -> Iterator[Any]:
        """It ends with the block, with this process however that dies, or after `seconds`."""
        with socket.create_server((own, port)) as listener:
            arguments = [listener, [each for each in everyone if each != own], os.getpid(), seconds]
            process = multiprocessing.get_context("fork").Process(target=self._main, args=arguments)
            process.start()
        try:
            yield process
        finally:
            process.kill()
            process.join()


def find(ratio_at: Callable[[int], float], wanted: float, first: int) -> int:
    """The burst that comes nearest to the wanted p99/p50. It is 0 if the network has that tail by itself."""
    tried = {0: ratio_at(0)}
    low, high, burst = 0, 0, first
    while tried[0] < wanted and len(tried) <= _MOST_TRIES and burst not in tried:
        if any(abs(each / wanted - 1) <= _NEAR_ENOUGH for each in tried.values()):
            break
        tried[burst] = ratio_at(burst)
        low, high = (burst, high) if tried[burst] < wanted else (low, burst)
        burst = (low + high) // 2 if high else min(3 * burst, _LARGEST_BURST)
    return min(tried, key=lambda each: abs(tried[each] - wanted))
