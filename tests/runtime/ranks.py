"""What each rank of a test job does: `python ranks.py NAME`. It prints its result as JSON."""

import hashlib
import json
import os
import signal
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import optireduce
import torch
import torch.distributed as dist

RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
LARGE = 100_003
TOTAL = RANKS * (RANKS + 1) // 2


def mine(dtype=torch.float32, size=LARGE):
    return torch.full((size,), RANK + 1, dtype=dtype)


def reduced(tensor, **options):
    """Its one value, and whether OptiReduce carried it."""
    before = optireduce.stats()["operations"]
    dist.all_reduce(tensor, **options)
    [value] = tensor.unique().tolist()
    return [value, optireduce.stats()["operations"] > before]


def routing():
    results = {
        str(kind): reduced(mine(kind))
        for kind in (torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int32)
    }
    results["average"] = reduced(mine(), op=dist.ReduceOp.AVG)
    results["max"] = reduced(mine(), op=dist.ReduceOp.MAX)
    results["just under"] = reduced(mine(size=16383))
    results["just enough"] = reduced(mine(size=16384))
    results["strided"] = reduced(mine(size=2 * LARGE)[::2])
    results["parameter"] = reduced(mine().requires_grad_())
    with torch.inference_mode():
        results["inference"] = reduced(mine())
    return results


def one_sum():
    return reduced(mine())


def many_buckets():
    buckets = [mine() * index for index in range(40)]
    works = [dist.all_reduce(bucket, async_op=True) for bucket in buckets]
    dist.barrier()
    return all(work.is_completed() for work in works) and all(
        bool((bucket == TOTAL * index).all()) for index, bucket in enumerate(buckets)
    )


def other_collectives():
    sent, gathered, objects = mine(), [mine() for _ in range(RANKS)], [None] * RANKS
    dist.broadcast(sent, 1)
    dist.all_gather(gathered, mine())
    dist.all_gather_object(objects, RANK)
    dist.monitored_barrier()
    direct = mine()
    dist.group.WORLD.allreduce(direct).wait()
    return [
        sent[0].item(),
        [each[-1].item() for each in gathered],
        objects,
        direct[0].item(),
        dist.get_backend(),
    ]


def collectives_back_to_back():
    """Gloo's threads need the GIL to free these tensors, while the next call is being queued."""
    for _ in range(1000):
        dist.broadcast(mine(size=4), 1)
        dist.all_gather([mine(size=4) for _ in range(RANKS)], mine(size=4))
        dist.all_reduce(mine(size=4))
    return one_sum()


def subgroups():
    pair, alone = dist.new_group([0, 1]), dist.new_group([0])
    results = [reduced(mine(), group=pair)] if RANK < 2 else []
    results += [reduced(mine(), group=alone)] if RANK == 0 else []
    dist.destroy_process_group(pair)
    return [*results, reduced(mine())]


def training():
    torch.manual_seed(0)
    layers = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(6)))
    model = torch.nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=0.2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    torch.manual_seed(RANK)
    for _ in range(5):
        optimizer.zero_grad()
        model(torch.randn(8, 256)).square().mean().backward()
        optimizer.step()
    return torch.nn.utils.parameters_to_vector(model.parameters())[::997].tolist()


def forked_child():
    if (child := os.fork()) == 0:
        try:
            optireduce.stats()
        except optireduce.OptiReduceError:
            os._exit(7)
        os._exit(0)
    return [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), *one_sum()]


def late_rank():
    if RANK == 1:
        time.sleep(2)
    return one_sum()


def digest(tensor):
    return hashlib.sha256(tensor.numpy().tobytes()).hexdigest()


def freeze_in_the_next_operation(seconds):
    """Stops this whole process, as a hypervisor might, once its data has begun to flow."""
    process = os.getpid()
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.read(reader, 1)
        os.kill(process, signal.SIGSTOP)
        time.sleep(seconds)
        os.kill(process, signal.SIGCONT)
        os._exit(0)
    before = optireduce.stats()["packets_sent"]

    def watch():
        while optireduce.stats()["packets_sent"] < before + 200:
            time.sleep(0.0002)
        os.write(writer, b"!")

    threading.Thread(target=watch).start()


def groups_destroyed_at_once():
    for number in range(40):
        group, told = dist.new_group(), [None] * RANKS
        dist.all_gather_object(told, number, group=group)
        dist.destroy_process_group(group)
        del group
    return told


def frozen_rank():
    values = torch.rand(30_000_000, generator=torch.Generator().manual_seed(RANK))
    if RANK == 1:
        freeze_in_the_next_operation(4)
    dist.all_reduce(values)
    inexact = optireduce.stats()["operations_inexact"]
    with optireduce.exact():
        return [digest(values), inexact, one_sum()]


def checkpoint_while_training():
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(512, 512))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    torch.manual_seed(RANK)
    for step in range(12):
        if step == 8 and RANK == 0:
            time.sleep(2)
        optimizer.zero_grad()
        model(torch.randn(8, 512)).square().mean().backward()
        optimizer.step()
    return digest(model.module.weight.detach())


def starved_training(width=3000, before_the_second_step=lambda: None):
    """The test sets a deadline that no bucket of this size can meet."""
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(width, width, bias=False))
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.1)

    def step_changes_the_model():
        before = digest(model.module.weight.detach())
        optimizer.zero_grad()
        model(torch.ones(width)).square().mean().backward()
        optimizer.step()
        return digest(model.module.weight.detach()) != before

    with optireduce.exact():
        changed = [step_changes_the_model()]
    before_the_second_step()
    changed.append(step_changes_the_model())
    with optireduce.exact():
        changed.append(step_changes_the_model())
    return [changed, digest(model.module.weight.detach())]


def frozen_training():
    return starved_training(5500, lambda: RANK == 1 and freeze_in_the_next_operation(4))


def starved_infinity():
    values = mine(torch.float16, 10_000_000)
    if RANK == 1:
        values[-1] = float("inf")
    dist.all_reduce(values)
    return [str(each) for each in values.unique().tolist()]


def starved_then_encoded():
    counts = []
    for size in (LARGE, 10_000_000, LARGE):
        dist.all_reduce(mine(size=size))
        counts.append(optireduce.stats()["operations_encoded"])
    return counts


def encoded_sums():
    """The worst error of each type, and then whether an infinity stays in its place."""
    errors = []
    for kind in (torch.float32, torch.float64, torch.float16, torch.bfloat16):
        values = torch.linspace(-1, 1, LARGE).to(kind)
        wanted = values.double() * RANKS
        dist.all_reduce(values)
        errors.append((values - wanted).abs().max().item() / torch.finfo(kind).eps)
    values = mine()
    values[5] = float("inf") if RANK == 0 else 0
    dist.all_reduce(values)
    return [errors, values.isfinite().logical_not().nonzero().flatten().tolist()]


def ten_thousand_sums():
    def resident_kib():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4

    values, sizes = mine(size=16384), []
    for _ in range(10):
        for work in [dist.all_reduce(values.clone(), async_op=True) for _ in range(100)]:
            work.wait()
    for _ in range(10):
        for _ in range(900):
            dist.all_reduce(values.zero_())
        sizes.append(resident_kib())
    return sizes


def dead_rank():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256))
    dist.barrier()
    if RANK == 1:
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)
    model(torch.ones(256)).sum().backward()


def absent_rank():
    group = dist.new_group(timeout=timedelta(seconds=3))
    return time.sleep(6) if RANK == 1 else reduced(mine(), group=group)


def mismatches():
    """Each rank's error, when rank 1 brings something else. Any error ends a group."""
    large, small = mine(size=262_144), mine(size=1000)
    cases = {
        "large, larger": (large, mine(size=262_145), False),
        "large, small": (large, small, False),
        "small, large": (small, large, False),
        "small, smaller": (small, mine(size=999), False),
        "large, int32": (large, large.int(), False),
        "small, int32": (small, small.int(), False),
        "large, empty": (large, mine(size=0), False),
        "float16, bfloat16": (large.half(), large.bfloat16(), False),
        "large, small, in the background": (large, small, True),
        "small, int32, in the background": (small, small.int(), True),
    }
    if not hasattr(dist.AllreduceOptions, "asyncOp"):  # then Gloo's own check ends the process
        del cases["small, smaller"]
    errors = {}
    for name, (usual, other, in_background) in cases.items():
        group = dist.new_group()
        dist.all_reduce(usual, group=group)  # so that the mistake follows a call like it
        try:
            work = dist.all_reduce(
                other if RANK == 1 else usual, group=group, async_op=in_background
            )
            errors[name] = work and work.wait()
        except RuntimeError as error:
            errors[name] = str(error)
    dist.barrier()
    return errors


def small_sums_among_hundreds_in_the_background():
    buckets = [mine(size=16384 if index % 3 else 4) for index in range(700)]
    works = [dist.all_reduce(bucket, async_op=True) for bucket in buckets]
    at_once = reduced(mine(size=4))[0]
    for work in works:
        work.wait()
    return [at_once, torch.cat(buckets).unique().tolist()]


def main(functions):
    torch.set_num_threads(1)
    try:
        dist.init_process_group(
            "gloo", os.environ.get("INIT_METHOD"), timedelta(seconds=600), RANKS, RANK
        )
        outcome = {"result": functions[sys.argv[1]](), "stats": optireduce.stats()}
    except RuntimeError as error:
        outcome = {"error": str(error)}
    print(json.dumps(outcome))


if __name__ == "__main__":
    main(globals())
