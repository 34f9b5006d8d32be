"""Starting a group with one all-reduce scheme, and proving afterwards that it was the one that ran."""

from __future__ import annotations

import json
import os
import re
import tempfile
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import optireduce
import torch
import torch.distributed as dist

from . import Unfit

CATALOG = json.loads(Path(__file__).with_name("catalog.json").read_text())
_TIMEOUT = timedelta(minutes=10)
_COUNTED_BY = {
    "Optireduce": "operations",
    "Transpose": "transpose_operations",
    "Bcube": "bcube_operations",
}


@dataclass
class Group:
    scheme: str
    device: torch.device
    measured: Any  # the default group serves for all else

    def wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()


def _nccl_log() -> Path:
    return Path(tempfile.gettempdir(), f"nccl-{os.getpid()}.log")


def start(scheme: str, trial: int, on_gpus: bool) -> Group:
    """Once in a process, since the runtime reads its settings once."""
    os.environ.update(CATALOG["schemes"][scheme])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpus else "cpu")
    if on_gpus:
        torch.cuda.set_device(device)
    store = dist.TCPStore(
        os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]), timeout=_TIMEOUT
    )
    place = {"rank": int(os.environ["RANK"]), "world_size": int(os.environ["WORLD_SIZE"])}
    dist.init_process_group(
        "gloo", store=dist.PrefixStore(f"trial{trial}", store), timeout=_TIMEOUT, **place
    )
    if not scheme.startswith("nccl"):
        return Group(scheme, device, None)
    os.environ.update(
        NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="TUNING", NCCL_DEBUG_FILE=str(_nccl_log())
    )
    return Group(scheme, device, dist.new_group(backend="nccl", timeout=_TIMEOUT))


def from_all(own: Any) -> list[Any]:
    found = [None] * dist.get_world_size()
    dist.all_gather_object(found, own)
    return found


def witness(scheme: str, counted: dict[str, int], least: int) -> str:
    """`counted` is what the runtime's counters rose by, over at least `least` large all-reduces."""
    settings = CATALOG["schemes"][scheme]
    wanted = _COUNTED_BY.get(settings["GLOO_ALGO"])
    ran = {name: counted[name] for name in _COUNTED_BY.values() if counted[name]}
    encoded = counted[
        "operations_encoded"
    ]  # the first few, which calibrate the deadline, never are
    if (
        set(ran) != set(filter(None, [wanted]))
        or (wanted and ran[wanted] < least)
        or bool(encoded) != (settings.get("OPTIREDUCE_HADAMARD") == "on")
    ):
        raise Unfit(
            f"{scheme} was to run {least} all-reduces, but the runtime counted {ran or 'none'}, {encoded} of them encoded"
        )
    if not wanted:
        return "the runtime counted no all-reduce, so it was Gloo's own"
    return f"the runtime counted {ran[wanted]} {wanted}" + (
        f", {encoded} of them encoded" if encoded else ""
    )


def nccl_witness(scheme: str, log: str) -> str:
    ran = [each.lower() for each in re.findall(r"AllReduce: \d+ Bytes -> Algo (\w+)", log)]
    if set(ran) != {scheme.partition("-")[2]}:
        raise Unfit(
            f"{scheme} was to run, but NCCL logged {', '.join(sorted(set(ran))) or 'no algorithm'}"
        )
    return f"NCCL logged {len(ran)} all-reduces by {ran[0]}"


def account(group: Group, before: dict[str, Any], least: int) -> dict[str, Any]:
    """Of what ran since `before`, which is from optireduce.stats(). Any rank that disagrees raises."""
    now = optireduce.stats()
    counted = {name: now[name] - before[name] for name in now if isinstance(now[name], int)}
    proof = witness(group.scheme, counted, least)
    if group.measured and dist.get_rank() == 0:
        proof = nccl_witness(group.scheme, _nccl_log().read_text(errors="replace"))
    ranks = from_all((counted["bytes_lost"], counted["bytes_expected"], now["datapath"]))
    lost, expected, datapaths = zip(*ranks)
    datapath = " and ".join(sorted(set(datapaths))) if counted["operations"] else None
    return {
        "proof": proof + (f", over {datapath}" if datapath else ""),
        "datapath": datapath,
        "lost": sum(lost) / max(sum(expected), 1),
        "skipped": counted["operations_skipped"],
    }
