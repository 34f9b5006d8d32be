"""Time an all-reduce on stock Gloo and on each datapath, taking turns.

Each turn is a fork of its own. A process has one datapath, and DPDK's XDP program would slow the
others down for as long as it was attached.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import torch
import torch.distributed as dist

from .. import stats

ROUNDS = 4
BUCKET_BYTES = 25 << 20  # DDP's
# A link that needs longer than this for a small bucket is timed with that.
SMALL_BUCKET_BYTES, SMALL_BUCKET_SECONDS = 2 << 20, 0.1
SECONDS_OF_A_TURN, MOST_SUMS_OF_A_TURN = 0.2, 50
# Each turn connects every pair of a team, so a large cluster is timed as several at once.
MOST_IN_A_TEAM = 16
_PATIENCE = timedelta(seconds=90)


class Turn(NamedTuple):
    """The same on every rank of a team."""

    milliseconds: float
    bucket_bytes: int
    datapaths: set[str]
    has_dpdk: bool  # whether every rank is set up for it
    wrong_elements: int


@dataclass
class Team:
    members: range
    rank: int

    @classmethod
    def of(cls, rank: int, ranks: int) -> Team:
        count = -(-ranks // MOST_IN_A_TEAM)
        teams = (range(at * ranks // count, (at + 1) * ranks // count) for at in range(count))
        members = next(each for each in teams if rank in each)
        return cls(members, members.index(rank))

    def join(self, turn: str) -> dist.Store:
        address, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
        store = dist.TCPStore(address, port, timeout=_PATIENCE, wait_for_workers=False)
        own = dist.PrefixStore(f"speed/{self.members.start}/{turn}", store)
        dist.init_process_group(
            "gloo", store=own, rank=self.rank, world_size=len(self.members), timeout=_PATIENCE
        )
        return own


def _seconds(bucket: torch.Tensor, sums: int) -> list[float]:
    """For each sum, how long its slowest rank took."""
    times = torch.empty(sums, dtype=torch.float64)
    for at in range(sums):
        bucket.fill_(1)
        dist.barrier()
        start = time.perf_counter()
        dist.all_reduce(bucket)
        times[at] = time.perf_counter() - start
    dist.all_reduce(times, dist.ReduceOp.MAX)
    return list(times.tolist())


def _turn(team: Team, name: str, settings: dict[str, str], bucket_bytes: int | None) -> Turn:
    has_dpdk = os.environ.get("OPTIREDUCE_DATAPATH", "").strip().lower() != "udp"
    os.environ.update(settings)
    torch.set_num_threads(1)
    store = team.join(name)
    if bucket_bytes is None:
        is_slow = min(_seconds(torch.empty(SMALL_BUCKET_BYTES // 4), 3)) > SMALL_BUCKET_SECONDS
        bucket_bytes = SMALL_BUCKET_BYTES if is_slow else BUCKET_BYTES
    bucket = torch.empty(bucket_bytes // 4)
    [warming] = _seconds(bucket, 1)
    times = _seconds(bucket, max(2, min(MOST_SUMS_OF_A_TURN, int(SECONDS_OF_A_TURN / warming))))
    wrong = int(bucket.sub_(len(team.members)).count_nonzero())
    # Once all have told, the fork may simply end. Destroying a group can deadlock before PyTorch 2.8.
    store.set(f"told{team.rank}", json.dumps([stats()["datapath"] or "gloo", has_dpdk, wrong]))
    told = [json.loads(store.get(f"told{rank}")) for rank in range(len(team.members))]
    datapaths, have_dpdk, wrongs = zip(*told)
    milliseconds = round(1000 * statistics.median(times), 3)
    return Turn(milliseconds, bucket_bytes, set(datapaths), all(have_dpdk), sum(wrongs))


def _forked(team: Team, name: str, settings: dict[str, str], bucket_bytes: int | None) -> Turn:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fork:
        return fork.submit(_turn, team, name, settings, bucket_bytes).result()


def _schemes(default: Turn) -> dict[str, dict[str, str]]:
    """What a job gets, and the settings that would give it anything else."""
    schemes: dict[str, dict[str, str]] = {"default": {}, "gloo": {"GLOO_ALGO": "ring"}}
    if default.datapaths != {"udp"}:
        schemes["udp"] = {"OPTIREDUCE_DATAPATH": "udp"}
    if default.datapaths != {"dpdk"} and default.has_dpdk:
        schemes["dpdk"] = {"OPTIREDUCE_DATAPATH": "prefer-dpdk"}
    return schemes


def main() -> None:
    os.environ.pop("GLOO_DPDK_FILE_PREFIX", None)  # there are no counters of one job to keep
    team = Team.of(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    first = _forked(team, "default0", {}, None)
    schemes = _schemes(first)
    turns = {name: [first] if name == "default" else [] for name in schemes}
    for number in range(ROUNDS):
        for name, settings in schemes.items():
            if len(turns[name]) == number:
                turns[name].append(_forked(team, f"{name}{number}", settings, first.bucket_bytes))
    timed = {
        name: {
            "datapaths": sorted({path for each in own for path in each.datapaths}),
            "milliseconds": [each.milliseconds for each in own],
            "wrong_elements": sum(each.wrong_elements for each in own),
        }
        for name, own in turns.items()
    }
    size = {"ranks": len(team.members), "bucket_bytes": first.bucket_bytes}
    print(json.dumps({**size, "schemes": timed}))


if __name__ == "__main__":
    main()
