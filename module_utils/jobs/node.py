"""A job's directory on a node. The user owns `files` in it, and root the log and the outcome."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import signal
import time
from pathlib import Path
from typing import TypedDict

from ..core import commands
from ..core.files import read_text, write_text
from ..core.refusal import Refusal
from ..node import proofs
from ..system import background, jobs, lease
from .supervisor import Job, Supervisor

_SECONDS_OF_A_WATCH = 20
_SECONDS_TO_CHECK = 3600  # it may download weights
_LINES_SHOWN = 30


class Launch(TypedDict):
    """The arguments with which the module `job` starts one."""

    archive: str
    user: str
    arguments: list[str]
    check: list[str]
    environment: dict[str, str]
    name: str
    nodes: list[dict[str, str]]
    token: str
    port: int
    patience: int
    limit: int
    beside_others: bool


class Directory:
    def __init__(self, work_dir: Path, run: str) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,60}", run):
            raise Refusal(f"A job cannot be named '{run}'", "Use letters, digits and ._-")
        self.run, self.path = run, work_dir / "jobs" / run
        self.files, self.log = self.path / "files", self.path / "log"
        self._outcome, self._lease = self.path / "outcome.json", self.path / "lease"

    def _unpack(self, archive: Path, user: str) -> None:
        self.files.mkdir(mode=0o700, parents=True)
        extract = ("tar", "--extract", f"--file={archive}", f"--directory={self.files}")
        commands.must("Run the same command again", *extract, seconds=3600)
        chown = ("chown", "--recursive", "--no-dereference", f"{user}:", str(self.files))
        commands.must("Check optireduce_users", *chown, seconds=600)

    def _supervise(self, job: Job) -> None:
        """Returns once a process of its own has the job's name, and its port."""
        reading, writing = os.pipe()
        if os.fork() == 0:
            try:
                background.detach()
                with lease.held(f"job-{self.run}"), contextlib.ExitStack() as undo:
                    supervisor = Supervisor(job, undo)
                    os.close(writing)
                    outcome = supervisor.run()
                    signal.signal(signal.SIGTERM, signal.SIG_IGN)
                    write_text(self._outcome, json.dumps({"schema": 1, **outcome}))
            except OSError as error:
                os.write(writing, str(error).encode())
            finally:
                os._exit(0)
        os.close(writing)
        with os.fdopen(reading) as child:
            if said := child.read():
                cause = f"The job cannot start: {said}"
                raise Refusal(cause, "Wait for the other job, or change optireduce_master_port")

    def start(self, launch: Launch) -> None:
        user, archive = launch["user"], Path(launch["archive"])
        try:
            if not os.access(proofs.LAUNCHER, os.X_OK):
                raise Refusal("The runtime is not installed", "Run `make deploy`")
            if (running := jobs.running()) and not launch["beside_others"]:
                cause = f"A job is running: {', '.join(running[:3])}"
                raise Refusal(cause, "Wait for it, or add ALLOW=busy_nodes")
            self._unpack(archive, user)
        finally:
            archive.unlink(missing_ok=True)
        launcher = proofs.as_user(user, self.files, launch["environment"])
        if launch["check"]:
            with lease.held(f"job-{self.run}"):
                outcome = commands.run([*launcher, "--exec", *launch["check"]], _SECONDS_TO_CHECK)
            if outcome.status != 0:
                cause = proofs.cause_of(outcome.output)
                raise Refusal(re.sub("^error: ", "", cause), "No rank was started")
        self._lease.touch()
        self.log.touch(0o640)
        shutil.chown(self.log, user)
        nodes = {each["name"]: each["address"] for each in launch["nodes"]}
        self._supervise(
            Job(
                nodes=nodes,
                command=[*launcher, *launch["arguments"]],
                log=self.log,
                lease=self._lease,
                name=launch["name"],
                token=launch["token"],
                port=launch["port"],
                patience=launch["patience"],
                limit=launch["limit"],
            )
        )

    def watch(self) -> dict[str, object]:
        """Waits here, since each call of the controller's takes CPU from the job."""
        end, offset = time.monotonic() + _SECONDS_OF_A_WATCH, int(read_text(self._lease) or 0)
        while lease.is_held(f"job-{self.run}") and time.monotonic() < end:
            time.sleep(0.5)
        is_done = not lease.is_held(f"job-{self.run}")
        with self.log.open("rb") as log:
            log.seek(max(offset, self.log.stat().st_size - (1 << 20)))
            text = log.read()
            self._lease.write_text(str(log.tell()))
        lines = text.decode(errors="replace").splitlines()
        shown = [each for each in lines if each.strip() and not each.startswith('{"')][
            -_LINES_SHOWN:
        ]
        return {"done": is_done, **({"progress": "\n      ".join(shown)} if shown else {})}

    def stop(self) -> dict[str, object]:
        lease.end_holder(f"job-{self.run}")
        if not self.log.exists():
            return {"started": False}
        reason = json.loads(
            read_text(self._outcome, '{"reason": "its supervisor was killed"}')
        ).get("reason")
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - (1 << 20)))
            cause = proofs.cause_of(log.read().decode(errors="replace")) if reason else None
        return {
            "started": True,
            "reason": reason,
            "cause": cause,
            "log_file": str(self.log),
            "files": str(self.files),
        }
