"""The plan that every rank reads, what rank 0 reports, and the figures of benchmark.json."""

from __future__ import annotations

from typing import Literal, Mapping, TypedDict, cast

Figure = Literal["p50_ms", "p99_ms", "seconds_to_target", "loss", "accuracy"]


class Model(TypedDict):
    task: str
    weights: str
    batch_size: int
    epochs: int
    length: int
    rate: float


class Catalog(TypedDict):
    schemes: dict[str, dict[str, str]]
    models: dict[str, Model]
    presets: dict[str, dict[str, object]]  # the benchmark_ variables' defaults, and a few more


class Training(Model):
    model: str
    data: str
    steps: int  # 0: by epochs
    bucket_mb: float
    target_loss: float
    target_accuracy: float


class Plan(TypedDict):
    schema: int
    sizes: list[int]
    schemes: list[str]
    training: Training | None
    training_schemes: list[str]
    tails: list[float]
    repeats: int
    seconds: float  # for each size
    limit: int
    on_gpus: bool
    addresses: list[str]


class Planned(TypedDict):
    plan: Plan
    environment: dict[str, object]
    copied: list[str]  # the controller's folders that the nodes need
    left_out: list[str]


class Case(TypedDict):
    tail: float | None  # the p99/p50 that background traffic is to cause
    scheme: str


class Account(TypedDict):
    lost: float
    skipped: float
    proof: str
    datapath: str | None


class Run(Case, Account):
    ms: list[float]


class SweepRun(Run):
    bytes: int


class TrainingRun(Run):
    parameters: int
    curve: list[list[float]]  # step, seconds, and the held-out loss and accuracy


class Tail(TypedDict):
    tail: float | None
    reached: float


class Row(Case, Account):
    """A case over its repeats. Each Figure also has its extremes, which `spread` gives."""

    runs: int
    samples: int
    p99_ms: float


class SweepRow(Row):
    bytes: int
    bus_gbps: float
    share_of_line_rate: float | None
    quantiles_ms: list[float]


class TrainingRow(Row):
    reached: int
    seconds_by_repeat: list[float]
    curves: list[list[list[float | None]]]  # None for what is not finite


class Cluster(TypedDict, total=False):
    date: str
    nodes: list[str]
    cores: int
    line_gbps: float | None
    notes: list[str]
    ranks: int
    pytorch: str


class Results(TypedDict):
    schema: int
    cluster: Cluster
    plan: Plan
    tails: list[Tail]
    sweep: list[SweepRow]
    target: dict[str, float] | None  # a loss or an accuracy
    parameters: int | None
    training: list[TrainingRow]
    verdict: list[str]


def spread(row: Mapping[str, object], name: Figure) -> list[float]:
    """Its value, and the lowest and highest of the repeats. Empty if no repeat has it."""
    ends = [row.get(f"{name}{end}") for end in ("", "_low", "_high")]
    return [] if ends[0] is None else cast("list[float]", ends)
