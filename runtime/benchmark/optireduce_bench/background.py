"""Background load with the arguments of the OptiReduce authors' run_background.sh.

Run it on two hosts, with -r 0 and -r 1. Each starts every second rank of a Gloo ring all-reduce.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import sys
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from optireduce.torchrun import serve_rendezvous

_ELEMENTS = 2_048_000
_PATIENCE = timedelta(seconds=120)


def _rank(options: argparse.Namespace, rank: int, parent: int) -> None:
    torch.set_num_threads(1)
    store = dist.TCPStore(options.host, options.port, timeout=_PATIENCE)
    dist.init_process_group(
        "gloo", store=store, rank=rank, world_size=options.size, timeout=_PATIENCE
    )
    bucket, end, count = torch.zeros(_ELEMENTS), time.monotonic() + options.seconds, 0
    while not bucket[0]:
        bucket[0] = (
            time.monotonic() > end or os.getppid() != parent
        )  # all ranks learn of it in the sum
        dist.all_reduce(bucket)
        count += 1
    print(f"rank {rank}: {count} all-reduces")
    dist.destroy_process_group()


def main() -> int:
    parser = argparse.ArgumentParser(prog="run_background.sh", description=__doc__)
    parser.add_argument("-s", dest="size", type=int, required=True, help="ranks in all")
    parser.add_argument("-r", dest="first", type=int, choices=[0, 1], required=True)
    parser.add_argument("-t", dest="seconds", type=float, required=True)
    parser.add_argument(
        "-H",
        dest="host",
        default=os.environ.get("MASTER_ADDR"),
        help="the fabric address of the host with -r 0",
    )
    parser.add_argument("-p", dest="port", type=int, default=6199)
    parser.add_argument("-d", dest="device", default=os.environ.get("GLOO_SOCKET_IFNAME"))
    options = parser.parse_args()
    if not 2 <= options.size <= 256 or not options.host or not options.device:
        parser.error("-s must be 2 to 256, and -H and -d must be known")
    os.environ.update(GLOO_ALGO="ring", GLOO_SOCKET_IFNAME=options.device)
    ranks = [
        multiprocessing.get_context("fork").Process(
            target=_rank, args=[options, rank, os.getpid()], daemon=True
        )
        for rank in range(options.first, options.size, 2)
    ]
    for each in ranks:
        each.start()
    store = None if options.first else serve_rendezvous(options.host, options.port)
    for each in ranks:
        each.join()
    del store
    return int(any(each.exitcode for each in ranks))


if __name__ == "__main__":
    sys.exit(main())
