"""Compare this machine's Hadamard kernels with a plain reference."""

from __future__ import annotations

import argparse
import functools
import json
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from ..collectives import ELEMENT_TYPES
from . import kernels, reference
from .coding import decode, encode
from .staged import StagedGpu, gpu_count

_SEED = 0xF00D_5EED_0000_0001
_LENGTHS = (1, 4096, 18 * 4096 - 100)  # padding alone; one tile; two strips and a ragged end
_SHAPES = ((3, 8), (3, 2**13), (2**18,), (2**19,), (2**20,))  # each kind of pass

Coder = Callable[..., torch.Tensor]
# What was computed, the result, and what it should be.
Comparison = tuple[str, torch.Tensor, torch.Tensor]


def _noise(*shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def _codings(encoder: Coder, decoder: Coder, device: str = "cpu") -> Iterator[Comparison]:
    for dtype in ELEMENT_TYPES:
        for length in _LENGTHS:
            x = _noise(length).to(device, dtype)
            y, what = encoder(x, _SEED), f"{length} of {dtype}"
            yield f"encoding {what}", y, reference.encode(x, _SEED)
            yield f"decoding {what}", decoder(y, _SEED, length), reference.decode(y, _SEED, length)


def _on_cpu(path: str) -> Iterator[Comparison]:
    with mock.patch.dict(os.environ, {kernels.PATH_VARIABLE: path}):
        yield from _codings(encode, decode)


def _on_gpu(index: int) -> Iterator[Comparison]:
    gpu = StagedGpu(index)
    yield from _codings(gpu.encode, gpu.decode)
    for shape in _SHAPES:
        x = _noise(*shape)
        yield f"hadamard_transform of {shape}", gpu.sylvester(x), reference.sylvester(x.double())
    if torch.cuda.is_available():
        yield from _codings(encode, decode, f"cuda:{index}")


def _judge(name: str, comparisons: Callable[[], Iterator[Comparison]]) -> dict[str, Any]:
    agreed = 0
    try:
        for what, found, wanted in comparisons():
            error = (found.cpu().double() - wanted).abs().max() / wanted.abs().max()
            # One rounding of a 16-bit result; one for each stage of a wider one.
            allowed = torch.finfo(found.dtype).eps * (1 if found.element_size() == 2 else 16)
            if not error <= allowed:
                return {"name": name, "error": f"{what} has a relative error of {error:.2g}"}
            agreed += 1
    except RuntimeError as error:
        return {"name": name, "error": str(error)}
    return {"name": name, "agreed": agreed}


def check_cpu() -> list[dict[str, Any]]:
    try:
        paths = kernels.cpu_paths()
    except RuntimeError as error:
        return [{"name": "cpu", "error": str(error)}]
    return [_judge(path, functools.partial(_on_cpu, path)) for path in paths]


def check_gpus() -> list[dict[str, Any]]:
    try:
        count = gpu_count()  # CUDA makes an error of finding none
    except RuntimeError as error:
        return [{"name": "cuda", "error": str(error)}]
    return [_judge(f"cuda:{index}", functools.partial(_on_gpu, index)) for index in range(count)]


def main() -> int:
    parser = argparse.ArgumentParser("python -m optireduce.hadamard.check", description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="also the CUDA kernel, on every GPU")
    parser.add_argument("--json", action="store_true", help="print evidence for others to judge")
    options = parser.parse_args()
    torch.set_num_threads(1)  # on tensors this small, more would only wait for each other
    evidence = {"cpu": check_cpu(), "gpu": check_gpus() if options.gpu else []}
    if options.json:
        print(json.dumps(evidence))
        return 0
    results = evidence["cpu"] + evidence["gpu"]
    for each in results:
        outcome = f"FAILED: {each['error']}" if "error" in each else f"{each['agreed']} agree"
        print(f"{each['name']}: {outcome}")
    return int(any("error" in each for each in results))


if __name__ == "__main__":
    sys.exit(main())
