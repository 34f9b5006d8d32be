"""The all-reduce proof blames the transport for wrong sums, and not a busy host."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.alone

PROOF_WITH_A_PAUSE = """
import itertools, ranks, torch.distributed as dist
from optireduce.proof import allreduce

rounds, barrier = itertools.count(1), dist.barrier

def barrier_then_pause():
    barrier()
    if next(rounds) == allreduce.ROUNDS and ranks.RANK == 1:
        ranks.freeze_in_the_next_operation(2.5)

dist.barrier = barrier_then_pause
allreduce.main()
"""


def proof(directory, **settings):
    """Each rank's evidence, when one of three stands still during the last round."""
    shared = {
        "GLOO_ALGO": "OptiReduce",
        "GLOO_SOCKET_IFNAME": "lo",
        "OPTIREDUCE_DATAPATH": "udp",
        "PYTHONPATH": str(Path(__file__).parent),
    }
    (directory / "paused.py").write_text(PROOF_WITH_A_PAUSE)
    launch = [sys.executable, "-m", "optireduce.torchrun", "--nproc-per-node=3"]
    place = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run(
        [*launch, *place, "--redirects=1", f"--log-dir={directory}", directory / "paused.py"],
        env={**os.environ, **shared, **settings},
        check=True,
        timeout=120,
    )
    return [json.loads(log.read_text().splitlines()[-1]) for log in directory.rglob("stdout.log")]


def test_a_host_that_pauses_still_gets_the_exact_sum(tmp_path):
    evidence = proof(tmp_path, GLOO_DPDK_TIMEOUT="300")
    assert [(each["wrong_elements"], each["seconds"] > 2) for each in evidence] == [(0, True)] * 3


def test_the_proof_notices_a_sum_that_was_estimated(tmp_path):
    evidence = proof(tmp_path, GLOO_DPDK_TIMEOUT="300", OPTIREDUCE_APPROXIMATE="all")
    assert [each["wrong_elements"] > 0 for each in evidence] == [True] * 3
