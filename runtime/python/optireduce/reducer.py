"""Runs a group's collectives in the background, in the order that they were asked for."""

from __future__ import annotations

import os
import queue
import threading
import time
from collections.abc import Callable

import torch

from .native import Context, OptiReduceError
from .work import Work

# Buckets on the wire at once. Any number more may wait their turn, and take no memory.
_WORKERS = 4
_SECONDS_TO_FINISH_AT_CLOSE = 5.0
# The protocol needs tags that are 256 apart to start in order.
_MOST_OVERTAKEN = 255

# It is given the collective's tag.
Job = Callable[[int], None]


class Reducer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._process = os.getpid()
        self._changed = threading.Condition()
        self._count = 0
        self._unfinished: dict[int, None] = {}  # their numbers, in order
        self._closed = False
        self._jobs: queue.Queue[tuple[Job, int, Work] | None] = queue.Queue()
        self._workers = [
            threading.Thread(target=self._serve, name="optireduce", daemon=True)
            for _ in range(_WORKERS)
        ]
        for worker in self._workers:
            worker.start()

    def run(self, job: Job) -> None:
        """Run the job on the caller's thread."""
        self._run(job, self._next_number())

    def submit(self, job: Job, results: list[torch.Tensor]) -> Work:
        work = Work(results)
        if threading.current_thread() in self._workers:
            # A callback, as PowerSGD's, may wait for this one, and so may those on all the others.
            self._complete(job, self._next_number(), work)
        else:
            with self._changed:
                self._jobs.put((job, self._next_number(), work))
        return work

    def drain(self) -> None:
        if threading.current_thread() not in self._workers:
            self._jobs.join()

    def close(self, patience: float = _SECONDS_TO_FINISH_AT_CLOSE) -> None:
        if os.getpid() != self._process:  # a forked child has none of our threads
            return
        with self._changed:
            if self._closed:
                return
            self._closed = True
            for _ in self._workers:
                self._jobs.put(None)
        if not self._join(patience):
            self._context.abort()
            if not self._join(_SECONDS_TO_FINISH_AT_CLOSE):
                return  # still inside Gloo's TCP code, which needs the context
        self._context.disconnect()

    def _next_number(self) -> int:
        with self._changed:
            if self._closed:
                raise OptiReduceError("this process group has been destroyed")
            self._count += 1
            self._unfinished[self._count] = None
            return self._count

    def _run(self, job: Job, number: int) -> None:
        try:
            with self._changed:
                self._changed.wait_for(
                    lambda: number - next(iter(self._unfinished)) <= _MOST_OVERTAKEN
                )
            job(number % 2**31)
        finally:
            with self._changed:
                del self._unfinished[number]
                self._changed.notify_all()

    def _complete(self, job: Job, number: int, work: Work) -> None:
        try:
            self._run(job, number)
        except Exception as failure:
            work.finish(failure)
        else:
            work.finish(None)

    def _join(self, seconds: float) -> bool:
        end = time.monotonic() + seconds
        others = [worker for worker in self._workers if worker is not threading.current_thread()]
        for worker in others:
            worker.join(max(0, end - time.monotonic()))
        with self._changed:
            idle = self._changed.wait_for(lambda: not self._unfinished, end - time.monotonic())
        return idle and not any(worker.is_alive() for worker in others)

    def _serve(self) -> None:
        while self._serve_one():
            pass

    def _serve_one(self) -> bool:
        """A function of its own, so that an idle worker holds no tensor."""
        queued = self._jobs.get()
        try:
            if queued is not None:
                self._complete(*queued)
        finally:
            self._jobs.task_done()
        return queued is not None
