"""Whether a plan can run on this node. It starts no rank.

usage: python -m optireduce_bench.check PLAN.json
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

import torch

from . import Unfit, data, models

_COPIES = 5  # weights, gradients, DDP's buckets, and the optimizer's two
_PROCESS_BYTES = 500 << 20


def free_memory(root: Path = Path("/")) -> int:
    """A container's limit counts too."""
    found = [
        1024 * int(re.findall(r"MemAvailable:\s*(\d+)", (root / "proc/meminfo").read_text())[0])
    ]
    for limit in (
        root / "sys/fs/cgroup" / name for name in ("memory.max", "memory/memory.limit_in_bytes")
    ):
        text = limit.read_text().strip() if limit.is_file() else ""
        found += [int(text)] if text.isdigit() else []
    return min(found)


def memory_needed(work: models.Work) -> int:
    """What the backward pass keeps is measured on two examples and on four."""
    model = work.build()

    def kept(examples: int) -> int:
        sizes = {}

        def note(tensor: torch.Tensor) -> torch.Tensor:
            sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor.detach()

        chosen = torch.arange(examples) % data.count(work.training)
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            work.score(model, data.rows(work.training, chosen, torch.device("cpu")))
        return sum(sizes.values())

    weights = sum(each.nbytes for each in model.parameters())
    return int(_COPIES * weights + (kept(4) - kept(2)) / 2 * work.plan["batch_size"])


def check(plan: dict[str, Any]) -> None:
    gpus = range(torch.cuda.device_count()) if plan["on_gpus"] else []
    if plan["on_gpus"] and not gpus:
        raise Unfit("PyTorch sees no GPU. Run `make verify`")
    free = min((torch.cuda.mem_get_info(each)[0] for each in gpus), default=free_memory())
    needs = {f"an all-reduce of {size >> 20} MiB": 4 * size for size in plan["sizes"]}
    if training := plan["training"]:
        work = models.prepare(training, len(plan["addresses"]) * max(len(gpus), 1))
        needs[f"{training['model']} with batches of {training['batch_size']}"] = memory_needed(work)
    for what, size in needs.items():
        if size + _PROCESS_BYTES > free:
            cause = f"{what} needs about {size + _PROCESS_BYTES >> 20} MiB, and {free >> 20} MiB are free"
            raise Unfit(f"{cause}. Choose a smaller one")


if __name__ == "__main__":
    try:
        check(json.loads(Path(sys.argv[1]).read_text()))
    except Unfit as unfit:
        sys.exit(f"error: {unfit}")
