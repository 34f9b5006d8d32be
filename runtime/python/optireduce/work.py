"""What a collective of ours returns to PyTorch."""

from __future__ import annotations

import threading
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from .native import OptiReduceError


class Work(dist.Work):  # type: ignore[misc]
    def __init__(self, tensors: list[torch.Tensor]) -> None:
        super().__init__()
        self._tensors = tensors
        self._failure: Exception | None = None
        self._done = threading.Event()
        self._outcome = torch.futures.Future()
        # C++ takes a bare set_exception() for a value, and DDP then crashes. then() converts it.
        self._future = self._outcome.then(lambda outcome: outcome.wait())

    @classmethod
    def finished(cls, tensors: list[torch.Tensor]) -> Work:
        work = cls(tensors)
        work.finish(None)
        return work

    def finish(self, failure: Exception | None) -> None:
        self._failure = failure
        if failure is None:
            self._outcome.set_result(self._tensors)
        else:
            self._outcome.set_exception(failure)
        self._done.set()

    def wait(self, timeout: timedelta | None = None) -> bool:
        # The future, not the event: a callback of this very operation may be the one waiting.
        if not self._outcome.done() and not self._done.wait(
            timeout.total_seconds() if timeout else None
        ):
            raise OptiReduceError(f"the collective has not finished after {timeout}")
        if self._failure is not None:
            raise self._failure
        return True

    def get_future(self) -> Any:
        return self._future

    def is_completed(self) -> bool:
        return bool(self._outcome.done())

    def is_success(self) -> bool:
        return self._failure is None

    def exception(self) -> Exception | None:
        return self._failure

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._tensors
