"""Turns a make target and its variables into the one ansible-playbook call that a user could type."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from module_utils.files import write_text
from module_utils.refusal import Refusal

from . import inventories

PROJECT = Path(__file__).resolve().parent.parent
LAB_INVENTORY = "build/lab/inventory"
LOCAL_INVENTORY = "build/local/hosts"
# target: (playbook, the tags that it is narrowed to)
TARGETS: dict[str, tuple[str, list[str]]] = {
    "optireduce-full": ("site", []),
    "deploy": ("deploy", []),
    "install": ("deploy", []),
    "dpdk": ("deploy", ["dpdk"]),
    "optireduce": ("deploy", ["dpdk", "conda", "runtime"]),
    "hadamard": ("deploy", ["dpdk", "conda", "runtime", "hadamard"]),
    "mlnx-ofed": ("deploy", ["rdma"]),
    "cuda-only": ("deploy", ["cuda"]),
    "qos": ("qos", []),
    "rollback": ("rollback", []),
    "uninstall": ("uninstall", []),
    "preflight": ("preflight", []),
    "verify": ("verify", []),
    "status": ("status", []),
    "benchmark": ("benchmark", []),
    "benchmark-only": ("deploy", ["benchmark"]),
    "run": ("run", []),
    "bundle": ("bundle", []),
    "support": ("support", []),
}
_ROLLBACKS = {"qos": "rollback", "runtime": "rollback_runtime"}
FLAGS = {
    "INSTALL_CUDA": ["cuda"],
    "INSTALL_MELLANOX": ["rdma"],
    "INSTALL_ANACONDA": ["conda"],
    "INSTALL_OPTIREDUCE": ["dpdk", "runtime", "hadamard"],
}
# What these start on the nodes is ended after Ctrl-C.
_PROOFS, _JOBS = ("optireduce-full", "verify"), ("benchmark", "run")
_SECONDS_TO_STOP = 180
_PLAYBOOK = [sys.executable, "-m", "ansible", "playbook"]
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


def is_on(variables: Mapping[str, str], name: str, default: bool = False) -> bool:
    value = variables.get(name, "").strip().lower()
    if value and value not in _TRUTHS:
        raise Refusal(f"{name} is '{variables[name]}'", "Use true or false")
    return _TRUTHS.get(value, default)


def _at_home(path: str) -> str:
    """Not every shell expands the tilde in NAME=~/path."""
    return str(Path(path).expanduser()) if path.startswith("~/") else path


def arguments(target: str, inventory: str, variables: Mapping[str, str]) -> list[str]:
    playbook, tags = TARGETS[target]
    if target == "rollback":
        playbook = _ROLLBACKS.get(variables.get("WHAT", "").strip().lower(), "")
        if not playbook:
            raise Refusal(
                f"WHAT is '{variables.get('WHAT', '')}'",
                "Use `make rollback WHAT=qos`, or WHAT=runtime",
            )
    words = ["-i", inventory, f"playbooks/{playbook}.yml"]
    if tags:
        words += ["--tags", ",".join(tags)]
    if playbook == "deploy":
        skipped = [
            tag
            for flag, parts in FLAGS.items()
            if not is_on(variables, flag, True)
            for tag in parts
        ]
        words += ["--skip-tags", ",".join(skipped)] if skipped else []
    if limit := variables.get("LIMIT"):
        words += ["--limit", f"{limit},localhost"]  # the inventory is checked on localhost
    if is_on(variables, "CHECK"):
        words += ["--check", "--diff"]
    extra: dict[str, object] = {
        "shorttail_report_dir": _at_home(variables.get("OUT", "")),
        "shorttail_bundle": _at_home(variables.get("BUNDLE", "")),
        "shorttail_also_allow": variables.get("ALLOW"),
        "install_benchmark": playbook in ("deploy", "site")
        and is_on(variables, "INSTALL_BENCHMARK"),
    }
    if target == "benchmark":
        extra.update(
            {
                f"benchmark_{name.lower()}": variables.get(name)
                for name in ("PRESET", "MODEL", "DATA")
            }
        )
    if target == "run":
        script, *rest = split(variables, "SCRIPT") or [""]
        extra.update(job_script=script, job_arguments=rest, job_files=split(variables, "FILES"))
    if extra := {name: _as_text(value) for name, value in extra.items() if value}:
        words += ["--extra-vars", json.dumps(extra)]
    return words + split(variables, "ARGS")


def split(variables: Mapping[str, str], name: str) -> list[str]:
    try:
        return shlex.split(variables.get(name, ""))
    except ValueError as error:
        raise Refusal(f"{name} cannot be read: {error}", "Quote it as for a shell") from None


def _as_text(value: object) -> object:
    """Ansible would take braces in a user's text for a template."""
    if isinstance(value, list):
        return list(map(_as_text, value))
    return {"__ansible_unsafe": value} if isinstance(value, str) and "{" in value else value


def _play(
    words: list[str], environment: Mapping[str, str], seconds: float | None = None
) -> int | None:
    """None if it was interrupted."""
    heard = []
    with subprocess.Popen([*_PLAYBOOK, *words], env=environment) as process:

        def hear(number: int, _: object) -> None:
            heard.append(number)
            process.send_signal(signal.SIGINT)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, hear)
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            process.kill()
    return None if heard else process.returncode


def agrees(question: str) -> bool:
    return sys.stdin.isatty() and input(f"{question} [y/N] ").strip().lower() in ("y", "yes")


def _this_machine(target: str, variables: Mapping[str, str]) -> str:
    if not is_on(variables, "YES") and not is_on(variables, "CHECK"):
        question = f"There is no inventory, so `make {target}` changes this machine, as root"
        if not agrees(f"{question}. Go on?"):
            raise Refusal(question, "Add YES=1 to agree, or else INVENTORY=path or LAB=containers")
    write_text(Path(LOCAL_INVENTORY), "[gpu_nodes]\nthis-machine ansible_connection=local\n")
    return LOCAL_INVENTORY


def _inventory(target: str, where: str, variables: Mapping[str, str]) -> str:
    if where == "local":
        return _this_machine(target, variables)
    if where == "lab":
        if not Path(LAB_INVENTORY).exists():
            raise Refusal(
                "There is no inventory, and the lab is not up",
                "Add INVENTORY=path, or run `make lab-up`",
            )
        return LAB_INVENTORY
    path = _at_home(variables.get("INVENTORY") or "inventory/hosts")
    if "," not in path and not Path(path).exists():
        raise Refusal(
            f"The inventory {path} does not exist",
            "Run `make init HOSTS=...`, or copy one of the examples in inventories/",
        )
    return path


def main(target: str, where: str = "") -> None:
    variables = os.environ
    try:
        if target == "check":
            for flag in FLAGS:
                print(f"{flag}={str(is_on(variables, flag, True)).lower()}")
            print(f"INSTALL_BENCHMARK={str(is_on(variables, 'INSTALL_BENCHMARK')).lower()}")
            return
        inventory = _inventory(target, where, variables)
        first = inventories.original_variables(inventory) if where == "inventory" else []
        inventory = inventories.readable(inventory)
        words = first + arguments(target, inventory, variables)
    except Refusal as refusal:
        sys.exit(f"FAILED: {refusal}")
    print(
        f"Inventory: {inventory}" + {"lab": " (the lab)", "local": " (this machine)"}.get(where, "")
    )
    # ARGS is left out of what is shown, since it may hold a password.
    shown = first + arguments(target, inventory, {**variables, "ARGS": ""})
    print(f"$ ansible-playbook {shlex.join(shown)}{' $ARGS' if shown != words else ''}", flush=True)
    utf8 = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"  # Ansible refuses any other
    environment = {**variables, "ANSIBLE_CONFIG": str(PROJECT / "ansible.cfg"), "LC_ALL": utf8}
    if target not in (*_PROOFS, *_JOBS):
        os.execve(sys.executable, [*_PLAYBOOK, *words], environment)
    if target in _JOBS:
        words += ["--extra-vars", f"shorttail_call={time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"]
    status = _play(words, environment)
    if status is None:
        with contextlib.suppress(OSError):  # the terminal may be gone
            print("Interrupted. Ending what was started on the nodes.", flush=True)
        stopping = [
            "playbooks/stop.yml" if each == f"playbooks/{TARGETS[target][0]}.yml" else each
            for each in words
        ]
        _play(stopping, environment, _SECONDS_TO_STOP)
    sys.exit(130 if status is None else status)


if __name__ == "__main__":
    main(*sys.argv[1:])
