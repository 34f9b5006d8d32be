"""Runs a real PyTorch job on loopback, over kernel sockets."""

import atexit
import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
SETTINGS = {
    "GLOO_ALGO": "OptiReduce",
    "GLOO_SOCKET_IFNAME": "lo",
    "OPTIREDUCE_DATAPATH": "udp",
    # A busy machine must not cost a test its exact gradients.
    "OPTIREDUCE_TUNING": "deadline_floor_ms=20000",
}
# No large bucket can meet this deadline. Memory could nearly, but a narrow window needs many round trips.
STARVED = {
    "GLOO_DPDK_TIMEOUT": "1",
    "OPTIREDUCE_SHARED_MEMORY": "off",
    "OPTIREDUCE_TUNING": "in_flight_kib=128",
}


@contextlib.contextmanager
def forker(*modules, **environment):
    """For what must be set before PyTorch is imported. Jobs otherwise share one."""
    with subprocess.Popen(
        [sys.executable, HERE / "forker.py", "torch", *modules],
        env={**os.environ, **environment},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process


@functools.cache
def shared_forker():
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(forker("torch._dynamo"))


def run(command, environments, seconds=300, parent=None):
    """Each rank's exit status and output."""
    parent = parent or shared_forker()
    with tempfile.TemporaryDirectory() as directory:
        place = {"WORLD_SIZE": str(len(environments)), "INIT_METHOD": f"file://{directory}/store"}
        ranks = [
            {"environment": {**place, "RANK": str(rank), **each}, "output": f"{directory}/{rank}"}
            for rank, each in enumerate(environments)
        ]
        asked = {"command": list(map(str, command)), "ranks": ranks, "seconds": seconds}
        print(json.dumps(asked), file=parent.stdin, flush=True)
        statuses = json.loads(parent.stdout.readline())
        return statuses, [Path(each["output"]).read_text() for each in ranks]


def job(name, ranks=3, only_on_rank_1=None, script="ranks.py", parent=None, **settings):
    """Each rank's outcome of the script's function of that name; None for one that was killed."""
    environments = [{**SETTINGS, **settings} for _ in range(ranks)]
    environments[1].update(only_on_rank_1 or {})
    statuses, outputs = run([HERE / script, name], environments, parent=parent)
    # A rank that printed its outcome must also have ended cleanly.
    assert all(status == 0 for status, output in zip(statuses, outputs, strict=True) if output)
    return [json.loads(output.splitlines()[-1]) if output else None for output in outputs]
