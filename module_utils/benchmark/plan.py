"""From the inventory's settings to the plan that every rank reads, or a refusal."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Collection, Mapping

from ..core.refusal import Refusal
from ..core.text import nearest, some_of, words
from ..model.plan import Plan as NodePlan
from .model import Catalog, Plan, Planned, Training

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_SMALLEST, _LARGEST = 64 << 10, 8 << 30  # OptiReduce leaves smaller sums to Gloo


def _one_of(name: str, value: object, known: Collection[str]) -> str:
    chosen = str(value).strip().lower().replace("_", "-")
    chosen = next(
        (each for each in known if each.replace("-", "") == chosen.replace("-", "")), chosen
    )
    if chosen not in known:
        raise Refusal(f"benchmark_{name} has '{value}'", f"Use {nearest(chosen, known)}")
    return chosen


def _number(name: str, value: object, low: float, high: float) -> float:
    text = str(value).strip()
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        number = math.nan
    if not low <= number <= high:
        raise Refusal(f"benchmark_{name} has '{value}'", f"Use a number from {low:g} to {high:g}")
    return number


def size(text: str) -> int:
    found = re.fullmatch(r"(?i)(\d+(?:\.\d+)?)(?:([kmg])i?)?b?", text)
    count = int(float(found[1]) * _UNITS[(found[2] or "").lower()]) if found else 0
    if not _SMALLEST <= count <= _LARGEST:
        raise Refusal(f"benchmark_sizes has '{text}'", "Use sizes from 64KB to 8GB, such as 25MB")
    return count // 4 * 4


def _listed(value: object) -> list[str]:
    return [] if words(value) == ["none"] else list(dict.fromkeys(words(value)))


def _place(name: str, place: str, copied: list[str]) -> str:
    """A folder that the controller has is copied out. Any other must be on the nodes."""
    path = Path(place).expanduser()
    if place and path.is_dir():
        copied.append(str(path.resolve()))
        return path.resolve().name
    if place and name == "data" and not path.is_absolute():
        raise Refusal(
            f"benchmark_data is '{place}', which is no folder on this machine",
            "Correct it, or give its full path on the nodes",
        )
    return place


def _training(
    chosen: Mapping[str, object], given: Mapping[str, object], catalog: Catalog, copied: list[str]
) -> Training | None:
    name = _one_of("model", chosen["model"], [*catalog["models"], "none"])
    if name == "none":
        return None
    model = catalog["models"][name]
    if model["task"] != "text" and not given.get("data"):
        raise Refusal(
            f"{name} trains on {model['task']}, and no data set was given",
            "Add DATA=folder; docs/benchmark.md says what it must hold",
        )
    if model["task"] == "cifar100" and given.get("weights"):
        raise Refusal(f"{name} starts from no weights", "Unset benchmark_weights")
    if given.get("target_loss") and given.get("target_accuracy"):
        raise Refusal(
            "There are two targets", "Set benchmark_target_loss or benchmark_target_accuracy"
        )
    by_epochs = "steps" not in given and ("epochs" in given or model["task"] != "text")
    return {
        **model,
        "model": name,
        "data": _place("data", str(given.get("data", "")), copied),
        "weights": _place("weights", str(given.get("weights", model["weights"])), copied),
        "batch_size": int(
            _number("batch_size", given.get("batch_size", model["batch_size"]), 1, 1e7)
        ),
        "epochs": int(_number("epochs", given.get("epochs", model["epochs"]), 1, 1e7)),
        "steps": 0 if by_epochs else int(_number("steps", chosen["steps"], 1, 1e9)),
        "bucket_mb": _number("bucket_mb", given.get("bucket_mb", 25), 1, 8192),
        "target_loss": _number("target_loss", given.get("target_loss", 0), 0, 1e6),
        "target_accuracy": _number("target_accuracy", given.get("target_accuracy", 0), 0, 1),
    }


def make(settings: Mapping[str, object], nodes: dict[str, NodePlan], catalog: Catalog) -> Planned:
    """A setting that is empty is the preset's."""
    given = {name: value for name, value in settings.items() if value not in (None, "", [])}
    preset = _one_of("preset", given.get("preset", "small"), catalog["presets"])
    chosen = {**catalog["presets"][preset], **given}
    if len(nodes) < 2:
        raise Refusal("A benchmark takes two nodes", "Add one to the inventory or to LIMIT")
    with_gpus = [name for name, node in nodes.items() if node["trains_on_gpus"]]
    if 0 < len(with_gpus) < len(nodes):
        raise Refusal(
            f"Only {some_of(with_gpus)} train on GPUs", "Choose nodes of one kind with LIMIT"
        )
    schemes = [
        _one_of("schemes", each, catalog["schemes"]) for each in _listed(given.get("schemes"))
    ]
    possible = [each for each in catalog["schemes"] if with_gpus or not each.startswith("nccl")]
    if impossible := [each for each in schemes if each not in possible]:
        raise Refusal(f"{some_of(impossible)} needs GPUs", "Leave it out of benchmark_schemes")
    tails, left_out = [_number("tails", each, 1.1, 20) for each in _listed(chosen["tails"])], []
    if tails and any("load_tests" not in node["consents"] for node in nodes.values()):
        if "tails" in given:
            raise Refusal(
                "A tail is made with background traffic, which may disturb others",
                "Add ALLOW=load_tests",
            )
        tails, left_out = [], ["Background traffic was left out; ALLOW=load_tests adds it."]
    copied: list[str] = []
    trained = words(chosen.get("training_schemes", possible))
    plan: Plan = {
        "schema": 1,
        "sizes": list(dict.fromkeys(map(size, _listed(chosen["sizes"])))),
        "schemes": schemes or possible,
        "training": _training(chosen, given, catalog, copied),
        "training_schemes": schemes or [each for each in trained if each in possible],
        "tails": tails,
        "repeats": int(_number("repeats", chosen["repeats"], 1, 100)),
        "seconds": _number("seconds", chosen["seconds"], 0, 3600),
        "limit": int(3600 * _number("hours", chosen.get("hours", 24), 0.001, 24 * 365)),
        "on_gpus": bool(with_gpus),
        "addresses": [node["address"] for node in nodes.values()],
    }
    if not plan["sizes"] and not plan["training"]:
        raise Refusal(
            "There is neither a size nor a model to run", "Set benchmark_sizes or benchmark_model"
        )
    # Threads that spin would only stand in each other's way, in a model this small.
    threads = chosen["threads"] if chosen["model"] == "mini-gpt2" or "model" not in given else 0
    environment = {"OMP_NUM_THREADS": threads} if threads else {}
    return {"plan": plan, "environment": environment, "copied": copied, "left_out": left_out}
