"""The CUDA kernels on copies of CPU tensors, so that checking them needs no CUDA in PyTorch."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from ctypes import byref, c_int, c_void_p

import torch

from ..collectives import ELEMENT_TYPES
from . import kernels
from .coding import encoded_length


def gpu_count() -> int:
    count = c_int()
    kernels.call("cuda", "devices", byref(count))
    return count.value


class StagedGpu:
    """Takes contiguous CPU tensors of the right sizes, and does not check them."""

    def __init__(self, index: int) -> None:
        self._index = index

    def encode(self, x: torch.Tensor, seed: int) -> torch.Tensor:
        return self._code("encode", x, x.new_empty(encoded_length(len(x))), len(x), seed)

    def decode(self, y: torch.Tensor, seed: int, numel: int) -> torch.Tensor:
        return self._code("decode", y, y.new_empty(numel), numel, seed)

    def sylvester(self, x: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(x)
        with self._staging(x, out) as addresses:
            kernels.call("cuda", "sylvester", *addresses, x.numel(), x.shape[-1], self._index, None)
        return out

    def _code(
        self, direction: str, source: torch.Tensor, out: torch.Tensor, numel: int, seed: int
    ) -> torch.Tensor:
        kind = ELEMENT_TYPES[source.dtype]
        with self._staging(source, out) as addresses:
            kernels.call("cuda", direction, kind, *addresses, numel, seed, self._index, None)
        return out

    @contextlib.contextmanager
    def _staging(self, source: torch.Tensor, out: torch.Tensor) -> Iterator[list[c_void_p]]:
        out.fill_(torch.nan)  # or memory that a kernel skipped could hold an earlier, right result
        with self._copy_of(source) as inward, self._copy_of(out) as outward:
            yield [inward, outward]
            kernels.call("cuda", "copy", out.data_ptr(), outward, out.nbytes)

    @contextlib.contextmanager
    def _copy_of(self, tensor: torch.Tensor) -> Iterator[c_void_p]:
        memory = c_void_p()
        kernels.call("cuda", "allocate", byref(memory), tensor.nbytes, self._index)
        try:
            kernels.call("cuda", "copy", memory, tensor.data_ptr(), tensor.nbytes)
            yield memory
        finally:
            kernels.call("cuda", "release", memory)
