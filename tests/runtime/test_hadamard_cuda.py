"""The CUDA source: on the CPU stand-in of lab/cuda, and on a GPU if `make test-cuda` finds one."""

import shutil
import subprocess
import sys

import pytest
import torch
from optireduce import OptiReduceError
from optireduce.hadamard import check, decode, encode, kernels, reference
from optireduce.hadamard.staged import StagedGpu, gpu_count

from lab import cuda as stand_in
from module_utils.node import gpus

TYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]


@pytest.fixture(scope="module")
def stand_in_library(tmp_path_factory):
    return stand_in.build(tmp_path_factory.mktemp("cuda") / "stand_in.so")


@pytest.fixture
def use(monkeypatch):
    kernels.library.cache_clear()
    yield lambda library: monkeypatch.setenv(kernels.CUDA_LIBRARY_VARIABLE, str(library))
    kernels.library.cache_clear()


@pytest.fixture(params=["stand-in", "gpu"])
def gpu(request, use):
    if request.param == "stand-in":
        use(request.getfixturevalue("stand_in_library"))
    elif "error" in gpus.survey():
        pytest.skip("there is no NVIDIA GPU here")
    elif not kernels.location("cuda").exists():
        pytest.skip("`make test-cuda` has not built the CUDA kernels")
    return StagedGpu(0)


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(2))


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_it_gives_the_same_bits_as_the_cpu(gpu, dtype):
    # In the stand-in, an odd length is also a misaligned one.
    for length in (1, 64, 4095, 4096, 4097, 3 * 4096, 130 * 4096 - 8, 130 * 4096 - 101):
        x = noise(length).to(dtype)
        y = gpu.encode(x, 2**64 - length)
        assert torch.equal(y, encode(x, -length))
        assert torch.equal(gpu.decode(y, 7, length), decode(y, 7, length))


@pytest.mark.parametrize("bits", range(23))
def test_the_whole_vector_transform_at_every_length(gpu, bits):
    x = noise(3 if bits < 18 else 1, 2**bits)
    assert torch.equal(gpu.sylvester(x), reference.sylvester(x))


def test_the_library_refuses_what_it_cannot_do(gpu):
    with pytest.raises(OptiReduceError, match="12 is not a power of two"):
        gpu.sylvester(noise(12))
    with pytest.raises(OptiReduceError, match="cannot select the GPU"):
        StagedGpu(gpu_count()).encode(noise(12), 0)


def test_the_nodes_check_passes_it(gpu):
    assert all(each["agreed"] >= 29 for each in check.check_gpus() or [{"agreed": 0}])


def test_the_stand_in_and_the_check_catch_a_missing_barrier(tmp_path, use):
    sources = shutil.copytree(stand_in.SOURCES, tmp_path / "src")
    source = sources / "optireduce/hadamard/cuda/kernels.cuh"
    source.write_text(source.read_text().replace("__syncthreads();", "", 1))
    use(stand_in.build(tmp_path / "wrong.so", sources))
    [result] = check.check_gpus()
    assert "has a relative error of" in result["error"]


def test_a_missing_library_fails_the_check_and_names_the_remedy(tmp_path, use):
    use(tmp_path / "absent.so")
    command = [sys.executable, "-m", "optireduce.hadamard.check", "--gpu"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    *cpu, cuda = run.stdout.splitlines()
    assert (run.returncode, cpu[-1]) == (1, "portable: 24 agree")
    assert cuda.startswith("cuda: FAILED: cannot load the CUDA Hadamard kernels")
    assert cuda.endswith("Run `make hadamard`")
