"""Turns a make target and its variables into the one ansible-playbook call that a user could type."""

from __future__ import annotations

import json
import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from module_utils.files import replacing, write_text
from module_utils.refusal import Refusal

PROJECT = Path(__file__).resolve().parent.parent
LAB_INVENTORY = "build/lab/inventory"
LOCAL_INVENTORY = "build/local/hosts"
ORIGINAL_VARIABLES = "build/original/hosts"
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
}
FLAGS = {
    "INSTALL_CUDA": ["cuda"],
    "INSTALL_MELLANOX": ["rdma"],
    "INSTALL_ANACONDA": ["conda"],
    "INSTALL_OPTIREDUCE": ["dpdk", "runtime", "hadamard"],
}
ABSENT_PARTS = {"INSTALL_BENCHMARK": "a benchmark suite"}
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
    words = ["-i", inventory, f"playbooks/{playbook}.yml"]
    if target == "rollback" and variables.get("WHAT", "").strip().lower() != "qos":
        raise Refusal(f"WHAT is '{variables.get('WHAT', '')}'", "Use `make rollback WHAT=qos`")
    if tags:
        words += ["--tags", ",".join(tags)]
    if playbook == "deploy":
        for flag, part in ABSENT_PARTS.items():
            if is_on(variables, flag):
                raise Refusal(
                    f"{flag} is true, but Shorttail does not install {part}", "Leave the flag out"
                )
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
    extra = {
        "shorttail_report_dir": _at_home(variables.get("OUT", "")),
        "shorttail_also_allow": variables.get("ALLOW"),
    }
    if extra := {name: value for name, value in extra.items() if value}:
        words += ["--extra-vars", json.dumps(extra)]
    try:
        return words + shlex.split(variables.get("ARGS", ""))
    except ValueError as error:
        raise Refusal(f"ARGS cannot be read: {error}", "Quote it as for a shell") from None


def _this_machine(target: str, variables: Mapping[str, str]) -> str:
    if not is_on(variables, "YES") and not is_on(variables, "CHECK"):
        question = f"There is no inventory, so `make {target}` changes this machine, as root"
        if not sys.stdin.isatty() or input(f"{question}. Go on? [y/N] ").strip().lower() not in (
            "y",
            "yes",
        ):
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
            f"The inventory {path} does not exist", "Copy one of the examples in inventories/"
        )
    return path


def _original_variables(inventory: str) -> list[str]:
    """The OptiReduce authors keep group_vars/ beside inventory/, where their playbook is.

    Ansible looks for it only beside an inventory, so it gets an empty one. That comes first, and
    the real one's variables win.
    """
    path = Path(inventory).absolute()
    directory = path if path.is_dir() else path.parent
    beside = directory.parent / "group_vars"
    if directory.name != "inventory" or not beside.is_dir():
        return []
    write_text(Path(ORIGINAL_VARIABLES), "[gpu_nodes]\n")
    with replacing(Path(ORIGINAL_VARIABLES).with_name("group_vars")) as link:
        link.symlink_to(beside)
    return ["-i", ORIGINAL_VARIABLES]


def main(target: str, where: str = "") -> None:
    variables = os.environ
    try:
        if target == "check":
            for flag in FLAGS:
                print(f"{flag}={str(is_on(variables, flag, True)).lower()}")
            return
        inventory = _inventory(target, where, variables)
        first = _original_variables(inventory) if where == "inventory" else []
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
    os.execve(sys.executable, [sys.executable, "-m", "ansible", "playbook", *words], environment)


if __name__ == "__main__":
    main(*sys.argv[1:])
