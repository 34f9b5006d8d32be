"""What a make target for a cluster runs: it chooses the inventory, prints one command, and becomes it."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from module_utils.core.files import write_text
from module_utils.core.redaction import learn, redact
from module_utils.core.refusal import Refusal
from module_utils.report import withdrawal

from .command import FLAGS, TARGETS, arguments, at_home, check_names, is_on

LAB_INVENTORY = "build/lab/inventory"
LOCAL_INVENTORY = "build/local/hosts"
_BYTE_ORDER_MARK = "\ufeff".encode()


def agrees(question: str) -> bool:
    return sys.stdin.isatty() and input(f"{question} [y/N] ").strip().lower() in ("y", "yes")


def _this_machine(target: str, variables: Mapping[str, str]) -> str:
    if not is_on(variables, "YES") and not is_on(variables, "CHECK"):
        question = f"There is no inventory, so `make {target}` changes this machine, as root"
        if not agrees(f"{question}. Go on?"):
            raise Refusal(question, "Add YES=1 to agree, or else INVENTORY=path or LAB=containers")
    write_text(Path(LOCAL_INVENTORY), "[gpu_nodes]\nthis-machine ansible_connection=local\n")
    return LOCAL_INVENTORY


def readable(inventory: str) -> str:
    """Ansible takes a byte-order mark for a part of the first name. It gets a copy without one."""
    given = Path(inventory).absolute()
    directory = given if given.is_dir() else given.parent
    files = filter(Path.is_file, given.iterdir() if given.is_dir() else [given])
    marked = [each for each in files if each.read_bytes().startswith(_BYTE_ORDER_MARK)]
    if not marked:
        return inventory
    top = Path("build/inventories", hashlib.sha256(bytes(given)).hexdigest()[:8])
    shutil.rmtree(top, ignore_errors=True)
    top.mkdir(mode=0o700, parents=True)  # it may hold passwords
    (top / "group_vars").symlink_to(directory.parent / "group_vars")
    (copy := top / directory.name).mkdir()
    for each in directory.iterdir():
        if each in marked:
            (copy / each.name).write_bytes(each.read_bytes().removeprefix(_BYTE_ORDER_MARK))
        else:
            (copy / each.name).symlink_to(each)
    return str(copy if given.is_dir() else copy / given.name)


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
    path = at_home(variables.get("INVENTORY") or "inventory/hosts")
    if "," not in path and not Path(path).exists():
        raise Refusal(
            f"The inventory {path} does not exist",
            "Run `make init HOSTS=...`, or copy one of the examples in inventories/",
        )
    return readable(path)


def main(target: str, where: str = "") -> None:
    variables = os.environ
    try:
        if target == "check":
            for flag in FLAGS:
                print(f"{flag}={str(is_on(variables, flag, flag != 'INSTALL_BENCHMARK')).lower()}")
            return
        # The playbook does so too, but Ansible refuses some commands before it reads one.
        report = Path(at_home(variables.get("OUT") or "build/report"))
        proves = TARGETS[target][0] in ("site", "verify") and not is_on(variables, "CHECK")
        if proves and withdrawal.says_pass(report):
            withdrawal.withdraw(report)
        check_names(target, variables)
        inventory = _inventory(target, where, variables)
        words = arguments(target, inventory, variables)
    except (Refusal, OSError) as refusal:
        sys.exit(f"FAILED: {refusal}")
    kind = {"lab": " (the lab)", "local": " (this machine)"}.get(where, "")
    # ARGS is left out of what is shown, since it may hold a password.
    shown = arguments(target, inventory, {**variables, "ARGS": ""})
    learn(variables)
    print(f"Inventory: {inventory}{kind}")
    print(
        f"$ ansible-playbook {redact(shlex.join(shown))}{' $ARGS' if shown != words else ''}",
        flush=True,
    )
    environment = {
        # The one that Ansible finds here by itself, but for a checkout that all may write.
        "ANSIBLE_CONFIG": str(Path("ansible.cfg").absolute()),
        **variables,
        "LC_ALL": "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8",  # Ansible refuses others
    }
    os.execve(sys.executable, [sys.executable, "-m", "ansible", "playbook", *words], environment)


if __name__ == "__main__":
    main(*sys.argv[1:])
