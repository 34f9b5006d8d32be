"""Refuses an inventory of which Ansible would drop a part in silence."""

from __future__ import annotations

from pathlib import Path

from ansible import context
from ansible.inventory.manager import IGNORED

from ..module_utils.core.refusal import Refusal
from ..module_utils.plan import inventory
from ..plugin_utils import octals, variable_files
from ..plugin_utils.action import Action, Result


def _files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    inside = (each for each in sorted(source.iterdir()) if not IGNORED.search(each.name.encode()))
    return [path for each in inside for path in _files(each)]


def _check_file(path: Path, parsed: list[str]) -> None:
    if not path.exists():
        raise Refusal(f"The inventory {path} does not exist", "Correct its path")
    is_text = path.is_file() and not path.stat().st_mode & 0o100  # it may be a pipe, or a program
    if (
        is_text
        and variable_files.text_of(path).startswith("\ufeff")
        and path.suffix not in (".yml", ".yaml")
    ):
        raise Refusal(
            f"{path} begins with a byte-order mark, which Ansible misreads",
            "Save it as UTF-8 without one, or use make, which copes with it",
        )
    if str(path) not in parsed:
        raise Refusal(
            f"The inventory {path} cannot be read", "Correct what the warnings above name"
        )


class ActionModule(Action):
    def act(self, switches_suffice: bool = False) -> Result:
        parsed = self._task.get_variable_manager()._inventory._inventory.processed_sources
        groups = {name: self.group(name) for name in self.own.raw["groups"]}
        sources = map(str, self.own.raw["ansible_inventory_sources"])
        for source in (Path(each) for each in sources if Path(each).exists() or "," not in each):
            directory = source if source.is_dir() else source.parent
            if directory.is_dir():
                for warning in variable_files.check(
                    self._loader, directory, list(groups), groups["all"]
                ):
                    self._display.warning(warning)
            for path in _files(source):
                _check_file(path, parsed)
            octals.check_inventory(source)
        for given in context.CLIARGS.get("extra_vars", ()):
            octals.check_extra_variables(given)
        inventory.check(groups, self.own.get("ansible_limit"), self.in_limit, switches_suffice)
        return {}
