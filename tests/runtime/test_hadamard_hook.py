"""The communication hook in real DDP jobs of three ranks on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

pytestmark = pytest.mark.alone

SCRIPT = Path(__file__).with_name("hadamard_ranks.py")
RANKS = 3
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU here")
JOBS = [
    ("optireduce", "cpu"),
    ("ring", "cpu"),
    pytest.param(("optireduce", "cuda"), marks=needs_gpu),
]


@pytest.fixture(scope="module", params=JOBS, ids="-".join)
def ranks(request, tmp_path_factory):
    algorithm, device = request.param
    shared = {
        **os.environ,
        "WORLD_SIZE": str(RANKS),
        "INIT_METHOD": f"file://{tmp_path_factory.mktemp('job')}/store",
        "GLOO_ALGO": algorithm,
        "GLOO_SOCKET_IFNAME": "lo",
        "GLOO_DPDK_TIMEOUT": "60000",  # a busy machine must not look like loss
        "OPTIREDUCE_DATAPATH": "udp",
    }
    command = [sys.executable, SCRIPT, device]
    processes = [
        subprocess.Popen(command, env={**shared, "RANK": str(rank)}, stdout=subprocess.PIPE)
        for rank in range(RANKS)
    ]
    try:
        outputs = [process.communicate(timeout=180)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0] * RANKS
    return [{**json.loads(each.splitlines()[-1]), "algorithm": algorithm} for each in outputs]


@pytest.mark.parametrize(("case", "error"), [("float32", 1e-5), ("bfloat16", 0.05), ("pair", 1e-5)])
def test_every_rank_gets_the_same_gradients_and_they_are_plain_ddps(ranks, case, error):
    results = [rank[case] for rank in ranks if rank[case]]
    assert len({each["checksum"] for each in results}) == 1
    for each in results:
        assert each["error"] < error
        assert each["buckets"] > 8
        carried = each["buckets"] + 1  # DDP first broadcasts the weights
        assert each["operations"] == (carried if ranks[0]["algorithm"] != "ring" else 0)


def test_a_lost_tail_is_spread_and_differently_at_each_step(ranks):
    for loss in (rank["loss"] for rank in ranks):
        assert loss["mean"] == pytest.approx(0.05, rel=0.1)
        assert loss["worst"] < 1.2 * loss["mean"]
        assert loss["correlation"] < 0.1  # with the same signs again it would be 1


def test_sparse_gradients_are_averaged_as_they_are(ranks):
    for rank in ranks:
        assert rank["sparse"] == pytest.approx([1] * RANKS)


def test_every_rank_sees_one_ranks_overflow(ranks):
    assert [rank["finite"] for rank in ranks] == [False] * RANKS
