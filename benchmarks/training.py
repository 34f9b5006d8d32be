"""Time to accuracy beside stock Gloo, with SIMULATED GPUS: a GPU's time is a sleep.

    sudo .venv/bin/python -m benchmarks.training

The model, its learning, DDP's buckets and the network are real. CASES holds the conditions.

The rule: each seed trains once with each scheme, and the schemes take turns. All see the same
batches, stragglers and bursts. A step ends when its slowest rank has taken it. A seed's target is
the accuracy that Gloo has after two thirds of the steps, and the time to reach it is interpolated.
The speed-up is the faster Gloo's time over OptiReduce's, each added up over the seeds. It counts
only if OptiReduce's mean final accuracy is at most one point below Gloo's. Replicas that differ,
or a job that did not run as it was told to, end the run.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from lab.containers import in_network
from lab.network import FABRIC

from .allreduce import KB, OURS, PROJECT, SCHEMES, Ask, connect, job, milliseconds
from .allreduce_hosts import Hosts, Link, host_names, in_namespaces

LABEL = "SIMULATED GPUS: each step's GPU time is a sleep. Learning and the network are real."
MBIT = 100
# Each port of the switch has one queue, of 44 full packets, for every traffic class.
LINK = Link(rate=f"{MBIT}mbit", burst="8kb", queue="64kb")
GPU_MS, STRAGGLER_MS = 40, 160
# A case with a tail takes the burst under which Gloo with CUBIC comes nearest to it.
BURSTS_KB = (32, 64, 128, 256, 512, 1024)
STEPS_TO_MEASURE_A_TAIL = 150
DEFAULT_GLOO = "gloo-cubic"


@dataclass(frozen=True)
class Case:
    ranks: int = 4
    steps: int = 90
    width: int = 512  # of the model's hidden layer
    tail: float | None = None  # the wanted p99/p50 of Gloo's all-reduce
    straggling: float = 0  # the share of each rank's steps that are slow
    late: str = "wait"
    schemes: tuple[str, ...] = tuple(SCHEMES)


# These have no bursts, so Gloo runs only with the usual congestion control.
_CARRY: dict[str, Any] = {"width": 128, "late": "carry", "schemes": (DEFAULT_GLOO, OURS)}
CASES = {
    "no-tail": Case(),
    "tail-1.5": Case(tail=1.5),
    "tail-3": Case(tail=3),
    "no-stragglers": Case(**_CARRY),
    "stragglers-4": Case(steps=300, straggling=0.1, **_CARRY),
    "stragglers-8": Case(ranks=8, steps=300, straggling=0.1, **_CARRY),
}


@dataclass
class Run:
    case: str
    scheme: str
    seed: int
    burst_kb: int
    curve: list[tuple[float, float]]  # seconds and accuracy, at even numbers of steps
    sums: list[float]  # the seconds that each step's all-reduce took once all had called it
    counters: dict[str, int]  # of all ranks together
    bucket_kb: int
    ranks_cores: float  # how many the ranks kept busy
    load: float

    def seconds_to(self, accuracy: float) -> float:
        for (then, before), (now, after) in itertools.pairwise(self.curve):
            if before < accuracy <= after:
                return then + (now - then) * (accuracy - before) / (after - before)
        return math.inf


def tail_of(sums: list[float]) -> float:
    return milliseconds(sums, 99) / milliseconds(sums)


@contextlib.contextmanager
def network(ranks: int) -> Iterator[Hosts]:
    """A host for each rank, and a last one that sends the bursts at twice a port's rate."""
    with in_namespaces(host_names(ranks + 1)) as hosts, hosts.linked(LINK):
        # A veth has no speed of its own, and would flood a shallow buffer as no NIC can.
        for host, mbit in zip(hosts.names, [*[MBIT] * ranks, 2 * MBIT], strict=True):
            limit = f"tbf rate {mbit}mbit burst {LINK.burst} limit 2mb"
            in_network(hosts.processes[host], f"tc qdisc add dev eth1 root {limit}")
        yield hosts


@contextlib.contextmanager
def bursts(hosts: Hosts, kilobytes: int, seed: int) -> Iterator[None]:
    *receivers, sender = hosts.names
    addresses = [f"{FABRIC}.{number}" for number in range(1, len(receivers) + 1)]
    program = ["-m", "benchmarks.training_bursts", str(kilobytes * KB), str(seed), *addresses]
    with subprocess.Popen(hosts.python(sender, [], program), stdin=subprocess.PIPE) as process:
        yield
    if process.returncode:
        sys.exit("The background traffic failed, so there is no figure.")


def train(hosts: Hosts, ask: Ask, name: str, scheme: str, seed: int, burst: int, steps: int) -> Run:
    case = CASES[name]
    pauses = {"usual": GPU_MS / 1000, "slow": STRAGGLER_MS / 1000, "straggling": case.straggling}
    with bursts(hosts, burst, seed):
        ranks = ask(scheme=scheme, seed=seed, steps=steps, width=case.width, **pauses)
    if len({rank["weights"] for rank in ranks}) > 1:
        sys.exit(f"The replicas of {scheme} differ, so there is no figure.")
    if any((rank["counters"]["operations"] >= steps) != (scheme == OURS) for rank in ranks):
        sys.exit(f"{scheme} ran {ranks[0]['counters']['operations']} operations over OptiReduce.")

    def latest(key: str) -> list[float]:
        """The hosts share one clock."""
        return [*map(max, zip(*(rank[key] for rank in ranks), strict=True))]

    ended, first = latest("ended"), ranks[0]
    accuracy = {step: value for rank in ranks for step, value in rank["accuracy"]}
    return Run(
        name,
        scheme,
        seed,
        burst,
        [(ended[step] - ended[0], accuracy[step]) for step in sorted(accuracy)],
        [done - called for done, called in zip(latest("summed"), latest("called"), strict=True)],
        {key: sum(rank["counters"][key] for rank in ranks) for key in first["counters"]},
        first["bucket_bytes"] // KB,
        sum(rank["cpu"] for rank in ranks) / (ended[-1] - ended[0]),
        os.getloadavg()[0],
    )


def run_case(name: str, chosen: argparse.Namespace, tails: dict[int, float]) -> list[Run]:
    """`tails` holds the p99/p50 that each burst gives, once some case has measured them."""
    case, runs = CASES[name], []
    schemes = [each for each in case.schemes if each in chosen.schemes]
    settings = [f"OPTIREDUCE_LATE={case.late}", *chosen.set]
    program = ["-m", "benchmarks.training_rank"]
    with network(case.ranks) as hosts, job(hosts, hosts.names[:-1], settings, program) as ask:
        for scheme in case.schemes:
            connect(hosts, ask, scheme)
        for burst in BURSTS_KB if case.tail and not (tails or chosen.burst_kb) else ():
            run = train(hosts, ask, name, DEFAULT_GLOO, 0, burst, STEPS_TO_MEASURE_A_TAIL)
            tails[burst] = tail_of(run.sums)
            print(f"Bursts of {burst} KB give Gloo a tail of {tails[burst]:.2f}", flush=True)
        burst = 0
        if wanted := case.tail:
            burst = chosen.burst_kb or min(tails, key=lambda kb: abs(math.log(tails[kb] / wanted)))
        for seed in range(1, chosen.seeds + 1):
            for scheme in schemes[seed % len(schemes) :] + schemes[: seed % len(schemes)]:
                runs.append(
                    train(hosts, ask, name, scheme, seed, burst, chosen.steps or case.steps)
                )
    return runs


def seconds_to_target(runs: list[Run]) -> dict[str, list[float]]:
    """For each scheme, by seed. Gloo's sums do not depend on its congestion control."""
    seconds: dict[str, list[float]] = {run.scheme: [] for run in runs}
    for run in runs:
        same_seed = (each for each in runs if each.seed == run.seed)
        gloo = min(same_seed, key=lambda each: each.scheme == OURS).curve
        seconds[run.scheme].append(run.seconds_to(gloo[(len(gloo) - 1) * 2 // 3][1]))
    return seconds


def verdict(runs: list[Run]) -> str:
    seconds = seconds_to_target(runs)
    ours = seconds.pop(OURS, None)
    if not (ours and seconds):
        return "no verdict without both Gloo and OptiReduce"
    best = min(seconds, key=lambda scheme: sum(seconds[scheme]))
    final = {
        scheme: 100 * fmean(run.curve[-1][1] for run in runs if run.scheme == scheme)
        for scheme in (best, OURS)
    }
    if final[OURS] < final[best] - 1 or math.inf in ours:
        return (
            f"no speed-up counts: the final accuracy is {final[OURS]:.1f}%, not {final[best]:.1f}%"
        )
    by_seed = [theirs / own for theirs, own in zip(seconds[best], ours, strict=True)]
    return (
        f"{sum(seconds[best]) / sum(ours):.2f} times as fast as {best}"
        f" ({min(by_seed):.2f} to {max(by_seed):.2f} by seed)"
    )


def show(name: str, runs: list[Run]) -> None:
    print(f"\n{name}: a bucket of {runs[0].bucket_kb} KB, bursts of {runs[0].burst_kb} KB")
    print("scheme     to target s  all steps s  final %  sum p50 ms  p99 ms  tail  cores  load")
    for scheme, seconds in sorted(seconds_to_target(runs).items()):
        own = [run for run in runs if run.scheme == scheme]
        sums = [each for run in own for each in run.sums]
        whole, final = map(fmean, zip(*(run.curve[-1] for run in own), strict=True))
        print(
            f"{scheme:10} {fmean(seconds):11.2f} {whole:12.2f} {100 * final:8.1f}"
            f" {milliseconds(sums):11.1f} {milliseconds(sums, 99):7.1f} {tail_of(sums):5.1f}"
            f" {fmean(run.ranks_cores for run in own):6.2f} {fmean(run.load for run in own):5.1f}"
        )
    if ours := [run.counters for run in runs if run.scheme == OURS]:
        print(*(f"{key} {sum(each[key] for each in ours)}" for key in ours[0]), sep=", ")
    print(f"{name}: {verdict(runs)}", flush=True)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--schemes", nargs="+", choices=SCHEMES, default=list(SCHEMES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="in place of each case's own")
    parser.add_argument("--burst-kb", type=int, help="in place of the search for a tail's bursts")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="for each rank")
    parser.add_argument("--out", type=Path, default=PROJECT / "build/training.json")
    return parser.parse_args()


def main() -> None:
    chosen = options()
    rows: list[dict[str, Any]] = []
    tails: dict[int, float] = {}
    chosen.out = chosen.out.resolve()
    chosen.out.parent.mkdir(parents=True, exist_ok=True)
    os.chdir(PROJECT)  # where the ranks find their module
    print(f"{LABEL}\n{os.cpu_count()} cores, at nice {os.nice(0)}", flush=True)
    for name in chosen.cases:
        runs = run_case(name, chosen, tails)
        rows += map(asdict, runs)
        chosen.out.write_text(json.dumps({"schema": 1, "label": LABEL, "runs": rows}))
        show(name, runs)


if __name__ == "__main__":
    main()
