"""What the plan asks of a package tool, and what apt and dnf have in common."""

from __future__ import annotations

import abc
import fnmatch
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Iterable, TypedDict

from ..core import commands
from ..core.files import read_text
from ..core.refusal import Refusal
from ..core.text import some_of
from ..model.plan import PackageRequest
from ..model.version_table import Repository

LOG = commands.LOG_DIRECTORY / "packages.log"
_SECONDS_TO_RUN = 5400  # a driver's package compiles it, once for each kernel
_ENVIRONMENT = {
    "DEBIAN_FRONTEND": "noninteractive",
    "NEEDRESTART_SUSPEND": "1",  # restarting services is not ours to decide
    "LC_ALL": "C",
    "PATH": commands.SYSTEM_PATH,
    "COLUMNS": "300",
}


class PackageRecord(TypedDict, total=False):
    """What an index says of one file. A bundle's archives of packages carry it as JSON."""

    name: str
    version: str
    file: str
    size: int
    sha256: str
    kind: str  # as in a package URL
    control: str  # for apt. The rest is for dnf
    arch: str
    files: list[str]
    relations: dict[str, list[str]]


@dataclass
class Changes:
    install: dict[str, str] = field(default_factory=dict)
    remove: list[str] = field(default_factory=list)


def matching(names: Iterable[str], patterns: list[str]) -> list[str]:
    return [name for name in names if any(fnmatch.fnmatchcase(name, each) for each in patterns)]


def describe(verb: str, names: Iterable[str]) -> str:
    return f"{verb} {some_of(list(names), 4)}"


class Tool(abc.ABC):
    """With `scratch`, it works on copies of the repositories' settings and changes nothing."""

    LOCKED: ClassVar[re.Pattern[str]]

    def __init__(self, lock_seconds: float = 600, scratch: Path | None = None) -> None:
        self.lock_seconds = lock_seconds
        self.scratch = scratch
        self._transcript = ""

    def run(self, *command: str) -> commands.Outcome:
        """A fresh server is often still updating itself. Its lock is waited for, never removed."""
        end = time.monotonic() + self.lock_seconds
        while True:
            outcome = commands.run(command, _SECONDS_TO_RUN, _ENVIRONMENT)
            locked = outcome.status != 0 and self.LOCKED.search(outcome.output)
            if not locked or time.monotonic() > end:
                break
            time.sleep(2)
        if not self.scratch:
            self._transcript += f"$ {' '.join(command)}\n{outcome.output}"
            commands.keep_log(LOG, self._transcript)
        if locked:
            cause = f"Another package tool has held its lock for {self.lock_seconds:.0f} s ({commands.cause_in(outcome.output, 1)})"
            raise Refusal(cause, "Let it finish, then run this again")
        return outcome

    def must(self, what: str, remedy: str, *command: str) -> str:
        outcome = self.run(*command)
        if outcome.status != 0:
            # DKMS only names the file that holds the compiler's reason.
            for log in set(re.findall(r"/var/lib/dkms/\S+/make\.log", outcome.output)):
                reasons = re.findall(r"(?m)^.*error:.*\n", read_text(Path(log)) + "\n")
                outcome.output = "".join(reasons[:2]) + outcome.output
            raise commands.failure(what, outcome, remedy, None if self.scratch else LOG)
        return outcome.output

    @abc.abstractmethod
    def installed(self) -> dict[str, str]:
        """Each package's version, half installed ones included."""

    @abc.abstractmethod
    def missing(self, names: list[str]) -> list[str]:
        """A package that another provides counts as there: vendors' RDMA stacks do that."""

    @abc.abstractmethod
    def repositories(self) -> list[str]:
        """The URLs of those in use."""

    @abc.abstractmethod
    def settings(
        self, request: PackageRequest, armoured: dict[str, str], ours: list[str]
    ) -> dict[str, bytes]:
        """The files that the request needs. `armoured` has the keys; `ours` are files that we wrote."""

    @abc.abstractmethod
    def bundled_settings(self, request: PackageRequest) -> dict[str, bytes]:
        """The files that open a bundle's copies of the request's repositories to this node."""

    @abc.abstractmethod
    def refresh(self, request: PackageRequest) -> None:
        """Reads the repositories. Only a failure of the request's own is an error."""

    def check_signatures(self, request: PackageRequest) -> None:  # noqa: B027
        """Where `refresh` does not. Only with `scratch`."""

    def look_further(self, request: PackageRequest) -> None:  # noqa: B027
        """Until the next `refresh`, also where the headers of an older kernel may be."""

    def set_aside(self, names: list[str]) -> list[str]:
        """Those that the site has excluded, if the tool has had to be told to ignore that."""
        return []

    def companions(self, changes: Changes) -> dict[str, str]:
        """What those changes would break unless it moves too, though no dependency says so."""
        return {}

    @abc.abstractmethod
    def following_kernel(self) -> tuple[dict[str, str], list[str]]:
        """Packages that bring each later kernel's headers; failing those, the kernels to hold."""

    @abc.abstractmethod
    def simulate(
        self, request: PackageRequest, wanted: dict[str, str], remove: list[str]
    ) -> Changes: ...

    @abc.abstractmethod
    def apply(self, request: PackageRequest, wanted: dict[str, str], remove: list[str]) -> None: ...

    @abc.abstractmethod
    def download(
        self, request: PackageRequest, wanted: dict[str, str], into: Path
    ) -> dict[Path, str]:
        """As for a machine with nothing installed; and what has to move along with that on one like this.

        Returns the files that are new in `into`, each with a URL in its repository.
        """

    @abc.abstractmethod
    def record(self, package: Path) -> PackageRecord:
        """The file's `name` and `version`, and all else that an index says of it."""

    def siblings(self, needed: Iterable[str], sources: dict[str, str]) -> dict[str, str]:
        """The other installed packages that are built with these. `sources` has each installed one's source."""
        names = set(needed)
        shared = {sources[name] for name in names if name in sources}
        return {
            name: ""
            for name, source in sources.items()
            if source in shared and name not in names and self.available(name)
        }

    @abc.abstractmethod
    def available(self, name: str, within: Repository | None = None) -> list[str]:
        """Its versions in the repositories, or in one of them, newest first."""

    @abc.abstractmethod
    def held(self) -> list[str]: ...

    @abc.abstractmethod
    def hold(self, names: list[str], on: bool) -> None: ...

    @abc.abstractmethod
    def wait_until_free(self) -> None:
        """Also finishes what an earlier run left half done."""
