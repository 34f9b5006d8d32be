"""A request as a transaction: tried first in a dry run, then carried out whole or taken back."""

from __future__ import annotations

import contextlib
import re
import tempfile
from pathlib import Path
from typing import Callable, Iterable, Iterator

from ..core.files import read_text
from ..core.redaction import redact
from ..core.refusal import Refusal
from ..core.versions import is_within, upstream
from ..model.plan import DryRun, PackageRequest, empty_request
from ..system import kernel, offline
from ..system.ledger import Ledger
from . import kernels, keys, removal
from .apt import Apt
from .dnf import Dnf
from .model import Changes, Tool, matching

_ANY_HEADERS = re.compile(r"linux-(.*-)?headers-")
_DRIVER_VERSION = re.compile(r"[4-9]\d\d\.")


def tool(lock_seconds: float = 600, scratch: Path | None = None) -> Tool:
    is_debian = re.search(r"(?m)^ID(_LIKE)?=.*(debian|ubuntu)", read_text(Path("/etc/os-release")))
    return (Apt if is_debian else Dnf)(lock_seconds, scratch)


def judge(
    request: PackageRequest,
    changes: Changes,
    held_by_others: list[str],
    unpackaged: Iterable[str] = (),
) -> None:
    """`unpackaged` are kernels in use that no package holds. Debian's headers bring that package."""
    if coming := kernels.images(changes.install, unpackaged):
        listed = ", ".join(f"{name} {changes.install[name]}" for name in coming)
        cause = f"It would install a kernel ({listed}), which nobody asked for"
        raise Refusal(cause, "Update the kernel yourself and boot it, then run this again")
    touched = [*changes.install, *changes.remove]
    if held := [name for name in touched if name in held_by_others]:
        cause = f"It would change {', '.join(held)}, which someone has put on hold or excluded"
        raise Refusal(cause, "Release the hold, or keep the version that is installed")
    if unwanted := matching(changes.install, request["forbidden"]):
        cause = f"It would also bring {', '.join(unwanted)}, which nobody asked for"
        raise Refusal(cause, "Choose another source or version")
    if lost := sorted(set(changes.remove) - set(matching(changes.remove, request["replaces"]))):
        remedy = "Remove them yourself if they can go, or choose another source or version"
        raise Refusal(f"It would remove {', '.join(lost)}", remedy)
    if request["together"]:
        loose = matching(changes.install, request["together"].get("any_version", []))
        versions = {
            name: upstream(changes.install[name])
            for name in matching(changes.install, request["together"]["names"])
            if name not in loose and _DRIVER_VERSION.match(upstream(changes.install[name]))
        }
        wanted = request["together"]["version"]
        if len(set(versions.values())) > 1 or not all(
            is_within(each, wanted) for each in versions.values()
        ):
            by_version = {version: name for name, version in versions.items()}
            found = " and ".join(f"{name} {version}" for version, name in by_version.items())
            remedy = "Set cuda_driver_version to a full version that all of its packages have"
            raise Refusal(f"The repositories offer {found}, not one whole driver {wanted}", remedy)


def _settings(packages: Tool, ledger: Ledger, request: PackageRequest) -> dict[str, bytes]:
    if not request["name"]:
        return {}
    if offline.directory():  # it stands in for every repository
        return packages.bundled_settings(request)
    armoured = {each["name"]: keys.fetch(each) for each in request["repositories"]}
    return packages.settings(request, armoured, list(ledger.section("files")))


def _mode(path: str, content: bytes) -> int:
    """A mirror's URL may hold a password, which the package tool needs and nobody else."""
    text = content.decode("latin-1")
    return 0o600 if "keyrings" not in path and redact(text) != text else 0o644


def _earlier_driver(packages: Tool, request: PackageRequest) -> tuple[dict[str, str], list[str]]:
    """Its packages move along or go: a loose dependency would leave an old library behind."""
    if not request["together"] or not request["replaces"]:
        return {}, []
    version, installed = request["together"]["version"], packages.installed()
    moving, going = {}, []
    for name in matching(installed, request["together"]["names"]):
        found = upstream(installed[name])
        if _DRIVER_VERSION.match(found) and not is_within(found, version):
            offered = [
                each for each in packages.available(name) if is_within(upstream(each), version)
            ]
            if offered:
                moving[name] = offered[0]
            elif name not in request["together"]["any_version"]:
                going.append(name)
    return moving, going


def _from_their_vendor(packages: Tool, request: PackageRequest) -> dict[str, str]:
    """The distribution's may have a higher number, and is built against other libraries."""
    wanted = dict(request["packages"])
    for repository in (each for each in request["repositories"] if each.get("leads")):
        for name in (name for name in wanted if not wanted[name]):
            wanted[name] = next(iter(packages.available(name, repository)), "")
    return wanted


def _find_headers(packages: Tool, request: PackageRequest, wanted: dict[str, str]) -> None:
    def lacking() -> list[str]:
        return [
            "-".join(filter(None, (name, wanted[name])))
            for name in kernels.headers(wanted)
            if not any(wanted[name] in ("", each) for each in packages.available(name))
        ]

    if lacking():
        packages.look_further(request)
        if names := lacking():
            raise Refusal(
                f"No repository has {' or '.join(names)}, without which no driver can be built for that kernel",
                "Install and boot the distribution's current kernel, or add a repository that has it",
            )


def resolve(
    packages: Tool, ledger: Ledger, request: PackageRequest
) -> tuple[dict[str, str], Changes, list[str]]:
    """What to ask for, what would come of it, and the kernels that cannot be let to move."""
    packages.refresh(request)
    headers, to_hold = packages.following_kernel() if request["follows_kernel"] else ({}, [])
    missing = [
        name for name in packages.missing(request["support"]) if name not in request["packages"]
    ]
    wanted = {**_from_their_vendor(packages, request), **headers, **dict.fromkeys(missing, "")}
    _find_headers(packages, request, wanted)
    changes = packages.simulate(request, wanted, []) if wanted else Changes()
    if companions := packages.companions(changes):
        wanted.update(companions)
        changes = packages.simulate(request, wanted, [])
    moving, going = _earlier_driver(packages, request)
    if moving or going:
        wanted.update(
            {name: moving[name] for name in moving if name not in (*wanted, *changes.remove)}
        )
        changes = packages.simulate(request, wanted, going)
    ours = ledger.section("holds").get(request["name"], [])
    held = [name for name in packages.held() if name not in ours]
    excluded = packages.set_aside([*changes.install, *changes.remove])
    held += set(excluded) - {"kernel-headers", *kernels.headers(excluded)}
    images = " ".join(kernels.images(packages.installed()))
    judge(request, changes, held, [each for each in kernel.in_use() if each not in images])
    return wanted, changes, to_hold


@contextlib.contextmanager
def in_scratch(ledger: Ledger, request: PackageRequest) -> Iterator[Tool]:
    with tempfile.TemporaryDirectory(prefix="shorttail-", dir="/var/tmp") as scratch:
        packages = tool(scratch=Path(scratch))
        for path, content in _settings(packages, ledger, request).items():
            copy = Path(scratch + path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.touch(_mode(path, content))
            copy.write_bytes(content)
        yield packages


def dry_run(ledger: Ledger, request: PackageRequest) -> DryRun:
    try:
        with in_scratch(ledger, request) as packages:
            changes = resolve(packages, ledger, request)[1]
            packages.check_signatures(request)
    except Refusal as refusal:
        return {"cause": refusal.cause, "remedy": refusal.remedy}
    return {"install": changes.install, "remove": changes.remove}


def account_for(ledger: Ledger, before: dict[str, str], names: list[str]) -> None:
    ledger.remember("packages", {name: before.get(name) for name in names})


def hold(packages: Tool, ledger: Ledger, request: PackageRequest, images: list[str]) -> None:
    installed, held = packages.installed(), packages.held()
    ours = [name for name in ledger.section("holds").get(request["name"], []) if name in installed]
    # Only what we put there: the same pattern may fit something that the operator keeps current.
    patterns = [each for each in request["hold"] if "*" in each]
    fitting = matching(ledger.section("packages"), patterns)
    # NVIDIA's flavour of a kernel fits too. Were its headers held, the next one would get no driver.
    names = [
        *(name for name in fitting if not _ANY_HEADERS.match(name)),
        *(set(request["hold"]) - set(patterns)),
        *images,
    ]
    adding = sorted({name for name in (*names, *ours) if name in installed and name not in held})
    if ours or adding:
        ledger.record("holds", {request["name"]: sorted({*ours, *adding})})
    packages.hold(adding, True)


@contextlib.contextmanager
def taken_back_on_failure(
    packages: Tool, ledger: Ledger, name: str, paths: list[str], touched: Callable[[], list[str]]
) -> Iterator[None]:
    files, before, known = ledger.snapshot(paths), packages.installed(), ledger.section("packages")
    resumed = name in ledger.section("unfinished")
    ledger.record("unfinished", {name: True})
    try:
        yield
    except (Refusal, OSError) as failure:
        ledger.roll_back(files)
        refusal = failure if isinstance(failure, Refusal) else Refusal(str(failure), "Mend that")
        names = touched()
        try:
            removal.restore(packages, {each: before.get(each) for each in names}, exactly=True)
            packages.hold(
                [each for each in ledger.section("holds").get(name, []) if each in before], True
            )
        except Refusal as second:
            cause = f"{refusal.cause}. Taking it back failed too ({second.cause})"
            remedy = "Mend the package tool, then run `make uninstall`"
            raise Refusal(cause, remedy, refusal.log) from None
        ledger.forget("packages", *(each for each in names if each not in known))
        if not resumed:
            ledger.forget("unfinished", name)
        remedy = f"The node is as it was. {refusal.remedy}"
        raise Refusal(refusal.cause, remedy, refusal.log) from None
    ledger.forget("unfinished", name)


def carry_out(
    ledger: Ledger,
    request: PackageRequest,
    lock_seconds: float,
    finish: Callable[[], None] = lambda: None,
    also_touched: Callable[[], list[str]] = list,
) -> None:
    """`finish` is part of the transaction: if it fails, the packages go again."""
    packages = tool(lock_seconds)
    if ledger.check_mode:
        for name in (*packages.missing(request["support"]), *request["packages"]):
            ledger.did(f"+ {name} {request['packages'].get(name, '')}".rstrip())
        return
    packages.wait_until_free()
    settings = _settings(packages, ledger, request)
    touched: list[str] = []
    with taken_back_on_failure(
        packages,
        ledger,
        request["name"] or "packages",
        list(settings),
        lambda: touched + also_touched(),
    ):
        for path, content in settings.items():
            ledger.write(path, content, _mode(path, content))
        wanted, changes, images = resolve(packages, ledger, request)
        touched += [*changes.install, *changes.remove]
        account_for(ledger, packages.installed(), touched)
        if touched:
            packages.apply(request, wanted, changes.remove if request["together"] else [])
        ledger.changes += [f"+ {name} {version}" for name, version in changes.install.items()]
        ledger.changes += [f"- {name}" for name in changes.remove]
        finish()
        if request["name"]:
            hold(packages, ledger, request, images)


def ensure(ledger: Ledger, names: list[str], components: list[str], lock_seconds: float) -> None:
    """The distribution's own packages. None is removed for them, and no service is restarted."""
    if names and tool().missing(names):
        request: PackageRequest = {**empty_request(), "support": names, "components": components}
        carry_out(ledger, request, lock_seconds)
