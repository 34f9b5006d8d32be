"""A compile that outlives the SSH connection which started it, so that a rerun can rejoin it."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from ..core import commands
from ..core.files import read_text, sha256_of, try_lock, write_text
from ..model.releases import USUAL_SECONDS

_TIMED_OUT = "124"
_ENVIRONMENT = {"PATH": commands.SYSTEM_PATH, "LC_ALL": "C.UTF-8"}
_STEP = re.compile(r"^\[(\d+)/(\d+)\]", re.MULTILINE)
# Lines that only say "error" in passing: ninja's own, a check that may fail, a file's name.
_ROUTINE_LINE = re.compile(
    r"^(\[\d+/\d+\]|Compiler for|Checking|Fetching|-- |copying |adding |creating ).*$", re.MULTILINE
)


def progress_in(log: str) -> str:
    steps = [(int(done), int(total)) for done, total in _STEP.findall(log) if int(total) > 1]
    return "{} of {} steps".format(*steps[-1]) if steps else "configuring"


class Build:
    def __init__(self, name: str, directory: Path, log: Path, limit: int = USUAL_SECONDS) -> None:
        self._limit = limit
        self._name = name
        self._directory = directory
        self._log = log
        self._status = directory / "status"

    def advance(self, script: str, seconds: float) -> dict[str, object]:
        """Start the build unless it is running or done, and wait a while for it."""
        end = time.monotonic() + seconds
        with (self._directory / "lock").open("a") as lock:
            if try_lock(lock.fileno()) and not self._status.exists():
                self._start(script, lock.fileno())
        with (self._directory / "lock").open("a") as lock:
            while not try_lock(lock.fileno()):
                if time.monotonic() > end:
                    return {"done": False, "progress": progress_in(read_text(self._log))}
                time.sleep(0.25)
        return self._result()

    def _end_superseded(self) -> None:
        """A build of other inputs, beside this one, could go on for hours with nobody to want it."""
        for record in self._directory.parent.glob("*/build.pid"):
            with record.with_name("lock").open("a") as lock:
                # Only while the lock is held is the id surely still that build's.
                running = record.parent != self._directory and not try_lock(lock.fileno())
                if running and read_text(record).isdigit():
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(int(read_text(record)), signal.SIGTERM)

    def _start(self, script: str, lock: int) -> None:
        self._end_superseded()
        (self._directory / "build.pid").unlink(missing_ok=True)
        supervise = f"timeout {self._limit} nice sh build.sh & echo $! > build.pid; wait $!; echo $? > status; rm build.pid"
        write_text(self._directory / "build.sh", script)
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with self._log.open("w") as log:
            # The child inherits the lock, which is therefore held for as long as it lives.
            subprocess.Popen(
                ["sh", "-c", supervise],
                cwd=self._directory,
                env={**_ENVIRONMENT, "HOME": str(self._directory)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                pass_fds=[lock],
                start_new_session=True,
            )

    def _result(self) -> dict[str, object]:
        status = read_text(self._status)
        if status == "0":
            archive = self._directory / "release.tar.gz"
            return {"done": True, "archive": str(archive), "sha256": sha256_of(archive)}
        self._status.unlink(missing_ok=True)  # so that the next run tries again
        output = _ROUTINE_LINE.sub("", read_text(self._log))
        outcome = commands.Outcome(None if status == _TIMED_OUT else 1, output)
        remedy = "Mend the cause and run the same command; the build carries on where it stopped"
        raise commands.failure(f"Compiling {self._name}", outcome, remedy, self._log)
