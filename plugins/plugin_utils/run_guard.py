"""What must happen around a run even if no task of it does: the old pass goes, and Ctrl-C cleans up.

It is a callback, since a limit, a tag or a broken file can keep any task from running. The variables of a
playbook's first play say what kind of run it is.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.plugins.callback import CallbackBase
from ansible.plugins.loader import filter_loader, test_loader
from ansible.template import Templar

from ..module_utils.report import withdrawal
from .specs import PROJECT
from .variables import Variables

_SECONDS_TO_STOP = 180
JOB_NAME = "SHORTTAIL_JOB"  # in the environment, which the tasks and the clean-up both inherit


def _report_dir(play: Any) -> Path:
    manager = play.get_variable_manager()

    def as_seen_by(host: Any) -> Path:
        templar = Templar(
            loader=play.get_loader(), variables=manager.get_vars(play=play, host=host)
        )
        return Variables(templar).report_dir

    for host in manager._inventory.get_hosts(
        "gpu_nodes", ignore_limits=True, ignore_restrictions=True
    )[:1]:
        with contextlib.suppress(AnsibleError):  # the run will fail on it, and say why
            return as_seen_by(host)
    return as_seen_by(None)


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "run_guard"

    def __init__(self) -> None:
        super().__init__()
        # Ansible forks for each task on each host, and every fork would import these anew.
        filter_loader.get("default")
        test_loader.get("defined")
        self._has_begun = self._is_first_play = self._has_reached_nodes = False
        self._restorable: Path | None = None

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._is_first_play = "__shorttail_starts" in play.vars
        if context.CLIARGS.get("check"):
            return
        # An import's variables are on each of its plays, and the nodes' come after the first.
        if self._has_begun and not self._is_first_play:
            return
        self._has_begun = any(name.startswith("__shorttail_") for name in play.vars)
        proves, runs_job = (
            play.vars.get("preflight_purpose") == "prove",
            "__shorttail_runs_job" in play.vars,
        )
        if proves:
            self._restorable = None
            withdrawal.withdraw(_report_dir(play))
        elif "__shorttail_removes" in play.vars:
            self._restorable = None
            withdrawal.set_aside(_report_dir(play))
        elif "__shorttail_changes" in play.vars:
            self._restorable = _report_dir(play)
            withdrawal.set_aside(self._restorable)
        if runs_job:
            os.environ[JOB_NAME] = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
        if proves or runs_job:
            atexit.unregister(self._stop)
            atexit.register(self._stop, os.getpid())
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    signal.signal(number, self._interrupt)

    def v2_playbook_on_no_hosts_matched(self) -> None:
        if self._is_first_play:  # else Ansible would end well, with nothing done
            atexit.unregister(self._stop)
            sys.exit(
                "FAILED: The inventory has no host, or could not be read. Check the path after -i."
            )

    def v2_playbook_on_stats(self, stats: Any) -> None:
        atexit.unregister(self._stop)
        if self._restorable and not stats.failures and not stats.dark:
            withdrawal.restore(self._restorable)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._has_reached_nodes = self._has_reached_nodes or not self._is_first_play

    @staticmethod
    def _interrupt(*_: object) -> None:
        signal.raise_signal(signal.SIGINT)

    def _stop(self, process: int) -> None:
        """The same command, with the playbook that ends what this one had started on the nodes."""
        if os.getpid() != process or not self._has_reached_nodes:
            return
        with contextlib.suppress(OSError):  # the terminal may be gone
            print("Interrupted. Ending what was started on the nodes.", flush=True)
        playbooks = context.CLIARGS["args"]
        words = [each for each in sys.orig_argv[1:] if each not in playbooks]
        with contextlib.suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            subprocess.run(
                [sys.executable, *words, str(PROJECT / "playbooks/_interrupted.yml")],
                stdin=0,  # named, since Ansible has marked these to be closed in a child
                stdout=1,
                stderr=2,
                timeout=_SECONDS_TO_STOP,
                check=False,
            )
