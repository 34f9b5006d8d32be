"""Imports PyTorch once, and forks the ranks of one job after another, which saves seconds each.

A line on stdin is a job, in JSON. The answer on stdout is its ranks' exit statuses.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import sys
from pathlib import Path


def serve():
    """Returns in each rank, with its part of the job; and here, with None, when stdin ends."""
    for line in sys.stdin:
        job, children = json.loads(line), []
        for rank in job["ranks"]:
            if (child := os.fork()) == 0:
                return job, rank
            children.append(child)
        statuses = [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children]
        print(json.dumps(statuses), flush=True)
    return None


if __name__ == "__main__":
    gc.disable()
    for name in sys.argv[1:]:
        importlib.import_module(name)
    gc.freeze()  # or each rank would copy every page as it collects
    gc.enable()
    if forked := serve():
        job, rank = forked
        signal.alarm(job["seconds"])
        os.dup2(os.open(rank["output"], os.O_WRONLY | os.O_CREAT), sys.stdout.fileno())
        os.environ.update(rank["environment"])
        sys.argv = job["command"]
        sys.path.insert(0, str(Path(sys.argv[0]).parent))
        runpy.run_path(sys.argv[0], run_name="__main__")
