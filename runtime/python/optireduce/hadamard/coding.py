"""encode() and decode(), and the checks that keep the kernels inside their tensors."""

from __future__ import annotations

import operator

import torch

from ..collectives import ELEMENT_TYPES
from . import kernels

_TILE = 4096


def encoded_length(numel: int) -> int:
    """Return the length of the encoding of `numel` elements: the next multiple of 4096."""
    numel = _integer("numel", numel)
    if numel < 0:
        raise ValueError(f"numel must not be negative, but is {numel}")
    return numel + -numel % _TILE


def encode(x: torch.Tensor, seed: int, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Return the encoding of the flat tensor `x`. It is linear, and keeps inner products."""
    _check_flat("x", x)
    return _code("encode", x, seed, x.numel(), encoded_length(x.numel()), out)


def decode(
    y: torch.Tensor, seed: int, numel: int, *, out: torch.Tensor | None = None
) -> torch.Tensor:
    """Return the `numel` elements that `y` encodes under `seed`."""
    _check_flat("y", y)
    numel = _integer("numel", numel)
    if encoded_length(numel) != y.numel():
        raise ValueError(
            f"numel is {numel}, which encodes to {encoded_length(numel)} elements, but y has {y.numel()}"
        )
    return _code("decode", y, seed, numel, numel, out)


def check_dense(name: str, tensor: torch.Tensor) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError(f"{name} must be a dense tensor, not a sparse or nested one")
    if tensor.device.type not in ("cpu", "cuda"):
        raise ValueError(f"{name} must be on the CPU or a CUDA device, not on {tensor.device}")


def _check_flat(name: str, tensor: torch.Tensor) -> None:
    check_dense(name, tensor)
    if tensor.dtype not in ELEMENT_TYPES:
        raise TypeError(f"{name} must be float32, float64, float16 or bfloat16, not {tensor.dtype}")
    if tensor.dim() != 1:
        raise ValueError(f"{name} must be flat, but has the shape {tuple(tensor.shape)}")


def _check_out(out: torch.Tensor, source: torch.Tensor, length: int) -> None:
    _check_flat("out", out)
    if (out.numel(), out.dtype, out.device) != (length, source.dtype, source.device):
        raise ValueError(
            f"out must hold {length} of {source.dtype} on {source.device}, not {out.numel()} of {out.dtype} on {out.device}"
        )
    if not out.is_contiguous() or out.is_neg() or out.requires_grad:
        raise ValueError("out must be contiguous, and neither negated nor in need of a gradient")


def _integer(name: str, value: int) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None


def _code(
    direction: str,
    source: torch.Tensor,
    seed: int,
    numel: int,
    length: int,
    out: torch.Tensor | None,
) -> torch.Tensor:
    seed = _integer("seed", seed) % 2**64
    if out is None:
        out = kernels.allocate(source, length)
    else:
        _check_out(out, source, length)
    kernels.code(direction, source.resolve_neg().contiguous(), out, numel, seed)
    return out
