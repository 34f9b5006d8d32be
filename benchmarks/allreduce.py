"""OptiReduce beside stock Gloo under CUBIC and BBR, and beside Open MPI within a host.

    sudo .venv/bin/python -m benchmarks.allreduce

The rule: the schemes take turns, round after round. An operation takes as long as its slowest
rank, and the first of each turn is left out. A scheme's ratio is its median over that of the
faster Gloo, and a p99 is compared with the lower of Gloo's two. A wrong sum, or a job that did
not run as it was told to, ends the run. docs/performance.md has the rest of the method.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lab.network import MANAGEMENT

from .allreduce_hosts import HOSTS, Hosts, Link, in_lab, in_namespaces

PROJECT = Path(__file__).resolve().parent.parent
KB, MB = 1 << 10, 1 << 20
# A small bucket is cheap, and its p99 is worth more samples.
SMALL_BUCKET_FACTOR = 5
WARM_UP = 5
OURS, MPI = "optireduce", "open-mpi"
# GLOO_ALGO, and TCP's congestion control.
SCHEMES = {"gloo-cubic": ("", "cubic"), "gloo-bbr": ("", "bbr"), OURS: ("Optireduce", "cubic")}

Ask = Callable[..., list[Any]]


@dataclass(frozen=True)
class Case:
    link: Link
    sizes: tuple[int, ...]
    hosts: int = 4
    ranks_on_each: int = 1
    sharded: bool = False  # an operation is FSDP's reduce-scatter and all-gather


CASES = {
    "mtu1500": Case(Link(), (25 * MB, 256 * KB)),
    "mtu9000": Case(Link(mtu=9000), (25 * MB, 256 * KB)),
    "one-host": Case(Link(), (25 * MB,), hosts=1, ranks_on_each=4),
    "two-hosts": Case(Link(), (25 * MB,), hosts=2, ranks_on_each=4),
    "1gbit": Case(Link(rate="1gbit"), (25 * MB, MB)),
    "loss1": Case(Link(rate="1gbit", loss_percent=1), (25 * MB, MB)),
    "loss3": Case(Link(rate="1gbit", loss_percent=3), (25 * MB,)),
    "fsdp": Case(Link(rate="1gbit", loss_percent=1), (MB,), sharded=True),
}


@dataclass
class Cell:
    case: str
    size: int
    scheme: str
    datapath: str | None = None
    times: list[float] = field(default_factory=list)
    cpu: list[float] = field(default_factory=list)
    grew_kib: int = 0
    packets_repaired: int = 0
    rate_cuts: int = 0

    def add(self, ranks: list[dict[str, Any]], left_out: int) -> None:
        if any(rank["wrong"] or rank.get("bytes_lost") for rank in ranks):
            sys.exit(f"A sum by {self.scheme} was not exact, so there is no figure.")
        self.times += [*map(max, zip(*(rank["times"] for rank in ranks), strict=True))][left_out:]
        self.cpu += [*map(sum, zip(*(rank["cpu"] for rank in ranks), strict=True))][left_out:]
        for rank in ranks if self.scheme != MPI else []:
            collectives = len(rank["times"]) * (2 if CASES[self.case].sharded else 1)
            if rank["operations"] != (collectives if self.scheme == OURS else 0):
                sys.exit(f"{self.scheme} ran {rank['operations']} operations over OptiReduce.")
            self.datapath = rank["datapath"] if self.scheme == OURS else None
            self.grew_kib = max(self.grew_kib, rank["grew_kib"])
            self.packets_repaired += rank["packets_repaired"]
            self.rate_cuts += rank["rate_cuts"]


def milliseconds(seconds: list[float], percentile: int = 50) -> float:
    return 1000 * sorted(seconds)[math.ceil(len(seconds) * percentile / 100) - 1]


@contextlib.contextmanager
def job(hosts: Hosts, places: list[str], settings: list[str], program: list[str]) -> Iterator[Ask]:
    """Start a rank in each place, and give a function that puts one order to them all."""
    shared = [f"WORLD_SIZE={len(places)}", f"MASTER_ADDR={MANAGEMENT}.1", "MASTER_PORT=29511"]
    ranks: list[Any] = [
        subprocess.Popen(
            hosts.python(host, [f"RANK={rank}", *shared, *settings], program),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank, host in enumerate(places)
    ]

    def ask(**order: object) -> list[Any]:
        for rank in ranks:
            print(json.dumps(order), file=rank.stdin, flush=True)
        return [
            json.loads(rank.stdout.readline() or sys.exit(f"{rank.stderr.read()}\nThe job failed."))
            for rank in ranks
        ]

    try:
        yield ask
    finally:
        for rank in ranks:
            rank.stdin.close()
        for rank in ranks:
            with contextlib.suppress(subprocess.TimeoutExpired):
                rank.wait(10)
            rank.kill()


def connect(hosts: Hosts, ask: Ask, scheme: str) -> None:
    algorithm, congestion = SCHEMES[scheme]
    with hosts.connecting_with(congestion):
        used = ask(scheme=scheme, algorithm=algorithm)
    if any(each != [congestion] for each in used):
        sys.exit(f"{scheme} was to connect with {congestion}, but used {used}.")


def run_mpi(hosts: Hosts, ranks: int, size: int, count: int) -> Any:
    if not shutil.which("mpirun"):
        sys.exit(
            "Open MPI's turn needs `apt-get install openmpi-bin python3-mpi4py python3-numpy`."
        )
    # Ranks that outnumber the cores must yield while they wait, and must not be pinned.
    crowded = ranks > len(os.sched_getaffinity(0))
    sharing = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
    mpirun = ["mpirun", "--allow-run-as-root", "-n", str(ranks), *(sharing if crowded else [])]
    program = ["/usr/bin/python3", str(Path(__file__).with_name("allreduce_mpi.py"))]
    command = [*hosts.enter(HOSTS[0]), *mpirun, *program, str(size), str(count)]
    return json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL, timeout=600))


def run_case(hosts: Hosts, name: str, chosen: argparse.Namespace) -> Iterator[list[Cell]]:
    case = CASES[name]
    schemes = [scheme for scheme in chosen.schemes if scheme != MPI or case.hosts == 1]
    places = [host for host in HOSTS[: case.hosts] for _ in range(case.ranks_on_each)]
    program = ["-c", Path(__file__).with_name("allreduce_rank.py").read_text()]
    with hosts.linked(case.link), job(hosts, places, chosen.set, program) as ask:
        for scheme in (each for each in schemes if each != MPI):
            connect(hosts, ask, scheme)
        for size in [each * KB for each in chosen.kilobytes] or case.sizes:
            cells = [Cell(name, size, scheme) for scheme in schemes]
            count = chosen.count * (SMALL_BUCKET_FACTOR if size <= MB else 1)
            for turn in range(chosen.rounds):
                for cell in cells:
                    if cell.scheme == MPI:  # a new job each time, as an idle one would spin
                        cell.add(run_mpi(hosts, case.ranks_on_each, size, WARM_UP + count), WARM_UP)
                        continue
                    left_out = WARM_UP if turn == 0 and cell.scheme == OURS else 1
                    seconds = math.inf if cell.scheme == OURS else chosen.seconds
                    order = {"size": size, "count": left_out + count, "seconds": seconds}
                    cell.add(ask(scheme=cell.scheme, sharded=case.sharded, **order), left_out)
            yield cells


def show(cells: list[Cell]) -> None:
    gloo = [milliseconds(cell.times) for cell in cells if cell.scheme.startswith("gloo")]
    for cell in cells:
        median = milliseconds(cell.times)
        scheme = "-".join(filter(None, (cell.scheme, cell.datapath)))
        print(
            f"{cell.case:9} {cell.size // KB:5} {scheme:15} {len(cell.times):5} {median:7.1f} "
            f"{milliseconds(cell.times, 99):7.1f} {median / min(gloo, default=math.nan):5.2f} "
            f"{milliseconds(cell.cpu):7.1f} {cell.grew_kib / KB:9.1f} {cell.packets_repaired:8} "
            f"{cell.rate_cuts:5}",
            flush=True,
        )


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--schemes", nargs="+", choices=[*SCHEMES, MPI], default=[*SCHEMES, MPI])
    parser.add_argument("--kilobytes", nargs="+", type=int, default=[], help="other bucket sizes")
    parser.add_argument("--rounds", type=int, default=10, help="turns for each scheme")
    parser.add_argument("--count", type=int, default=10, help="operations in a turn")
    parser.add_argument("--seconds", type=float, default=5, help="after which Gloo's turn ends")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="for each rank")
    parser.add_argument("--lab", action="store_true", help="run on the deployed container lab")
    parser.add_argument("--out", type=Path, default=PROJECT / "build/allreduce.json")
    return parser.parse_args()


def main() -> None:
    chosen, rows = options(), []
    chosen.out.parent.mkdir(parents=True, exist_ok=True)
    print(f"{os.cpu_count()} cores, at a load of {os.getloadavg()[0]:.1f}")
    print(
        "case         KB scheme          count  p50 ms  p99 ms ratio  CPU ms memory MB repaired  cuts"
    )
    place = contextlib.nullcontext(in_lab(PROJECT / "build/lab")) if chosen.lab else in_namespaces()
    with place as hosts:
        for name in chosen.cases:
            for cells in run_case(hosts, name, chosen):
                show(cells)
                rows += [asdict(cell) for cell in cells]
                chosen.out.write_text(json.dumps({"schema": 2, "rows": rows}))


if __name__ == "__main__":
    main()
