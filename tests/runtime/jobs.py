"""Runs a real PyTorch job on loopback, over kernel sockets."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def job(name, ranks=3, only_on_rank_1=None, script="ranks.py", **settings):
    """Each rank's outcome of the script's function of that name; None for one that was killed."""
    command = [sys.executable, Path(__file__).with_name(script), name]
    with tempfile.TemporaryDirectory() as directory:
        shared = {
            **os.environ,
            "WORLD_SIZE": str(ranks),
            "INIT_METHOD": f"file://{directory}/store",
            "GLOO_ALGO": "OptiReduce",
            "GLOO_SOCKET_IFNAME": "lo",
            "OPTIREDUCE_DATAPATH": "udp",
            # A busy machine must not cost a test its exact gradients.
            "OPTIREDUCE_TUNING": "deadline_floor_ms=20000",
            **settings,
        }
        environments = [{**shared, "RANK": str(rank)} for rank in range(ranks)]
        environments[1].update(only_on_rank_1 or {})
        processes = [
            subprocess.Popen(command, env=each, stdout=subprocess.PIPE) for each in environments
        ]
        try:
            outputs = [process.communicate(timeout=300)[0] for process in processes]
        finally:
            for process in processes:
                process.kill()
    # A rank that printed its outcome must also have ended cleanly.
    assert all(
        process.returncode == 0
        for process, output in zip(processes, outputs, strict=True)
        if output
    )
    return [json.loads(output.splitlines()[-1]) if output else None for output in outputs]
