"""systemd units of ours, and the code that they run at boot, when there is no controller."""

from __future__ import annotations

import ast
import inspect
import sys
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from ..core import commands
from .ledger import Ledger

HEADER = "# Written by Shorttail.\n"
_UNITS = "/etc/systemd/system"
_CODE = "/usr/local/lib/shorttail"
_PACKAGE = "shorttail_boot"
_OUR_ROOT = __name__.rsplit(".", 2)[0]


def _link(unit: str) -> str:
    return f"{_UNITS}/multi-user.target.wants/{unit}"


def reload() -> None:
    if Path("/run/systemd/system").is_dir():
        commands.must("Check systemd with `systemctl status`", "systemctl", "daemon-reload")


def reload_if_running(unit: str) -> None:
    if commands.system("systemctl", "is-active", unit).status == 0:
        commands.must(f"Read `journalctl -u {unit}`", "systemctl", "reload", unit)


def enable(ledger: Ledger, unit: str, text: str) -> bool:
    written = ledger.write(f"{_UNITS}/{unit}", HEADER + text)
    linked = ledger.link(_link(unit), f"{_UNITS}/{unit}")
    if (written or linked) and not ledger.check_mode:
        reload()
    return written or linked


def enable_theirs(ledger: Ledger, unit: str) -> None:
    """A package's unit, from the next boot on."""
    if commands.system("systemctl", "is-enabled", unit).status != 0:
        ledger.record("enabled", {unit: True})
        commands.must("Check the package that it comes from", "systemctl", "enable", unit)


def disable_theirs(ledger: Ledger) -> None:
    for unit in ledger.section("enabled"):
        if commands.system("systemctl", "is-enabled", unit).status == 0 and ledger.did(
            f"- {unit} at boot"
        ):
            commands.must("Disable it by hand", "systemctl", "disable", unit)
        ledger.forget("enabled", unit)


def withdraw(ledger: Ledger, unit: str) -> None:
    if f"{_UNITS}/{unit}" not in ledger.section("files"):
        return
    if not ledger.check_mode:
        # One that cannot stop, as when its module is in use, is still gone after the next boot.
        commands.system("systemctl", "stop", unit, seconds=120)
        commands.system("systemctl", "reset-failed", unit)
    ledger.withdraw(_link(unit))
    ledger.withdraw(f"{_UNITS}/{unit}")
    if not ledger.check_mode:
        reload()


def _with_imports(module: ModuleType, found: dict[str, ModuleType]) -> dict[str, ModuleType]:
    """By its source, since a constant that was imported does not know where it came from."""
    found[module.__name__] = module
    for each in ast.walk(ast.parse(inspect.getsource(module))):
        if isinstance(each, ast.ImportFrom) and each.level:
            base = resolve_name("." * each.level + (each.module or ""), module.__package__)
            for name in (base, *(f"{base}.{alias.name}" for alias in each.names)):
                other = sys.modules.get(name)
                if other and name not in found and not hasattr(other, "__path__"):
                    _with_imports(other, found)
    return found


def boot_program(ledger: Ledger, module: ModuleType) -> str:
    """Copies a module and what it imports to the node. Returns the unit's lines that run it."""
    short = module.__name__.rpartition(".")[2]
    directory = f"{_CODE}/{short}"  # a copy each, so that updating one cannot break another
    for name, each in _with_imports(module, {}).items():
        relative = name[len(_OUR_ROOT) :].replace(".", "/")
        ledger.write(f"{directory}/{_PACKAGE}{relative}.py", inspect.getsource(each))
    main = _PACKAGE + module.__name__[len(_OUR_ROOT) :]
    python = "/usr/bin/python3" if Path("/usr/bin/python3").exists() else sys.executable
    return f"WorkingDirectory={directory}\nExecStart={python} -B -E -s -m {main}\n"
