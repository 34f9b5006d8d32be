"""The time of one all-reduce after another."""

from __future__ import annotations

import math
import time
from typing import Any

import optireduce
import torch
import torch.distributed as dist

from . import Unfit, schemes
from .schemes import Group

_WARM_UPS, _FEWEST, _MOST = 3, 10, 500
_RANKS_SAMPLED = 8


def _time(group: Group, bucket: torch.Tensor) -> float:
    bucket.fill_(1)
    group.wait()
    start = time.perf_counter()
    dist.all_reduce(bucket, group=group.measured)
    group.wait()
    return 1000 * (time.perf_counter() - start)


def samples(group: Group, size: int, seconds: float) -> list[float]:
    """Milliseconds, as each of some ranks saw them. All ranks return the same."""
    bucket, ranks = torch.empty(size // 4, device=group.device), dist.get_world_size()
    usual = max(schemes.from_all(min(_time(group, bucket) for _ in range(_WARM_UPS))))
    count = min(max(int(1000 * seconds / usual), _FEWEST), _MOST)
    own = [round(_time(group, bucket), 3) for _ in range(count)]
    is_right = torch.allclose(bucket, torch.tensor(float(ranks), device=group.device), rtol=1e-3)
    right, lost = zip(*schemes.from_all((is_right, optireduce.stats()["bytes_lost"])))
    if not all(right) and not any(lost):
        raise Unfit(f"{group.scheme} gave a wrong sum, though it lost nothing")
    is_sampled = dist.get_rank() % math.ceil(ranks / _RANKS_SAMPLED) == 0
    return [each for rank in schemes.from_all(own if is_sampled else []) for each in rank]


def percentile(times: list[float], at: float) -> float:
    return sorted(times)[math.ceil(len(times) * at / 100) - 1]


def run(group: Group, sizes: list[int], seconds: float) -> list[dict[str, Any]]:
    rows = []
    for size in sizes:
        before = optireduce.stats()
        times = samples(group, size, seconds)
        rows.append({"bytes": size, "ms": times, **schemes.account(group, before, _FEWEST)})
    return rows
