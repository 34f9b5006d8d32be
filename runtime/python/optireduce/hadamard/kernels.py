"""The calls into libhadamard_cpu.so and libhadamard_cuda.so. Each releases the GIL while it runs."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import torch

from ..collectives import ELEMENT_TYPES
from ..native import OptiReduceError

PATH_VARIABLE = "OPTIREDUCE_HADAMARD_CPU"
CUDA_LIBRARY_VARIABLE = "OPTIREDUCE_HADAMARD_CUDA_LIBRARY"

_CODING = [c_int, c_void_p, c_void_p, c_size_t, c_uint64]
_ARGUMENTS: dict[str, dict[str, list[Any]]] = {
    "cpu": {
        "paths": [POINTER(c_char_p)],
        "encode": [*_CODING, c_int, c_char_p],
        "decode": [*_CODING, c_int, c_char_p],
        "prefer_huge_pages": [c_void_p, c_size_t],
    },
    "cuda": {
        "encode": [*_CODING, c_int, c_void_p],
        "decode": [*_CODING, c_int, c_void_p],
        "sylvester": [c_void_p, c_void_p, c_size_t, c_size_t, c_int, c_void_p],
        "devices": [POINTER(c_int)],
        "allocate": [POINTER(c_void_p), c_size_t, c_int],
        "release": [c_void_p],
        "copy": [c_void_p, c_void_p, c_size_t],
    },
}
_REMEDIES = {"cpu": "Run `make deploy`", "cuda": "Run `make hadamard`"}


def location(kind: str) -> Path:
    here = Path(__file__)
    if kind == "cpu":
        return here.with_name("libhadamard_cpu.so")
    if chosen := os.environ.get(CUDA_LIBRARY_VARIABLE):
        return Path(chosen)
    # A release of its own, beside <prefix>/runtime/python/optireduce/hadamard.
    return here.parent.parent.parent.parent.parent / "hadamard/libhadamard_cuda.so"


@functools.cache
def library(kind: str) -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(location(kind).absolute()))
        getattr(loaded, f"hadamard_{kind}_error").restype = c_char_p
        for name, arguments in _ARGUMENTS[kind].items():
            getattr(loaded, f"hadamard_{kind}_{name}").argtypes = arguments
    except (OSError, AttributeError) as error:
        raise OptiReduceError(
            f"cannot load the {kind.upper()} Hadamard kernels: {error}. {_REMEDIES[kind]}"
        ) from error
    return loaded


def call(kind: str, name: str, *arguments: object) -> None:
    loaded = library(kind)
    if getattr(loaded, f"hadamard_{kind}_{name}")(*arguments) != 0:
        raise OptiReduceError(getattr(loaded, f"hadamard_{kind}_error")().decode(errors="replace"))


def _queue(name: str, device: torch.device, *arguments: object) -> None:
    with torch.cuda.device(device):
        stream = torch.cuda.current_stream(device).cuda_stream
        call("cuda", name, *arguments, device.index, stream)


def cpu_paths() -> list[str]:
    """Return the instruction sets that this processor runs, fastest first."""
    names = c_char_p()
    call("cpu", "paths", byref(names))
    return (names.value or b"").decode().split()


def allocate(like: torch.Tensor, numel: int) -> torch.Tensor:
    out = like.new_empty(numel)
    if not out.is_cuda:
        call("cpu", "prefer_huge_pages", out.data_ptr(), numel * out.element_size())
    return out


def code(direction: str, source: torch.Tensor, out: torch.Tensor, numel: int, seed: int) -> None:
    """Encode or decode between contiguous tensors whose sizes have been checked."""
    arguments = ELEMENT_TYPES[source.dtype], source.data_ptr(), out.data_ptr(), numel, seed
    if source.is_cuda:
        _queue(direction, source.device, *arguments)
    else:
        path = os.fsencode(os.environ.get(PATH_VARIABLE, ""))
        call("cpu", direction, *arguments, torch.get_num_threads(), path)


def sylvester(source: torch.Tensor, out: torch.Tensor) -> None:
    """Transform the last dimension of a contiguous float32 CUDA tensor."""
    sizes = source.numel(), source.shape[-1]
    _queue("sylvester", source.device, source.data_ptr(), out.data_ptr(), *sizes)
