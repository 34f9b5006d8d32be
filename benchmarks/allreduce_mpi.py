"""Open MPI's turn in benchmarks/allreduce.py: `mpirun python3 allreduce_mpi.py BYTES COUNT`."""

from __future__ import annotations

import json
import sys
import time

import numpy as np
from mpi4py import MPI


def main() -> None:
    size, count = map(int, sys.argv[1:])
    world = MPI.COMM_WORLD
    pattern = np.resize(np.arange(1021, dtype=np.float32), size // 4)
    wanted = pattern * world.size + world.size * (world.size - 1) // 2
    values = pattern.copy()
    times, cpu, wrong = [], [], 0
    for _ in range(count):
        np.add(pattern, world.rank, out=values)
        world.Barrier()
        start, used = time.perf_counter(), time.process_time()
        world.Allreduce(MPI.IN_PLACE, values)
        times.append(time.perf_counter() - start)
        cpu.append(time.process_time() - used)
        world.Barrier()
        wrong += not np.array_equal(values, wanted)
    if ranks := world.gather({"times": times, "cpu": cpu, "wrong": wrong}):
        print(json.dumps(ranks))


if __name__ == "__main__":
    main()
