"""What each rank of test_gradients.py's jobs does: `python gradient_ranks.py NAME`."""

import contextlib
import copy
import functools
import time

import optireduce
import torch
import torch.distributed as dist
from optireduce import hadamard
from ranks import RANK, RANKS, digest, freeze_in_the_next_operation, main, mine
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.algorithms.join import Join
from torch.distributed.algorithms.model_averaging.utils import average_parameters
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel

LARGE = 6_000_000  # far more than crosses loopback in a millisecond
SECONDS_FROZEN = 3


class Weights(nn.Module):
    """Every element's gradient is the input, so that the right average is known."""

    def __init__(self, *sizes, unused=0):
        super().__init__()
        self.used = nn.ParameterList(torch.ones(size) for size in sizes or [LARGE])
        self.unused = nn.ParameterList(torch.ones(3) for _ in range(unused))

    def forward(self, x):
        return sum(each.sum() for each in self.used) * x


class Training:
    """The usual loop. The cases below each replace a part of it."""

    def __init__(self, module=None, hook=None, optimizer=None, **options):
        self.module = module or Weights()
        self.model = DistributedDataParallel(self.module, **options)
        if hook:
            self.model.register_comm_hook(*hook)
        self.optimizer = (optimizer or with_momentum)(self.module.parameters())

    def backward(self):
        self.model(torch.tensor(RANK + 1.0)).backward()

    def step(self):
        self.optimizer.zero_grad()
        self.backward()
        self.optimizer.step()


def with_momentum(parameters):
    return torch.optim.SGD(parameters, lr=0.125, momentum=0.5)


class Accumulating(Training):
    def backward(self):
        with self.model.no_sync():
            super().backward()
        super().backward()


class SummingTwice(Training):
    def backward(self):
        super().backward()
        super().backward()


class ScaledAndClipped(Training):
    scaler = torch.amp.GradScaler("cpu", init_scale=4)

    def step(self):
        self.optimizer.zero_grad()
        self.scaler.scale(self.model(torch.tensor(RANK + 1.0))).backward()
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.module.parameters(), 100)
        self.scaler.step(self.optimizer)
        self.scaler.update()


class Joinable(Training):
    def step(self):
        with Join([self.model]):
            super().step()


class Compiled(Training):
    def __init__(self):
        super().__init__()
        self.model = torch.compile(self.model, backend="aot_eager")
        self.optimizer.step = torch.compile(self.optimizer.step, backend="eager")


class Copied(Training):
    def __init__(self):
        super().__init__()
        self.model = copy.deepcopy(self.model)
        self.module = self.model.module
        self.optimizer = with_momentum(self.module.parameters())


class BuiltInHook(Training):
    def __init__(self):
        super().__init__()
        self.model._register_builtin_comm_hook(dist.BuiltinCommHookType.FP16_COMPRESS)


class WithSparse(Weights):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(4, 2, sparse=True)

    def forward(self, x):
        return super().forward(x) + self.table(torch.tensor([RANK])).sum()


class WithClosure(Training):
    def step(self):
        self.optimizer.zero_grad()
        self.optimizer.step(closure=self.backward)


class ByHand(Training):
    """It has an optimizer, but only to clear the gradients."""

    def step(self):
        self.optimizer.zero_grad()
        self.backward()
        for each in self.module.parameters():
            each.data.mul_(0.5).sub_(each.grad)


class InBackward(Training):
    def __init__(self):
        super().__init__()
        self.model._register_fused_optim(torch.optim.SGD, 0.125)

    def step(self):
        self.backward()


class ThroughTheReducer(Training):
    """A hook that has DDP make the sum, as the one for optimizers in backward on a GPU does."""

    def __init__(self):
        super().__init__()

        def hook(_, bucket):
            return self.model.reducer._run_allreduce_hook(bucket).then(lambda _: bucket.buffer())

        self.model.register_comm_hook(None, hook)


class SummedByHand(Training):
    def backward(self):
        self.module(torch.tensor(RANK + 1.0)).backward()
        dist.all_reduce(self.module.used[0].grad, dist.ReduceOp.AVG)


class Unknown(torch.optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {})

    def step(self):
        for each in self.param_groups[0]["params"]:
            each.data.mul_(0.5)


def own_hook(state, bucket):
    return default_hooks.allreduce_hook(state, bucket)


def power_sgd():
    """The matrix is so narrow that one of its two factors is large."""
    state = powerSGD_hook.PowerSGDState(
        None, matrix_approximation_rank=1, start_powerSGD_iter=2, min_compression_rate=1
    )
    return Training(Weights((LARGE // 2, 2)), (state, powerSGD_hook.powerSGD_hook))


def hooked(hook, state=None):
    return lambda: Training(hook=(state, hook))


def renamed(hook):
    """DDP refuses bfloat16's hooks by their name where there is no GPU."""

    def build():
        training = Training()
        dist._register_comm_hook(training.model.reducer, None, hook)
        return training

    return build


CASES = {
    "no hook": Training,
    "allreduce hook": hooked(default_hooks.allreduce_hook),
    "fp16 hook": hooked(default_hooks.fp16_compress_hook),
    "bf16 hook": renamed(default_hooks.bf16_compress_hook),
    "fp16 wrapper": hooked(default_hooks.fp16_compress_wrapper(default_hooks.allreduce_hook)),
    "Hadamard hook": hooked(hadamard.allreduce_hook, hadamard.HookState()),
    "built-in hook": BuiltInHook,
    "static graph": lambda: Training(static_graph=True),
    "unused parameters": lambda: Training(Weights(unused=1), find_unused_parameters=True),
    "bucket views": lambda: Training(gradient_as_bucket_view=True),
    "sparse as well": lambda: Training(WithSparse()),
    "subgroup": lambda: Training(process_group=dist.new_group()),
    "no_sync": Accumulating,
    "two passes a step": SummingTwice,
    "scaled and clipped": ScaledAndClipped,
    "Join": Joinable,
    "compiled": Compiled,
    "copied": Copied,
    "fused AdamW": lambda: Training(optimizer=functools.partial(torch.optim.AdamW, fused=True)),
    "ZeRO": lambda: Training(
        optimizer=lambda each: ZeroRedundancyOptimizer(each, torch.optim.Adam, lr=0.1)
    ),
    "closure": WithClosure,
    "by hand": ByHand,
    "in backward": InBackward,
    "summed by hand": SummedByHand,
    "unknown optimizer": lambda: Training(optimizer=Unknown),
    "partly owned": lambda: Training(
        Weights(5, LARGE), optimizer=lambda each: with_momentum([next(each)])
    ),
    "through the reducer": ThroughTheReducer,
    "own hook": hooked(own_hook),
    "wrapper of own hook": hooked(default_hooks.fp16_compress_wrapper(own_hook)),
    "PowerSGD": power_sgd,
}


def weights(module):
    return [digest(each.detach()) for each in module.parameters()]


@contextlib.contextmanager
def counting():
    before, rose = optireduce.stats(), {}
    yield rose
    after = optireduce.stats()
    for name in ("", "_inexact", "_skipped", "_encoded"):
        rose[name[1:] or "carried"] = after[f"operations{name}"] - before[f"operations{name}"]


def starve(training):
    """Steps with no deadline, one with a deadline that nothing can meet, and one more without."""

    def step_moves():
        before = weights(training.module)
        training.step()
        return weights(training.module) != before

    with optireduce.exact():
        moved = [step_moves(), step_moves()]
    try:
        with counting() as counts:
            moved.append(step_moves())
        with optireduce.exact():
            moved.append(step_moves())
    except RuntimeError as error:
        return {"error": str(error)}
    return {**counts, "moved": moved, "weights": weights(training.module)}


def starved_cases():
    return {
        **{name: starve(build()) for name, build in CASES.items()},
        "whose step is skipped": whose_step_is_skipped(),
        "optimizer put aside": optimizer_put_aside(),
        "one rank joins early": one_rank_joins_early(),
    }


def starved_ddp():
    return starve(Training())


def starved_cases_in_doubt():
    names = ["no hook", "closure", "by hand", "in backward", "summed by hand", "own hook"]
    return {name: starve(CASES[name]()) for name in [*names, "PowerSGD"]}


def whose_step_is_skipped():
    """One model has a bucket that is skipped and one that is too small to be; the other has one.

    Each has an optimizer of its own. So has a parameter whose gradient is zero anyway.
    """
    first = DistributedDataParallel(Weights(LARGE, 5), bucket_cap_mb=1e-6)
    second, idle = DistributedDataParallel(Weights(5)), nn.Parameter(torch.ones(5))
    parameters = [*first.parameters(), *second.parameters(), idle]
    optimizers = [torch.optim.AdamW([each]) for each in parameters]

    def step():
        before = [digest(each.detach()) for each in parameters]
        x = torch.tensor(1.0)
        (first(x) + second(x) + 0 * idle.sum()).backward()
        for optimizer in optimizers:
            optimizer.step()
        kept = all(each.grad is not None for each in parameters)
        for optimizer in optimizers:
            optimizer.zero_grad()
        return [
            kept,
            [digest(each.detach()) != was for each, was in zip(parameters, before, strict=True)],
        ]

    with optireduce.exact():
        step()
        step()
    starved = step()
    with optireduce.exact():
        after = step()
    steps = [int(each.state_dict()["state"][0]["step"]) for each in optimizers]
    return [starved, after, steps]


def optimizer_put_aside():
    """After some steps, the script wants gradients for their own sake, or updates by hand."""
    training = Training()
    with optireduce.exact():
        training.step()
        training.backward()
    training.optimizer.zero_grad()
    training.backward()
    inspected = training.module.used[0].grad.unique().tolist()

    training = Training()
    with optireduce.exact():
        training.step()
    try:
        for _ in range(2):
            ByHand.step(training)
    except RuntimeError as error:
        return [inspected, str(error)]
    return [inspected, None]


def one_rank_joins_early():
    training = Training()
    with optireduce.exact():
        training.step()
    with counting() as counts, Join([training.model]):
        for _ in range(2 * RANK):
            training.step()
    return [counts, weights(training.module)]


def frozen(action):
    """Rank 1 stands still in the middle of the action's first large collective."""
    start = time.monotonic()
    dist.barrier()
    if RANK == 1:
        freeze_in_the_next_operation(SECONDS_FROZEN)
    with counting() as counts:
        result = action()
    return {**counts, "result": result, "waited": time.monotonic() - start > SECONDS_FROZEN}


def values_of(tensor):
    return [each.item() for each in tensor.aminmax()]


def plain_sum():
    values = mine(size=4 * LARGE)
    dist.all_reduce(values)
    return values_of(values)


def model_averaging():
    parameter = nn.Parameter(mine(size=4 * LARGE))
    average_parameters([parameter], None)
    return values_of(parameter)


def tensor_parallelism():
    """The forward pass of a row-wise layer, and the backward pass of a column-wise one."""
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import parallel

    mesh = init_device_mesh("cpu", (RANKS,))
    layers = nn.Sequential(nn.Linear(4000, RANKS, bias=False), nn.Linear(RANKS, 4000, bias=False))
    for each in layers.parameters():
        nn.init.ones_(each)
    plan = {"0": parallel.ColwiseParallel(), "1": parallel.RowwiseParallel()}
    parallel.parallelize_module(layers, mesh, plan)
    x, losses = torch.ones(6000, 4000, requires_grad=True), []

    def forward():
        y = layers(x) + 0
        losses.append(y.sum())
        return values_of(y)

    def backward():
        losses[0].backward()
        return values_of(x.grad)

    return frozen(forward), frozen(backward)


def frozen_step(training):
    with optireduce.exact():
        training.step()
        training.step()
    before = weights(training.module)
    outcome = frozen(training.step)
    moved = weights(training.module) != before
    gradients = values_of(training.module.used[0].grad)
    return {**outcome, "result": [moved, gradients], "weights": weights(training.module)}


def frozen_cases():
    results = {"sum": frozen(plain_sum), "averaging": frozen(model_averaging)}
    results["forward"], results["backward"] = tensor_parallelism()
    results["PowerSGD"] = frozen_step(power_sgd())
    results["DDP"] = frozen_step(Training(Weights(4 * LARGE)))
    dist.barrier()
    return results


if __name__ == "__main__":
    main(globals())
