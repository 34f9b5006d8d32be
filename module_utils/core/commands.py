"""Running programs with a time limit, and finding the cause in what they print."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from .redaction import redact
from .refusal import FREE_SPACE, Refusal

LOG_DIRECTORY = Path("/var/log/shorttail")
# Whatever a user has put first on the path, the distribution's own tools are the ones we tested.
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_TELLING_LINE = re.compile(r"error|^E:|fatal|critical|failed|no space", re.IGNORECASE)
_running: set[subprocess.Popen[bytes]] = set()
ending = threading.Event()
_PATIENCE = 40
_time_limits: list[float] = []


@dataclass
class Outcome:
    status: int | None  # None: stopped at the time limit
    output: str


def run(
    command: Sequence[str],
    seconds: float,
    environment: Mapping[str, str] | None = None,
    keep_open: Sequence[int] = (),
    patience: float = _PATIENCE,
) -> Outcome:
    # Not as a context manager, which would wait for ever for one that is stuck in the kernel.
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, **(environment or {})},
        pass_fds=keep_open,
        start_new_session=True,
    )
    assert process.stdout
    _running.add(process)
    try:
        output, _ = process.communicate(timeout=seconds)
        return Outcome(process.returncode, output.decode(errors="replace"))
    except subprocess.TimeoutExpired as expired:
        stop(process, patience)
        return Outcome(None, (expired.output or b"").decode(errors="replace"))
    except BaseException:
        stop(process, patience)
        raise
    finally:
        _running.discard(process)
        process.stdout.close()


def end(*_: object) -> None:
    """A handler for a signal, which only the main thread hears. Other threads' programs end too."""
    ending.set()
    for process in list(_running):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
    raise SystemExit(1)


def stop(process: subprocess.Popen[bytes], patience: float = _PATIENCE) -> None:
    # Politely first: torchrun's workers are in sessions of their own, and only it can end them.
    for how, seconds in ((signal.SIGTERM, patience), (signal.SIGKILL, min(patience, 5))):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, how)
            process.wait(seconds)


def cause_in(output: str, most: int = 4) -> str:
    lines = [line.strip() for line in redact(output).splitlines() if line.strip()]
    telling = [
        line for line in dict.fromkeys(lines) if _TELLING_LINE.search(line) and len(line) < 400
    ]
    # A program warns of each error that it got over, before the one that stopped it.
    telling.sort(key=lambda line: line.lower().startswith("warning"))
    return "; ".join(telling[:most] or lines[-2:]).rstrip(".")[:1000] or "it printed nothing"


def failure(what: str, outcome: Outcome, remedy: str, log: Path | None) -> Refusal:
    where = str(log) if log else None
    if re.search(r"No space left on device|enough free space", outcome.output):
        return Refusal(f"{what} ran out of disk space", FREE_SPACE, where)
    verb = "did not finish in time" if outcome.status is None else "failed"
    return Refusal(f"{what} {verb}: {cause_in(outcome.output)}", remedy, where)


def keep_log(log: Path, output: str) -> None:
    with contextlib.suppress(OSError):  # a full disk must not hide the error that it caused
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(redact(output), encoding="utf-8")


def has(program: str) -> bool:
    return shutil.which(program, path=SYSTEM_PATH) is not None


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Meanwhile, `system` gives no program longer than this, in any thread or forked child."""
    _time_limits.append(seconds)
    try:
        yield
    finally:
        _time_limits.remove(seconds)


def system(*command: str, seconds: float = 60) -> Outcome:
    """One of the distribution's own programs, speaking English. Status 127 if it is missing."""
    if not has(command[0]):
        return Outcome(127, f"error: {command[0]} is not installed")
    seconds = min([seconds, *_time_limits])
    settings = {"PATH": SYSTEM_PATH, "LC_ALL": "C"}
    return run(command, seconds, settings, patience=min(seconds / 30, _PATIENCE))


def must(remedy: str, *command: str, seconds: float = 60) -> str:
    outcome = system(*command, seconds=seconds)
    if outcome.status != 0:
        raise failure(f"`{' '.join(command)}`", outcome, remedy, None)
    # iproute2's tools answer some arguments with their usage, do nothing, and exit 0.
    if outcome.output.startswith("Usage:") and not {"help", "--help", "-h"} & set(command):
        raise Refusal(f"`{' '.join(command)}` only printed its usage", "Check that tool's version")
    return outcome.output


def run_later(unit: str, seconds: int) -> list[str]:
    """The start of a command that systemd runs then, unless the unit's timer is stopped first."""
    timer = [f"--on-active={seconds}", "--timer-property=AccuracySec=1s"]
    return ["systemd-run", "--quiet", "--collect", f"--unit={unit}", *timer]
