"""One rank of a job that leans on nothing but PyTorch's own Gloo backend. Prints JSON."""

import hashlib
import json
import sys
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

SIZE = 300_007
BUCKETS = 12
STEPS = 5


def buckets_in_flight(rank, total):
    kinds = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
    buckets = [torch.full((SIZE,), (rank + 1) * n, dtype=kinds[n % 4]) for n in range(BUCKETS)]
    for work in [dist.all_reduce(bucket, async_op=True) for bucket in buckets]:
        work.wait()
    return all(bool((bucket == total * n).all()) for n, bucket in enumerate(buckets))


def train(rank):
    torch.manual_seed(rank)
    layers = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(6)))
    model = torch.nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=0.2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(STEPS):
        optimizer.zero_grad()
        model(torch.randn(8, 256)).square().mean().backward()
        optimizer.step()
    weights = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    return hashlib.sha256(weights.numpy().tobytes()).hexdigest()


def patched_cases(rank):
    """What files/patches/pytorch adds to the backend."""
    average = torch.full((SIZE,), rank + 1.0, requires_grad=True)
    dist.all_reduce(average, dist.ReduceOp.AVG)
    whole = torch.full((2 * SIZE,), rank + 1.0)
    dist.all_reduce(whole[::2])
    with torch.inference_mode():
        inferred = torch.full((SIZE,), rank + 1.0)
        dist.all_reduce(inferred, dist.ReduceOp.AVG)
    parts = {"average": average, "strided": whole[::2], "gaps": whole[1::2], "inferred": inferred}
    return {name: part.unique().tolist() for name, part in parts.items()}


def mismatch(rank):
    kind = torch.int32 if rank else torch.float32
    try:
        dist.all_reduce(torch.ones(SIZE, dtype=kind), group=dist.new_group())
    except RuntimeError as error:
        return str(error)
    return ""


def main():
    torch.set_num_threads(1)
    dist.init_process_group("gloo", timeout=timedelta(seconds=90))
    rank, ranks = dist.get_rank(), dist.get_world_size()
    result = {"exact": buckets_in_flight(rank, ranks * (ranks + 1) // 2), "weights": train(rank)}
    result["cases"] = patched_cases(rank) if "--patched" in sys.argv else None
    result["mismatch"] = mismatch(rank)
    result["own_group"] = type(dist.group.WORLD) is dist.ProcessGroup
    result["modules"] = [name for name in sys.modules if name.startswith("optireduce")]
    dist.barrier()
    dist.destroy_process_group()

    import optireduce  # only now, so that it can have had no part in the above

    result["stats"] = optireduce.stats()
    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    result["libraries"] = [path for path in mapped if "libgloo" in path or "liboptireduce" in path]
    print(json.dumps({**result, "torch": torch.__version__}))


if __name__ == "__main__":
    main()
