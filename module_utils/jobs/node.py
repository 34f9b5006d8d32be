"""A job's directory on a node. The user owns `files` in it, and root the log and the outcome."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import TypedDict, cast

from ..core import commands
from ..core.files import read_text, write_text
from ..core.refusal import Refusal
from ..node import proofs
from ..system import background, jobs, lease
from . import follow, output
from .listing import Held, Part, size_text
from .supervisor import Job, Supervisor

_NAME = re.compile(r"\w[\w.-]{0,60}")
_SECONDS_TO_CHECK = 3600  # it may download weights


class Launch(TypedDict):
    """The arguments with which the module `job` starts one."""

    archive: str
    script: str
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
        if not _NAME.fullmatch(run):
            raise Refusal(f"A job cannot be named '{run}'", "Use letters, digits and ._-")
        self.run, self.path = run, work_dir / "jobs" / run
        self.files, self.log = self.path / "files", self.path / "log"
        self._outcome, self._lease = self.path / "outcome.json", self.path / "lease"
        self._script, self.archive = self.path / "script", self.path / "fetch.tar"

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

    def start(self, launch: Launch) -> list[str]:
        """Returns the command that follows its log."""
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
        write_text(self._script, ascii(launch["script"])[1:-1])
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
        write_text(self.path / "follow.py", inspect.getsource(follow))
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
        return [sys.executable, "-I", "-S", str(self.path / "follow.py")]

    def _reason(self) -> str | None:
        stored = read_text(self._outcome, '{"reason": "its supervisor was killed"}')
        return cast("str | None", json.loads(stored).get("reason"))

    def stop(self) -> dict[str, object]:
        was_running = lease.end_holder(f"job-{self.run}")
        if not self.log.exists():
            return {"changed": was_running, "started": False}
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - (1 << 20)))
            end = log.read(1 << 20).decode(errors="replace") if self._reason() else ""
        return {
            "changed": was_running,
            "started": True,
            "reason": self._reason(),
            "cause": proofs.cause_of(end),
            "traceback": output.traceback_in(end),
            "files": str(self.files),
        }

    def part(self, size: int | None) -> Part:
        if lease.is_held(f"job-{self.run}"):
            state = "running"
        else:
            state = (self._reason() or "finished") if self.log.exists() else "never started"
        # 0.1.0 noted neither the script nor the start.
        started = next(filter(Path.exists, (self._script, self._lease, self.files))).stat().st_mtime
        script = read_text(self._script) or "-"
        return {
            "name": self.run,
            "script": script,
            "started": started,
            "state": state,
            "size": size,
        }

    def pack(self, reader: int) -> str:
        """Reads as the job's user, so no link gives more than that user has. Returns what was not read."""
        self.archive.unlink(missing_ok=True)
        size, free = _sizes([self.path], 600).get(self.run), shutil.disk_usage(self.path).free
        if size is None or size > free * 0.9:
            cause = f"There is no room to pack the job: its size is {size_text(size)}, and {size_text(free)} are free"
            raise Refusal(cause, f"Free some space, or copy {self.files} with rsync")
        owner = self.files.stat()
        command = [
            "setpriv",
            f"--reuid={owner.st_uid}",
            f"--regid={owner.st_gid}",
            "--clear-groups",
        ]
        command += ["tar", "--create", "--file=-", "--sparse", "--hard-dereference", "files"]
        self.archive.touch(0o600)
        with self.archive.open("wb") as archive:
            done = subprocess.run(
                [*command, *["log"] * self.log.exists()],
                cwd=self.path,
                env={"PATH": commands.SYSTEM_PATH, "LC_ALL": "C"},
                stdout=archive,
                stderr=subprocess.PIPE,
                check=False,
            )
        os.chown(self.archive, reader, -1)
        if done.returncode in (0, 1):  # with 1, a running job has changed a file meanwhile
            return ""
        return done.stderr.decode(errors="replace")[:600].strip() or "tar was killed"

    def remove(self) -> bool:
        was_there = self.path.exists()
        remove = ("rm", "--recursive", "--force", "--one-file-system", str(self.path))
        commands.must("Unmount what is mounted in it", *remove, seconds=3600)
        return was_there


def _sizes(paths: list[Path], seconds: int) -> dict[str, int]:
    """By name, of those that are measured in time. `du` follows no link."""
    if not paths or not seconds:
        return {}
    command = ("du", "--summarize", "--one-file-system", "--block-size=1", *map(str, paths))
    found = re.findall(r"(?m)^(\d+)\t.*/(.*)$", commands.system(*command, seconds=seconds).output)
    return {name: int(size) for size, name in found}


def held(work_dir: Path, seconds: int) -> Held:
    folders = [each.parent for each in work_dir.glob("jobs/*/files")]
    folders = [each for each in folders if _NAME.fullmatch(each.name) and not each.is_symlink()]
    sizes = _sizes(folders, seconds)
    return {
        "jobs": [Directory(work_dir, each.name).part(sizes.get(each.name)) for each in folders],
        "free": shutil.disk_usage(folders[0]).free if folders else 0,
    }
