"""Keeps an earlier pass from outliving a run that breaks off."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from . import judge, render

_ASIDE = ".last-pass"
_FILES = ("report.json", "report.html", "junit.xml", "probes.jsonl", "fabric.json")


def says_pass(directory: Path) -> bool:
    try:
        with (directory / "report.json").open("rb") as report:
            return bool(re.search(rb'"verdict":\s*"pass"', report.read(200)))  # it may be large
    except FileNotFoundError:
        return False


def withdraw(directory: Path) -> None:
    """Before a proof."""
    shutil.rmtree(directory / _ASIDE, ignore_errors=True)
    render.write(judge.unfinished(), directory)


def set_aside(directory: Path) -> None:
    """Before a change to the cluster. Any other report is left as it is."""
    shutil.rmtree(directory / _ASIDE, ignore_errors=True)
    if says_pass(directory):
        (directory / _ASIDE).mkdir()
        for name in (name for name in _FILES if (directory / name).exists()):
            (directory / name).replace(directory / _ASIDE / name)
        render.write(judge.unfinished("Run `make verify`"), directory)


def restore(directory: Path) -> None:
    """After a change that has ended well."""
    for path in sorted((directory / _ASIDE).glob("*")):
        path.replace(directory / path.name)
    shutil.rmtree(directory / _ASIDE, ignore_errors=True)
