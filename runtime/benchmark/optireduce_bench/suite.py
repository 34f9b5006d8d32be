"""One rank of the benchmark. Rank 0 prints its progress, and each result as a line of JSON.

usage: optireduce-run -m optireduce_bench.suite PLAN.json

Each trial is a forked process, so that it reads its own settings without importing everything again.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from . import Unfit, models, schemes, sweep, tail, training
from .schemes import Group

_PROBE_BYTES, _PROBE_SECONDS = 1 << 20, 3
_OPERATIONS_BETWEEN_BURSTS = 12
_PR_SET_PDEATHSIG = 1


def in_turn(names: list[str], repeats: int) -> Iterator[tuple[int, str]]:
    """Each repeat starts with another scheme, so that a drift favours none."""
    for repeat in range(repeats):
        yield from ((repeat, names[(repeat + at) % len(names)]) for at in range(len(names)))


class Suite:
    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan, self.trials, self.generator = plan, 0, tail.Generator()
        self.ranks, self.is_first = int(os.environ["WORLD_SIZE"]), os.environ["RANK"] == "0"
        self.work = models.prepare(plan["training"], self.ranks) if plan["training"] else None
        if self.work:
            self.work.optimizer(self.work.build())  # imports all that a trial will need

    def say(self, text: str, **event: Any) -> None:
        if self.is_first:  # in one write, as other ranks print too
            os.write(
                1, f"{text}\n".encode() + (f"{json.dumps(event)}\n".encode() if event else b"")
            )

    def _child(self, scheme: str, action: Callable[[Group], Any], parent: Connection) -> None:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        result = action(schemes.start(scheme, self.trials, self.plan["on_gpus"]))
        dist.barrier()
        dist.destroy_process_group()
        parent.send(result)

    def trial(self, scheme: str, action: Callable[[Group], Any]) -> Any:
        self.trials += 1
        ours, theirs = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(
            target=self._child, args=[scheme, action, theirs]
        )
        child.start()
        theirs.close()
        try:
            return ours.recv()
        except EOFError:
            child.join()
            raise Unfit(f"a trial of {scheme} ended with status {child.exitcode}") from None
        finally:
            child.join(30)

    def _calibrate(self, wanted: float | None, group: Group) -> dict[str, Any]:
        def measure(burst: int, gap: float) -> tuple[float, float]:
            self.generator.set(burst, gap)
            times = sweep.samples(group, _PROBE_BYTES, _PROBE_SECONDS)
            return sweep.percentile(times, 50), sweep.percentile(times, 99)

        self.generator.set(0, 0.1)
        sweep.samples(group, _PROBE_BYTES, 1)  # the ranks' start is no tail
        p50, p99 = measure(0, 0.1)
        burst, gap = 0, len(self.plan["addresses"]) * _OPERATIONS_BETWEEN_BURSTS * p50 / 1000
        if wanted:
            quiet = p99 / p50

            def ratio_at(size: int) -> float:
                usual, worst = measure(size, gap) if size else (1, quiet)
                return worst / usual

            burst = tail.find(ratio_at, wanted, _PROBE_BYTES)
            p50, p99 = measure(burst, gap)  # afresh, since the search picks a lucky one
        return {
            "reached": round(p99 / p50, 2),
            "p50_ms": p50,
            "burst_bytes": burst,
            "gap_seconds": round(gap, 4),
        }

    def under(self, wanted: float | None, is_loading: Callable[[], bool]) -> None:
        plan, title = self.plan, f"tail {wanted:g}" if wanted else "quiet"
        if plan["sizes"] or plan["tails"]:
            found = self.trial("gloo-ring", functools.partial(self._calibrate, wanted))
            self.say(f"{title}: p99/p50 is {found['reached']}", event="tail", tail=wanted, **found)

        def report(text: str, **event: Any) -> None:
            if not is_loading():
                raise Unfit("the background traffic stopped, so there is no figure")
            self.say(
                f"{title}, {event['scheme']}, run {event['repeat'] + 1} of {plan['repeats']}: {text}",
                tail=wanted,
                **event,
            )

        for repeat, scheme in in_turn(plan["schemes"], plan["repeats"] if plan["sizes"] else 0):
            action = functools.partial(sweep.run, sizes=plan["sizes"], seconds=plan["seconds"])
            rows = self.trial(scheme, action)
            text = ", ".join(
                f"{row['bytes'] >> 10} KiB in {sweep.percentile(row['ms'], 50):.3g} ms"
                for row in rows
            )
            report(text, event="sweep", scheme=scheme, repeat=repeat, rows=rows)
        for repeat, scheme in in_turn(
            plan["training_schemes"], plan["repeats"] if self.work else 0
        ):
            assert self.work
            result = self.trial(
                scheme, functools.partial(training.run, work=self.work, seed=repeat)
            )
            text = "{} steps in {:.1f} s, to loss {:.3f} and accuracy {:.1%}".format(
                *result["curve"][-1]
            )
            report(text, event="training", scheme=scheme, repeat=repeat, **result)

    def run(self) -> None:
        plan = self.plan
        self.say(
            f"{self.ranks} ranks, PyTorch {torch.__version__}",
            event="start",
            ranks=self.ranks,
            pytorch=str(torch.__version__),
        )
        with contextlib.ExitStack() as undo:
            process = None
            if plan["tails"] and os.environ["LOCAL_RANK"] == "0":
                own = os.environ["OPTIREDUCE_ADDRESS"]
                process = undo.enter_context(
                    self.generator.running(own, plan["addresses"], plan["limit"])
                )
            for wanted in (None, *plan["tails"]):
                self.under(wanted, lambda: not process or process.is_alive())
            if plan["tails"]:  # no generator may end while another node still measures
                self.generator.set(0, 1)
                self.trial("gloo-ring", lambda _: None)
        self.say("done", event="end")


def main() -> None:
    plan = json.loads(Path(sys.argv[1]).read_text())
    try:
        Suite(plan).run()
    except Unfit as unfit:
        sys.exit(f"error: {unfit}")


if __name__ == "__main__":
    main()
