"""One run of DDP training, with the clock stopped while it is evaluated."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator
from typing import Any

import optireduce
import torch
import torch.distributed as dist

from . import data, schemes
from .models import Work
from .schemes import Group

_EVALUATIONS = 20
_MOST_BATCHES_HELD_OUT = 8  # on each rank
_SECONDS_BETWEEN_SIGNS_OF_LIFE = 20


def _batches(work: Work, seed: int) -> Iterator[torch.Tensor]:
    """Every scheme sees the same examples in the same order."""
    size, ranks = work.plan["batch_size"], dist.get_world_size()
    shuffle = torch.Generator().manual_seed(seed)
    while True:
        order = torch.randperm(data.count(work.training), generator=shuffle)
        yield from order[: len(order) // (size * ranks) * size * ranks].view(-1, ranks, size)[
            :, dist.get_rank()
        ]


@torch.no_grad()  # type: ignore[untyped-decorator]
def _evaluate(work: Work, model: torch.nn.Module, device: torch.device) -> list[float]:
    size, sums = work.plan["batch_size"], torch.zeros(3, dtype=torch.float64)
    own = torch.arange(data.count(work.held_out))[dist.get_rank() :: dist.get_world_size()]
    model.eval()
    for chosen in own[: size * _MOST_BATCHES_HELD_OUT].split(size) if len(own) else ():
        scores = work.score(model, data.rows(work.held_out, chosen, device))
        sums += len(chosen) * torch.tensor([*map(float, scores), 1])
    model.train()
    dist.all_reduce(sums)
    return [round(each, 5) for each in (sums[:2] / sums[2]).tolist()]


def has_reached(plan: dict[str, Any], loss: float, accuracy: float) -> bool:
    if plan["target_loss"]:
        return bool(loss <= plan["target_loss"])
    return bool(plan["target_accuracy"] and accuracy >= plan["target_accuracy"])


def run(group: Group, work: Work, seed: int) -> dict[str, Any]:
    plan, ranks = work.plan, dist.get_world_size()
    an_epoch = data.count(work.training) // (plan["batch_size"] * ranks)
    steps = plan["steps"] or plan["epochs"] * an_epoch
    every = min(max(steps // _EVALUATIONS, 3), an_epoch)
    torch.manual_seed(seed)
    model = work.build().to(group.device)
    shared = torch.nn.parallel.DistributedDataParallel(
        model, process_group=group.measured, bucket_cap_mb=plan["bucket_mb"]
    )
    torch.manual_seed(seed * ranks + dist.get_rank())  # for dropout
    optimizer, before = work.optimizer(model), optireduce.stats()
    times: list[float] = []
    curve, said = [[0, 0, *_evaluate(work, model, group.device)]], time.monotonic()
    for step, chosen in enumerate(itertools.islice(_batches(work, seed), steps), 1):
        start = time.perf_counter()
        loss, _ = work.score(shared, data.rows(work.training, chosen, group.device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        group.wait()
        times.append(round(1000 * (time.perf_counter() - start), 2))
        if step % every == 0 or step == steps:
            curve.append([step, round(sum(times) / 1000, 3), *_evaluate(work, model, group.device)])
            if has_reached(plan, *curve[-1][2:]):
                break
        if dist.get_rank() == 0 and time.monotonic() > said + _SECONDS_BETWEEN_SIGNS_OF_LIFE:
            print(f"  step {step} of {steps}: loss {loss.item():.3f}", flush=True)
            said = time.monotonic()
    return {
        "parameters": sum(each.numel() for each in model.parameters()),
        "ms": times,
        "curve": curve,  # step, seconds, and the held-out loss and accuracy
        **schemes.account(group, before, len(times)),
    }
