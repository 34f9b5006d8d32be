"""Checks this node's GPUs, links, memory, disks and QoS, and prints a line for each fault.

Exits with 0 if the node is healthy, 1 if it warns, 2 if it fails, and 3 if it could not check.
"""

from __future__ import annotations

import argparse
import functools
import json
import os
import signal
import socket
import sys
import syslog
import time
from pathlib import Path
from typing import NoReturn

from ..checks import gpu_health
from ..checks.definition import GRAVITY, Definition, untested
from ..core.files import replacing
from ..core.refusal import Refusal
from ..core.saved import printable
from ..model.evidence import Check
from ..node import monitoring, notes, xids
from . import look, metrics, settings, slurm

_ITSELF = Definition("monitor", "a node that can check itself")
_FAULTS = GRAVITY[:3]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Its own exit code would say that the node has failed."""
        self.exit(metrics.CODES["untested"], f"{self.format_usage()}{self.prog}: {message}\n")


def _arguments() -> argparse.Namespace:
    parser = _Parser("shorttail-check", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print every check, as in report.json")
    parser.add_argument(
        "--accept",
        action="store_true",
        help="forget the GPU events so far, and the hardware that the node once had",
    )
    looker = functools.partial(
        parser.add_mutually_exclusive_group().add_argument,
        action="store_const",
        dest="looker",
        default="command",
    )
    looker("--timer", const="timer", help="also write the metrics")
    looker("--slurm", const="slurm", help="also drain the node, or undo that")
    return parser.parse_args()


def lines(checks: list[Check]) -> list[str]:
    """The gravest first. Checks that say the same share a line."""
    same: dict[tuple[str, str], list[Check]] = {}
    for each in sorted(checks, key=lambda each: GRAVITY.index(each["status"])):
        same.setdefault((each["status"], each["found"]), []).append(each)
    told = []
    for (status, found), own in same.items():
        ports = {n["id"]: ",".join(m["port"] or "" for m in own if m["id"] == n["id"]) for n in own}
        names = ", ".join(f"{name} {listed}".strip() for name, listed in ports.items())
        line = f"{status} {names}: {found}. {own[-1]['remedy']}."
        told += [printable(" ".join(line.split()))] if status in _FAULTS else []
    return told


def _trouble(error: Exception) -> Check:
    cause, remedy = (
        (error.cause, error.remedy)
        if isinstance(error, Refusal)
        else (repr(error), "Run `make monitor`")
    )
    return _ITSELF.named(untested(cause, remedy).at(socket.gethostname()))


def _run(arguments: argparse.Namespace, checks: list[Check]) -> None:
    """It adds to `checks`, so that what was found outlives a later error."""
    if os.geteuid() != 0:
        raise Refusal(
            "only root can read the kernel's log and the NICs", f"Run `sudo {monitoring.PROGRAM}`"
        )
    started, own = time.monotonic(), settings.read()
    if arguments.accept:
        Path("/", notes.HARDWARE).unlink(missing_ok=True)
    if arguments.accept and gpu_health.are_used(own["plan"]):
        notes.write(Path("/", notes.ACCEPTED), {"until": xids.end_of(xids.kernel_log()[0])})
    rails = own["plan"]["rails"] if arguments.looker == "timer" else []
    more = {f"{metrics.READING} {n}": functools.partial(metrics.traffic, n) for n in rails}
    node = look.read(own, arguments.looker, more)
    checks += look.judge(node, own["ignore"])
    if arguments.looker == "timer":
        path = Path(own["textfile_dir"], monitoring.METRICS)
        try:
            # The directory is the exporter's, so a link that is planted there is not followed.
            with replacing(path) as partial, partial.open("x", encoding="utf-8") as stream:
                stream.write(
                    metrics.text(node, checks, time.monotonic() - started, own["interval"])
                )
        except OSError as error:
            raise Refusal(f"{path} cannot be written ({error.strerror})", "Mend its disk") from None
    if arguments.looker == "slurm" and (changed := slurm.tell(checks)):
        syslog.syslog(syslog.LOG_WARNING, f"told Slurm: {changed}")


def main() -> int:
    arguments = _arguments()
    checks: list[Check] = []
    os.umask(0o022)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    syslog.openlog("shorttail-check")
    try:
        _run(arguments, checks)
    except Exception as error:  # Python's own exit code would say that the node only warns
        checks.append(_trouble(error))
        if arguments.looker == "slurm":  # slurmd throws our output away
            syslog.syslog(syslog.LOG_ERR, lines(checks[-1:])[0])
    told = (
        [json.dumps({"schema": 1, "checks": checks}, indent=1)] if arguments.json else lines(checks)
    )
    sys.stdout.buffer.write("".join(f"{each}\n" for each in told).encode())
    statuses = {each["status"] for each in checks}
    return next((metrics.CODES[each] for each in _FAULTS if each in statuses), 0)
