"""The runtime works on plain host memory, on a thread of its own. Tensors may be anywhere."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import torch


def after_pending_kernels(tensor: torch.Tensor) -> AbstractContextManager[None]:
    """Call this on the caller's thread, and enter it on the worker's.

    What runs inside follows the kernels that the caller has queued, and has ended on leaving.
    """
    if not tensor.is_cuda:
        return torch.inference_mode()  # type: ignore[no-any-return]
    return _on_side_stream(tensor.device, torch.cuda.current_stream(tensor.device).record_event())


@contextlib.contextmanager
def _on_side_stream(device: torch.device, produced: Any) -> Iterator[None]:
    torch.cuda.set_device(device)  # or leaving the stream would make a context on GPU 0
    stream = torch.cuda.Stream(device)
    stream.wait_event(produced)
    with torch.inference_mode(), torch.cuda.stream(stream):
        yield
    stream.synchronize()


@contextlib.contextmanager
def on_host(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    """The tensor's values as one run of host memory. Changes to them reach the tensor."""
    if tensor.is_cpu and tensor.is_contiguous():
        yield tensor
        return
    staged = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=tensor.is_cuda)
    yield staged.copy_(tensor)
    tensor.copy_(staged)
