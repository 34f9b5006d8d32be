"""Training with the arguments of the OptiReduce authors' train.py. Run it on every node."""

from __future__ import annotations

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import Unfit
from .check import check
from .schemes import CATALOG

_SCHEMES = {
    "gloo": {
        "ring": "gloo-ring",
        "bcube": "gloo-bcube",
        "transpose": "tar-tcp",
        "optireduce": "optireduce",
    },
    "nccl": {"ring": "nccl-ring", "tree": "nccl-tree"},
}
_TRUTHS = {
    "1": True,
    "true": True,
    "yes": True,
    "on": True,
    "0": False,
    "false": False,
    "no": False,
    "off": False,
}


def _truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise argparse.ArgumentTypeError("use true or false")
    return _TRUTHS[text.lower()]


def options_from(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="train.py", description=__doc__)
    parser.add_argument("-n", "--nodes", type=int, default=2)
    parser.add_argument("-nr", "--nr", type=int, default=0, help="this node's rank")
    parser.add_argument("-bs", "--batch_size", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=90)
    parser.add_argument("-hd", "--hadamard", type=_truth, nargs="?", const=True, default=False)
    parser.add_argument("-cm", "--comm", type=str.lower, choices=_SCHEMES, default="gloo")
    parser.add_argument("--model", type=str.lower, choices=CATALOG["models"], default="vgg19")
    parser.add_argument("--algo", default="Ring")
    parser.add_argument("--tr_timeout", type=int, default=0, help="ms for a stage; 0 calibrates it")
    parser.add_argument(
        "--tr_threads_offset",
        type=int,
        default=0,
        help="the core that polls; 0 leaves that to the deploy",
    )
    parser.add_argument("--tr_config", help="by default ./dpdk.cfg, else the deploy's")
    parser.add_argument("--dev", required=True, help="the fabric port")
    parser.add_argument("--data", default=os.environ.get("DATA", ""), help="the data set's folder")
    parser.add_argument("--weights", default="", help="a name on the model hub, or a folder")
    parser.add_argument("--steps", type=int, default=0, help="stop after this many")
    options = parser.parse_args(arguments)
    options.scheme = _SCHEMES[options.comm].get(options.algo.lower())
    if not options.scheme:
        parser.error(
            f"--algo is {options.algo}; {options.comm} has {', '.join(_SCHEMES[options.comm])}"
        )
    if options.hadamard and options.scheme != "optireduce":
        parser.error("--hadamard needs --algo Optireduce")
    options.scheme += "-hadamard" if options.hadamard else ""
    if not 0 <= options.nr < options.nodes or min(options.batch_size, options.epochs) < 1:
        parser.error("--nr must be under --nodes, and --batch_size and --epochs 1 or more")
    return options


def _plan(options: argparse.Namespace, on_gpus: bool) -> dict[str, Any]:
    chosen = {
        name: getattr(options, name) for name in ("model", "batch_size", "epochs", "steps", "data")
    }
    model = CATALOG["models"][options.model]
    training = {
        **model,
        **chosen,
        "weights": options.weights or model["weights"],
        "bucket_mb": 1350,
    }
    return {
        **{name: [] for name in ("sizes", "schemes", "tails")},
        "training": {**training, "target_loss": 0, "target_accuracy": 0},
        "training_schemes": [options.scheme],
        "addresses": [""] * options.nodes,
        "on_gpus": on_gpus,
        "repeats": 1,
    }


def _settings(options: argparse.Namespace) -> dict[str, str]:
    found = {
        "GLOO_SOCKET_IFNAME": options.dev,
        "NCCL_SOCKET_IFNAME": options.dev,
        "GLOO_DPDK_TIMEOUT": options.tr_timeout,
        "GLOO_DPDK_THREADS_OFFSET": options.tr_threads_offset,
        "GLOO_DPDK_CONFIG": options.tr_config or (Path("dpdk.cfg").is_file() and "dpdk.cfg"),
    }
    return {name: str(value) for name, value in found.items() if value}


def main() -> int:
    import torch

    options = options_from(sys.argv[1:])
    plan = _plan(options, torch.cuda.is_available())
    try:
        if options.comm == "nccl" and not plan["on_gpus"]:
            raise Unfit("NCCL needs a GPU")
        check(plan)
    except Unfit as unfit:
        sys.exit(f"error: {unfit}")
    place = [f"--nnodes={options.nodes}", f"--node-rank={options.nr}", "--master-port=12355"]
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(plan, file)
        file.flush()
        command = [
            sys.executable,
            "-m",
            "optireduce.launcher",
            *place,
            "-m",
            "optireduce_bench.suite",
            file.name,
        ]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env={**os.environ, **_settings(options)}
        ) as job:
            for line in job.stdout or ():
                if not line.startswith('{"'):
                    print(line, end="", flush=True)
                elif curve := json.loads(line).get("curve"):
                    name = f"{options.comm}_{options.algo}_{options.model}_{options.epochs}_{options.batch_size}.log"
                    with Path(name).open("w", newline="") as log:
                        csv.writer(log).writerows([["step", "seconds", "loss", "accuracy"], *curve])
    return job.returncode


if __name__ == "__main__":
    sys.exit(main())
