from __future__ import annotations

import json
import os
import threading
import time
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase

from ..module_utils.core import redaction
from .redact import CallbackModule as Redactor

DOCUMENTATION = r"""
name: shorttail
type: stdout
short_description: A line for each step, progress on long ones, and failures in words
description:
  - Full results go to a private log under C(build/logs). With C(-v) they are printed too.
"""

_SECONDS_BETWEEN_SIGNS_OF_LIFE = 25
# Bookkeeping that says nothing about the cluster.
_SILENT_ACTIONS = {
    "set_fact",
    "async_status",
    "include_tasks",
    "include_role",
    "debug",
    "fail",
    "validate_argument_spec",
    "meta",
    "job_list",
    "job_watch",
}


def _some_of(hosts: list[str]) -> str:
    return ", ".join(hosts) if len(hosts) <= 4 else f"{len(hosts)} hosts"


def _node_of(result: Any) -> str:
    """Empty for a task that ran on the controller."""
    is_local = "localhost" in (result.task.delegate_to, result.host.name)
    return "" if is_local or result.result.get("on_controller") else str(result.host.name)


def _cause(result: dict[str, Any]) -> str:
    result = next((item for item in result.get("results", []) if item.get("failed")), result)
    lines = [str(result.get("msg") or result.get("censored") or "it gave no reason").strip()]
    lines += (
        str(result.get("module_stderr") or result.get("stderr") or "").strip().splitlines()[-2:]
    )
    if "No space left on device" in "".join(lines):
        lines = ["The disk is full. Free some space on the node, then run the same command."]
    if result.get("log"):
        lines.append(f"Its log is {result['log']} on that node.")
    return "\n".join(lines)


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "shorttail"

    def __init__(self) -> None:
        super().__init__()
        self._redactor = Redactor()  # also for a playbook that is not ours
        self._lock = threading.RLock()
        self._log_path = Path("build/logs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
        self._started = time.monotonic()
        self._title = ""
        self._announced = False
        self._task_started = self._last_sign = self._started
        self._changed: list[str] = []
        self._failures: dict[str, list[str]] = {}

    def v2_playbook_on_start(self, playbook: Any) -> None:
        self._log_path.parent.mkdir(parents=True, exist_ok=True)
        self._log_path.touch(0o600)
        threading.Thread(target=self._show_signs_of_life, daemon=True).start()

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._redactor.v2_playbook_on_play_start(play)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        with self._lock:
            self._finish_task()
            self._title = "" if task.action.rpartition(".")[2] in _SILENT_ACTIONS else task.name
            self._task_started = self._last_sign = time.monotonic()

    def v2_runner_on_ok(self, result: Any) -> None:
        self._record(result, "ok")
        if result.task.action.endswith("debug"):
            message = result.result.get("msg", "")
            self._display.display(
                "\n".join(map(str, message)) if isinstance(message, list) else str(message)
            )
            return
        self._announce()
        if result.is_changed():
            self._changed.append(_node_of(result) or "the controller")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._record(result, "failed")
        if not ignore_errors:
            self._note_failure(result, _cause(result.result))

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._record(result, "unreachable")
        self._note_failure(
            result, f"{_cause(result.result)}\nRun the same command once the node is back."
        )

    def v2_runner_retry(self, result: Any) -> None:
        if "progress" in result.result:
            self._sign_of_life(f"{result.host.name}: {result.result['progress']}")

    def v2_on_file_diff(self, result: Any) -> None:
        for each in result.result.get("results", [result.result]):
            if each.get("changed") and (diff := self._get_diff(each.get("diff") or []).strip()):
                self._announce()
                self._display.display(f"    {result.host.name}:\n{diff}")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        with self._lock:
            self._finish_task()
        totals = [stats.summarize(host) for host in stats.processed]
        changed, failed, unreachable = (
            sum(each[name] for each in totals) for name in ("changed", "failures", "unreachable")
        )
        seconds = time.monotonic() - self._started
        self._display.display(
            f"changed={changed} failed={failed} unreachable={unreachable} in {seconds:.0f} s. Log: {self._log_path}"
        )

    def _announce(self) -> None:
        """Put off until a host does something, so that a task which all skip prints nothing."""
        with self._lock:
            if self._title and not self._announced:
                self._announced = True
                self._display.display(f"- {self._title}")

    def _finish_task(self) -> None:
        if self._changed:
            self._display.display(f"    changed: {_some_of(sorted(self._changed))}", color="yellow")
        for cause, hosts in self._failures.items():
            where = f" on {', '.join(sorted(hosts))}" if any(hosts) else ""
            self._display.display(f"FAILED{where}: {cause}", color="red")
        self._title, self._announced, self._changed, self._failures = "", False, [], {}

    def _note_failure(self, result: Any, cause: str) -> None:
        self._announce()
        self._failures.setdefault(cause, []).append(_node_of(result))

    def _sign_of_life(self, text: str) -> None:
        with self._lock:
            self._announce()
            self._last_sign = time.monotonic()
            self._display.display(f"    {text} ({self._last_sign - self._task_started:.0f} s)")

    def _show_signs_of_life(self) -> None:
        while True:
            time.sleep(1)
            if self._title and time.monotonic() - self._last_sign > _SECONDS_BETWEEN_SIGNS_OF_LIFE:
                self._sign_of_life("still working")

    def _record(self, result: Any, status: str) -> None:
        for warning in result.warnings:
            self._display.warning(warning.event.msg)
        shown = {
            name: value
            for name, value in result.result.items()
            if name not in ("invocation", "ansible_facts")
        }
        line = f"{time.strftime('%T')} {status} {result.host.name} [{redaction.redact(result.task.name)}] {json.dumps(redaction.redacted(shown), default=str)}"
        self._display.v(line)
        try:
            with self._log_path.open("a", encoding="utf-8") as log:
                log.write(line + "\n")
        except OSError as error:
            self._display.warning(f"The log cannot be written: {error}")
