"""The runtime works on plain host memory, on a thread of its own. Tensors may be anywhere."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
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


def has_values(tensor: torch.Tensor) -> bool:
    """Not so a DTensor or a fake one, say, which has its own idea of what a collective means."""
    kind = type(tensor)
    return (
        kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        or kind.__name__ == "AsyncCollectiveTensor"  # which waits for its values as it is copied
    )


def empty_on_host(shape: Sequence[int], dtype: torch.dtype, like: torch.Tensor) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype, device="cpu", pin_memory=like.is_cuda)


@contextlib.contextmanager
def on_host(tensors: Sequence[torch.Tensor], changes: bool = True) -> Iterator[torch.Tensor]:
    """The tensors' values as one run of host memory. Changes to them reach the tensors."""
    first = tensors[0]
    if len(tensors) == 1 and _is_plain_memory(first):
        yield first.detach().view(-1)
        return
    lengths = [each.numel() for each in tensors]
    staged = empty_on_host([sum(lengths)], first.dtype, first)
    parts = [part.view(each.shape) for part, each in zip(staged.split(lengths), tensors)]
    for part, each in zip(parts, tensors):
        part.copy_(each)
    yield staged
    for part, each in zip(parts, tensors if changes else ()):
        each.copy_(part)


def _is_plain_memory(tensor: torch.Tensor) -> bool:
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.is_cpu
        and tensor.is_contiguous()
        and not (tensor.is_conj() or tensor.is_neg())
    )
