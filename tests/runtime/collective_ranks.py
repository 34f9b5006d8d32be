"""What each rank of test_collectives.py's jobs does: `python collective_ranks.py NAME`."""

import json
import pickle
import time
from datetime import timedelta

import optireduce
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from ranks import RANK, RANKS, digest, freeze_in_the_next_operation, main, mine
from torch import nn

LENGTH = 70_001  # odd, and no multiple of a packet


def values(rank=RANK, dtype=torch.float32, length=LENGTH):
    """Small whole numbers, which add exactly in any order."""
    return ((torch.arange(length) * 7 + rank) % 13).to(dtype)


def any_bits(rank=RANK, length=LENGTH):
    """Among them are signalling NaNs, which arithmetic would change."""
    generator = torch.Generator().manual_seed(rank)
    return torch.randint(256, (length,), dtype=torch.uint8, generator=generator)


def total(dtype=torch.float32, length=LENGTH):
    return sum(values(rank, dtype, length) for rank in range(RANKS))


def all_bits():
    return torch.cat([any_bits(rank) for rank in range(RANKS)])


def own_share(dtype=torch.float32):
    return total(dtype, RANKS * LENGTH).chunk(RANKS)[RANK]


def gather_into_tensor(in_background=False):
    out = torch.empty(RANKS * LENGTH, dtype=torch.uint8)
    work = dist.all_gather_into_tensor(out, any_bits(), async_op=in_background)
    return (work.get_future().wait()[0] if in_background else out), all_bits()


def gather_in_place():
    out = torch.zeros(RANKS * LENGTH, dtype=torch.uint8)
    dist.all_gather_into_tensor(out, out.chunk(RANKS)[RANK].copy_(any_bits()))
    return out, all_bits()


def gather_into_list():
    """Only on rank 1 do the tensors have gaps."""
    step = 2 if RANK == 1 else 1
    out = [torch.empty(LENGTH * step, dtype=torch.int64)[::step] for _ in range(RANKS)]
    dist.all_gather(out, any_bits().long().repeat_interleave(step)[::step])
    return torch.cat(out), all_bits().long()


def gather_coalesced():
    given = [any_bits(), values(dtype=torch.float64)]
    bits, doubles = functional.all_gather_into_tensor_coalesced(given, dist.group.WORLD)
    wanted = [all_bits(), *(values(rank, torch.float64) for rank in range(RANKS))]
    return torch.cat([bits + 0, doubles + 0]), torch.cat(wanted)


def gather_objects():
    out = [None] * RANKS
    dist.all_gather_object(out, any_bits().tolist())
    return torch.tensor(out).flatten(), all_bits().long()


def scatter_tensor(dtype=torch.float32, op=dist.ReduceOp.SUM):
    out, given = torch.empty(LENGTH, dtype=dtype), values(dtype=dtype, length=RANKS * LENGTH)
    dist.reduce_scatter_tensor(out, given, op)
    assert torch.equal(given, values(dtype=dtype, length=RANKS * LENGTH))
    return out, own_share(dtype) / RANKS if op == dist.ReduceOp.AVG else own_share(dtype)


def scatter_list():
    out = torch.empty(LENGTH)
    dist.reduce_scatter(out, list(values(length=RANKS * LENGTH).chunk(RANKS)))
    return out, own_share()


def scatter_coalesced():
    given = [values(length=RANKS * LENGTH), 2 * values(length=RANKS * LENGTH)]
    out = functional.reduce_scatter_tensor_coalesced(given, "sum", [0, 0], dist.group.WORLD)
    return out[0] + out[1], 3 * own_share()


def sum_coalesced():
    out = functional.all_reduce_coalesced([values(), values(length=3)], "sum", dist.group.WORLD)
    return torch.cat([each + 0 for each in out]), torch.cat([total(), total(length=3)])


def broadcast(length=LENGTH):
    sent = any_bits(length=length)
    dist.broadcast(sent, 1)
    return sent, any_bits(1, length)


def broadcast_what_is_still_being_summed():
    """So only the root's tensor is of a subclass."""
    summed = functional.all_reduce(values(length=3), "sum", dist.group.WORLD)
    sent = functional.AsyncCollectiveTensor(values()) if RANK == 0 else torch.empty(LENGTH)
    dist.broadcast(sent, 0)
    return torch.cat([sent + 0, summed + 0]), torch.cat([values(0), total(length=3)])


def compiled():
    def double_the_sum(x):
        dist.all_reduce(x)
        return 2 * x

    return torch.compile(double_the_sum, backend="aot_eager", fullgraph=True)(values()), 2 * total()


def small_gather():
    out = torch.empty(RANKS * 3)
    dist.all_gather_into_tensor(out, values(length=3))
    return out, torch.cat([values(rank, length=3) for rank in range(RANKS)])


def forms():
    """For each: whether the result is right, and how many collectives OptiReduce carried."""
    cases = {
        "gather": gather_into_tensor,
        "gather in the background": lambda: gather_into_tensor(True),
        "gather in place": gather_in_place,
        "gather into a list": gather_into_list,
        "gather coalesced": gather_coalesced,
        "gather objects": gather_objects,
        "scatter": scatter_tensor,
        "scatter bfloat16": lambda: scatter_tensor(torch.bfloat16),
        "scatter average": lambda: scatter_tensor(op=dist.ReduceOp.AVG),
        "scatter a list": scatter_list,
        "scatter coalesced": scatter_coalesced,
        "sum coalesced": sum_coalesced,
        "broadcast odd": broadcast,
        "broadcast even": lambda: broadcast(LENGTH + 1),
        "broadcast a subclass": broadcast_what_is_still_being_summed,
        "compiled": compiled,
        "left: small gather": small_gather,
        "left: small broadcast": lambda: broadcast(3),
        "left: scatter integers": lambda: scatter_tensor(torch.int32),
    }
    results = {}
    for name, case in cases.items():
        before = optireduce.stats()["operations"]
        results[name] = [torch.equal(*case()), optireduce.stats()["operations"] - before]
    return results


def mismatches():
    length = 3 if RANK == 1 else LENGTH
    cases = [
        lambda group: dist.broadcast(mine(size=length), 0, group),
        lambda group: dist.broadcast(mine(), RANK, group),
        lambda group: dist.all_gather_into_tensor(
            mine(size=RANKS * length), mine(size=length), group
        ),
        lambda group: dist.reduce_scatter_tensor(
            mine(size=length), mine(size=RANKS * length), group=group
        ),
    ]
    errors = []
    for case in cases:
        try:
            errors.append(case(dist.new_group()))
        except RuntimeError as error:
            errors.append(str(error))
    dist.barrier()
    return errors


def frozen_halves():
    whole, share = mine(size=RANKS * 4_000_000), torch.empty(4_000_000)
    for half in (
        lambda: dist.reduce_scatter_tensor(share, whole),
        lambda: dist.all_gather_into_tensor(whole, share),
    ):
        if RANK == 1:
            freeze_in_the_next_operation(1)
        half()
    return [each.item() for each in whole.aminmax()]


def sharded_training():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(250, 301), nn.Tanh(), nn.Linear(301, 250))
    mesh = init_device_mesh("cpu", (RANKS,))
    for part in (model[0], model[2], model):
        fully_shard(part, mesh=mesh)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    x, losses = torch.randn(8, 250, generator=torch.Generator().manual_seed(RANK)), []
    for _ in range(5):
        optimizer.zero_grad()
        loss = (model(x) - x).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return [losses, [digest(each.full_tensor().detach()) for each in model.parameters()]]


def profiled():
    with torch.profiler.profile(record_shapes=True) as profile:
        numbers = [dist.group.WORLD._get_sequence_number_for_group()]
        for call in (
            lambda: dist.all_reduce(mine()),
            lambda: dist.all_reduce(mine(size=3)),
            lambda: dist.broadcast(mine(), 0, async_op=True).wait(),
            lambda: time.sleep(RANK) or dist.all_gather([mine() for _ in range(RANKS)], mine()),
        ):
            call()
            numbers.append(dist.group.WORLD._get_sequence_number_for_group())
    events = [each for each in profile.events() if each.name.startswith("gloo:")]
    return {
        "numbers": [each - numbers[0] for each in numbers],
        "events": [[each.name, each.input_shapes] for each in events],
        "seconds": events[-1].time_range.elapsed_us() / 1e6,
    }


def recorded_hang():
    """Rank 0 reads its flight recorder while rank 1 has yet to make the second call."""
    recorder, store = torch._C._distributed_c10d, dist.group.WORLD.get_group_store()
    dist.all_reduce(mine())
    if RANK == 1:
        store.wait(["read"])
    work = dist.all_gather_into_tensor(mine(size=RANKS * LENGTH), mine(size=LENGTH), async_op=True)
    whole = pickle.loads(recorder._dump_fr_trace())
    active = json.loads(recorder._dump_fr_trace_json(onlyActive=True))
    store.set("read", "")
    work.wait()
    fields = ("collective_seq_id", "profiling_name", "input_sizes", "input_dtypes", "retired")
    return {
        "entries": [[entry[name] for name in fields] for entry in whole["entries"]],
        "callers": [frame["name"] for frame in whole["entries"][-1]["frames"]],
        "active": [entry["collective_seq_id"] for entry in active["entries"]],
        "completed": whole["pg_status"]["0"]["last_completed_collective"],
    }


def long_collectives():
    """Each result's bits, and the threads that carried it."""
    own = torch.rand(RANKS * 250_001, generator=torch.Generator().manual_seed(RANK))
    summed, sent, share, whole = own.clone(), own.clone(), own[:250_001].clone(), own.clone()
    calls = [
        (summed, lambda: dist.all_reduce(summed)),
        (sent, lambda: dist.broadcast(sent, 1)),
        (share, lambda: dist.reduce_scatter_tensor(share, own)),
        (whole, lambda: dist.all_gather_into_tensor(whole, share)),
    ]
    results = []
    for result, call in calls:
        call()
        results.append([digest(result), optireduce.stats()["threads"]])
    return results


def shortened_timeout():
    dist.distributed_c10d._set_pg_timeout(timedelta(seconds=1))
    return time.sleep(4) if RANK == 1 else dist.all_reduce(mine())


if __name__ == "__main__":
    main(globals())
