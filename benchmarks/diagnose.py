"""CPU time and peak memory to diagnose a file of probes and draw its page, beside only reading its JSON.

usage: python -m benchmarks.diagnose [NODES ...]

Each probe is a pair of its own, which is the most that a probe can cost.
"""

from __future__ import annotations

import json
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

from module_utils.rdma import diagnose, probes
from module_utils.report import judge, page, render

RAILS = 8


def _write(path: Path, nodes: int, is_all_down: bool) -> None:
    """Otherwise a node is down, a port is slow, and a leaf has lost its uplink."""
    with path.open("w") as file:
        for rail, one, other in (
            (r, a, b) for r in range(RAILS) for a in range(nodes) for b in range(nodes) if a != b
        ):
            is_down = is_all_down or 5 in (one, other) or (rail == 2 and (one < 16) != (other < 16))
            rate = {} if is_down else {"gbps": 40.0 if rail == 4 and 9 in (one, other) else 96.0}
            probe = {
                "from": f"node{one}/eth{rail}",
                "to": f"node{other}/eth{rail}",
                "rail": rail,
                "bytes": 4096,
                "ok": not is_down,
                **rate,
            }
            file.write(json.dumps(probe) + "\n")


def _measure(path: Path, nodes: int) -> str:
    cabling = {
        f"node{node}/eth{rail}": f"leaf{rail}-{node // 16}"
        for node in range(nodes)
        for rail in range(RAILS)
    }
    start = time.process_time()
    with path.open() as lines:
        count = sum(1 for _ in map(json.loads, lines))
    middle = time.process_time()
    measured = probes.read_file(path)
    found = diagnose.findings(measured, cabling)
    end = time.process_time()
    render.write_page(path.parent, page.shown(judge.unfinished(), measured, 0.9), [])
    seconds = f"{middle - start:9.1f} {end - middle:13.1f} {time.process_time() - end:9.1f}"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return f"{nodes:5} {count:7} {len(found):9} {seconds} {peak:5}"


def main() -> None:
    print("nodes  probes  findings  JSON (s)  diagnose (s)  page (s)   MiB")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "probes.jsonl")
        for nodes in list(map(int, sys.argv[1:])) or (256, 792):
            for is_all_down in (False, True):
                _write(path, nodes, is_all_down)
                with multiprocessing.Pool(1) as pool:  # so that each has its own peak
                    print(pool.apply(_measure, (path, nodes)), flush=True)


if __name__ == "__main__":
    main()
