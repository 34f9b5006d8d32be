"""`make hadamard`. The lab has no GPU: nvidia-smi is a stand-in, but nvcc and its build are real."""

import base64
from pathlib import Path

import pytest

from lab import cuda as stand_in

PROJECT = Path(__file__).resolve().parents[2]
PAIR = ["node1", "node2"]
LIBRARY = "/opt/shorttail/hadamard/libhadamard_cuda.so"
GENERATIONS = "/opt/shorttail/store/.generations.json"
WANTED = ("-e", "cuda_gpus=auto optireduce_pytorch=cpu")


def pretend_gpu(cluster, node, answer):
    cluster.as_root(
        node,
        f"printf '#!/bin/sh\\necho {answer}\\n' > /usr/bin/nvidia-smi; chmod 755 /usr/bin/nvidia-smi",
        undo="rm -rf /usr/bin/nvidia-smi /opt/shorttail/hadamard /opt/shorttail/store/hadamard-*",
    )
    # Or a later rollback would aim at the kernel that was removed.
    cluster.as_root(node, f"cp -p {GENERATIONS} /root/kept", undo=f"mv /root/kept {GENERATIONS}")


@pytest.mark.slow
def test_the_cuda_kernel_is_built_once_and_has_to_work(cluster):
    for node in PAIR:
        pretend_gpu(cluster, node, "7.0, 570.86.15")
    # A cache with no builds in it, so that nvcc runs every time.
    (cluster.scratch / "cache").mkdir()
    (cluster.scratch / "cache/sources").symlink_to(PROJECT / "build/cache/sources")
    options = (
        *WANTED,
        "-e",
        f"shorttail_build_dir={cluster.scratch}",
        "--skip-tags=dpdk,conda,runtime",
    )
    limit = ",".join(PAIR)

    run = cluster.make("hadamard", *options, LIMIT=limit, CHECK=1)
    assert (run.status, "changed=2 " in run.output) == (0, True), run.output
    assert "hadamard" not in cluster.as_root("node1", "ls /opt/shorttail/store")

    # NVIDIA's own runtime, linked into the build, finds no driver.
    run = cluster.make("hadamard", *options, LIMIT=limit)
    assert run.status != 0
    assert "FAILED on node1, node2: The GPU Hadamard kernel does not work" in run.output, run.output
    assert "cannot find a GPU: CUDA driver version is insufficient" in run.output
    assert "- Compile hadamard" in run.output
    assert "build-hadamard" not in cluster.as_root("node2", "ls /var/log/shorttail")
    assert "for 'sm_70'" in cluster.as_root("node1", "cat /var/log/shorttail/build-hadamard.log")
    assert len({cluster.as_root(node, f"sha256sum {LIBRARY}") for node in PAIR}) == 1

    # With the same source compiled for the CPU in its place, node1 passes.
    packed = base64.b64encode(stand_in.build(cluster.scratch / "stand_in.so").read_bytes()).decode()
    copied = cluster.ssh("node1", f"base64 -d <<END | sudo tee {LIBRARY} >/dev/null\n{packed}\nEND")
    assert copied.status == 0, copied.output
    run = cluster.make("hadamard", *options, LIMIT="node1")
    assert (run.status, "changed=0 " in run.output) == (0, True), run.output
    assert "GPU: 29 results agree with the reference, on cuda:0" in run.output

    run = cluster.make("verify", *WANTED, LIMIT=limit)
    assert (run.status != 0, run.report["verdict"]) == (True, "fail")
    for name, statuses in {
        "hadamard.cpu": ["pass", "pass"],
        "hadamard.gpu": ["pass", "fail"],
    }.items():
        assert [run.checks(name)[node]["status"] for node in PAIR] == statuses


@pytest.mark.slow
def test_without_a_gpu_the_cpu_kernel_is_checked(cluster):
    run = cluster.make("hadamard", LIMIT="node2")
    assert (run.status, "changed=0 " in run.output) == (0, True), run.output
    assert "node2: CPU: " in run.output
    assert "portable; GPU: " in run.output
