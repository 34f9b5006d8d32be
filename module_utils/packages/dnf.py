"""Rocky, Alma and Red Hat Enterprise Linux."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from ..core import commands
from ..core.downloads import Unavailable, download
from ..core.files import read_text
from ..core.refusal import Refusal
from ..core.versions import numbers, upstream
from ..model.plan import PackageRequest, empty_request
from ..model.version_table import Repository
from ..system import offline
from ..system.units import HEADER
from . import dnf_sources, keys
from .dnf_sources import DIRECTORY, configured, in_use, own_name
from .model import LOG, Changes, PackageRecord, Tool, describe, matching

_KEYS = "/etc/pki/rpm-gpg/RPM-GPG-KEY-"
_LOCK_LIST = Path("/etc/dnf/plugins/versionlock.list")
_VERSION = "%|EPOCH?{%{EPOCH}:}:{}|%{VERSION}-%{RELEASE}"
_REMEDY = "Check that the node reaches its package mirror, and that `dnf check` is content"
_HEADING = re.compile(
    r"(?m)^(Installing|Upgrading|Downgrading|Reinstalling|Removing|Skipping|Enabling).*:$"
)
_ROW = re.compile(r"(?m)^ (\S+)\s+(?:x86_64|aarch64|noarch)\s+(\S+)")
_ORIGIN = re.compile(r"(?m)^ (\S+)\s+(?:x86_64|aarch64|noarch)\s+\S+\s+(\S+)")
_CORE = re.compile(r"(kernel(?:-64k|-debug)?)-core")
_OPENSSL, _OPENSSH = "openssl-libs", ("openssh-server", "openssh-clients")
_RELATIONS = {
    "provides": "PROVIDE",
    "requires": "REQUIRE",
    "conflicts": "CONFLICT",
    "obsoletes": "OBSOLETE",
}
_REPLACED = re.compile(r"(?m)^\s+replacing\s+(\S+)\.(?:x86_64|aarch64|noarch)\s")


def parse_simulation(output: str) -> Changes:
    """A long name pushes the rest of its row onto the next line."""
    changes = Changes()
    parts = _HEADING.split(output.partition("\nTransaction Summary")[0])
    for heading, rows in zip(parts[1::2], parts[2::2]):
        if heading == "Removing":
            changes.remove += [name for name, _ in _ROW.findall(rows)]
        elif heading not in ("Skipping", "Enabling"):
            changes.install.update(_ROW.findall(rows))
            changes.remove += _REPLACED.findall(rows)
    changes.remove = [name for name in changes.remove if name not in changes.install]
    return changes


class Dnf(Tool):
    LOCKED = re.compile(
        r"metadata already locked|locked by another|Could not (obtain|run) transaction lock|transaction lock on"
    )

    def __init__(self, lock_seconds: float = 600, scratch: Path | None = None) -> None:
        super().__init__(lock_seconds, scratch)
        # dnf would otherwise wait for its lock without end.
        settings = [
            "exit_on_lock=true",
            "install_weak_deps=false",
            "clean_requirements_on_remove=false",
        ]
        if scratch:
            (scratch / DIRECTORY).mkdir(parents=True)
            for each in Path("/", DIRECTORY).glob("*.repo"):
                shutil.copy2(each, scratch / DIRECTORY)
            settings += [f"cachedir={scratch}/cache", f"logdir={scratch}"]
        self._own = (scratch or Path("/")) / DIRECTORY
        self._bundled = (place := offline.directory()) and place / offline.DNF_REPOSITORIES
        if scratch or self._bundled:
            settings.append(f"reposdir={self._bundled or self._own}")
        self._options = [f"--setopt={each}" for each in settings]
        self._options += ["--disableplugin=subscription-manager"] if self._bundled else []
        self._for_request: list[str] = []
        # Sites keep their kernel with `exclude=kernel*`, which also hides what a compiler needs.
        excluded = dnf_sources.excluded_everywhere()
        self._excluded = excluded if matching(["kernel-headers", "kernel-devel"], excluded) else []
        self._options += ["--disableexcludes=main"] if self._excluded else []

    def _dnf(self, request: PackageRequest) -> list[str]:
        if self._bundled:
            names = configured([], self._bundled)
            further = [name for name in names if (self._own / f"{name}.repo").exists()]
        else:
            names, wanted = configured([]), request["components"]
            further = [name for name in names if any(re.fullmatch(each, name) for each in wanted)]
        words = ["dnf", *self._options, *(f"--enablerepo={name}" for name in further)]
        words += self._for_request
        return [*words, "--disableplugin=versionlock"] if request["name"] else words

    def _name(self, repository: Repository) -> str:
        """Ours, unless the node has its own entry for it."""
        if self._bundled or own_name(repository) in configured([], self._own):
            return own_name(repository)
        return dnf_sources.sites_name(repository, in_use([])) or own_name(repository)

    def installed(self) -> dict[str, str]:
        command = ("rpm", "--query", "--all", f"--queryformat=%{{NAME}}\\t{_VERSION}\\n")
        rows = re.findall(
            r"(?m)^(\S+)\t(\S+)$", commands.must("Repair the package database", *command)
        )
        return dict(
            sorted((row for row in rows if row[0] != "gpg-pubkey"), key=lambda row: numbers(row[1]))
        )

    def missing(self, names: list[str]) -> list[str]:
        def is_absent(name: str) -> bool:
            ways = ((), ("--whatprovides",))
            return all(commands.system("rpm", "--query", *how, name).status for how in ways)

        return list(filter(is_absent, dict.fromkeys(names)))

    def repositories(self) -> list[str]:
        return [url for url in in_use([]).values() if url]

    def settings(
        self, request: PackageRequest, armoured: dict[str, str], ours: list[str]
    ) -> dict[str, bytes]:
        theirs, files = in_use(ours), {}
        for repository in request["repositories"]:
            if not dnf_sources.sites_name(repository, theirs):
                key = f"{_KEYS}{own_name(repository)}"
                text = dnf_sources.section(repository, f"{self.scratch or ''}{key}")
                files[key] = armoured[repository["name"]].encode()
                files[f"/{DIRECTORY}/{own_name(repository)}.repo"] = (HEADER + text).encode()
        return files

    def bundled_settings(self, request: PackageRequest) -> dict[str, bytes]:
        text = f"{HEADER}# While this file is here, this node takes that repository's packages from a bundle.\n"
        return {
            f"/{DIRECTORY}/shorttail-{each['name']}.repo": text.encode()
            for each in request["repositories"]
        }

    def refresh(self, request: PackageRequest) -> None:
        """A site's entry for a vendor gets our rules on the command line, and its file stays as it is."""
        known = configured([], self._bundled or self._own)
        self._for_request = [
            f"--setopt={name}.{field}={value}"
            for each in request["repositories"]
            if (name := self._name(each)) in known
            for field, value in dnf_sources.rules(each, dnf_sources.excludes(known[name])).items()
            if value
        ]
        remedy = "Check the version and the node's network, or name a mirror in shorttail_versions"
        command = (*self._dnf(request), "--assumeyes", "makecache", "--refresh")
        self.must("Reading the repositories", remedy, *command)

    def look_further(self, request: PackageRequest) -> None:
        spares = [
            each for each in request["repositories"] if each.get("spare") and not self._bundled
        ]
        self._for_request += [f"--enablerepo={self._name(each)}" for each in spares]

    def set_aside(self, names: list[str]) -> list[str]:
        return matching(names, self._excluded)

    def check_signatures(self, request: PackageRequest) -> None:
        """dnf signs packages and not the index, so the smallest package stands for the others."""
        assert self.scratch
        for repository in request["repositories"]:
            key = Path(f"{self.scratch}{_KEYS}{own_name(repository)}")
            if repository.get("spare") or not key.exists():
                continue
            own, shown = f"--repo={own_name(repository)}", "%{downloadsize} %{name}-%{evr}.%{arch}"
            query = ["dnf", *self._options, "--disableplugin=versionlock", own]
            listed = self.run(*query, "--quiet", "repoquery", f"--queryformat={shown}").output
            rows = re.findall(r"(?m)^(\d+) (\S+)$", listed)
            if not rows:
                continue  # what is lacking is named when the request is resolved
            name = min(rows, key=lambda row: int(row[0]))[1]
            located = self.run(*query, "--quiet", "repoquery", "--location", name).output
            package = self.scratch / "sample.rpm"
            try:
                download("".join(re.findall(r"(?m)^\w+://\S+$", located)[:1]), package)
            except Unavailable as reason:
                raise Refusal(f"{name} cannot be fetched ({reason})", _REMEDY) from None
            rpmkeys = ("rpmkeys", f"--dbpath={self.scratch}/keys-{repository['name']}")
            commands.system(*rpmkeys, "--import", str(key))
            checked = commands.system(*rpmkeys, "--checksig", "--verbose", str(package))
            if checked.status != 0 or "Signature" not in checked.output:
                cause = f"{name} is not signed with the key {repository['key']}"
                raise Refusal(cause, keys.remedy(repository))

    def companions(self, changes: Changes) -> dict[str, str]:
        """kernel-devel needs openssl-devel, which brings today's OpenSSL to a node that is behind.

        Its OpenSSH would then stop with "OpenSSL version mismatch", and nobody could log in.
        """
        if not (coming := changes.install.get(_OPENSSL)):
            return {}
        installed = self.installed()
        if numbers(upstream(installed.get(_OPENSSL, coming)))[:2] == numbers(upstream(coming))[:2]:
            return {}
        names = [name for name in _OPENSSH if name in installed and name not in changes.install]
        newest = {name: next(iter(self.available(name)), "") for name in names}
        for name in (name for name in names if numbers(newest[name]) <= numbers(installed[name])):
            cause = f"It would update OpenSSL to {upstream(coming)}, which may stop SSH, and no newer {name} is on offer"
            remedy = (
                f"Run `dnf upgrade {_OPENSSL} {name}` yourself, and check that you can still log in"
            )
            raise Refusal(cause, remedy)
        return newest

    def following_kernel(self) -> tuple[dict[str, str], list[str]]:
        """dkms needs each of these, and each needs the kernel of its own version.

        Left to itself, dnf would take the newest, and so install a kernel without its modules.
        """
        installed = self.installed()
        cores = filter(None, map(_CORE.fullmatch, installed))
        wanted = {f"{core[1]}-devel-matched": installed[core[0]] for core in cores}
        return {name: wanted[name] for name in wanted if name not in installed}, []

    def _commands(
        self, request: PackageRequest, wanted: dict[str, str], remove: list[str]
    ) -> list[list[str]]:
        names = [f"{name}-{version}" if version else name for name, version in wanted.items()]
        erasing = ["--allowerasing"] if request["name"] else []
        steps = [["install", *erasing, "--best", *names]] if wanted else []
        steps += [["remove", *remove]] if remove else []
        return [[*self._dnf(request), *step] for step in steps]

    def simulate(
        self, request: PackageRequest, wanted: dict[str, str], remove: list[str]
    ) -> Changes:
        changes = Changes()
        for command in self._commands(request, wanted, remove):
            outcome = self.run(*command, "--assumeno")
            if outcome.status != 0 and "Operation aborted" not in outcome.output:
                found = re.findall(r"(?m)^(?:Error: \S|No match| +Problem| +- ).*", outcome.output)
                outcome.output = "\n".join(f"E: {line.strip()}" for line in found) or outcome.output
                what = describe("Finding", wanted or remove)
                raise commands.failure(what, outcome, _REMEDY, None if self.scratch else LOG)
            step = parse_simulation(outcome.output)
            changes.install.update(step.install)
            changes.remove += step.remove
        return changes

    def apply(self, request: PackageRequest, wanted: dict[str, str], remove: list[str]) -> None:
        what = describe("Installing" if wanted else "Removing", wanted or remove)
        for command in self._commands(request, wanted, remove):
            self.must(what, _REMEDY, *command, "--assumeyes")

    def download(
        self, request: PackageRequest, wanted: dict[str, str], into: Path
    ) -> dict[Path, str]:
        """dnf checks the signatures too, and keeps the keys in the empty root."""
        assert self.scratch
        release = dnf_sources.release()
        bare = [
            *("--assumeyes", "--downloadonly", f"--destdir={into}", f"--releasever={release}"),
            f"--installroot={self.scratch}/root",
            "--setopt=varsdir=/etc/dnf/vars",
            f"--setopt=module_platform_id=platform:el{release.partition('.')[0]}",
        ]

        def fetch(names: dict[str, str], options: list[str] = bare) -> dict[str, str]:
            outputs = (
                self.must(describe("Downloading", names), _REMEDY, *command, *options)
                for command in self._commands(request, names, [])
            )
            return dict(_ORIGIN.findall("".join(outputs)))

        # In an empty root, these would need their kernel, which may be in no repository any more.
        matched = {name: wanted[name] for name in matching(wanted, ["kernel*-devel-matched"])}
        before = set(into.glob("*.rpm"))
        origins = fetch({name: wanted[name] for name in wanted if name not in matched})
        listed = commands.must(
            _REMEDY, "rpm", "--query", "--all", "--queryformat=%{NAME} %{SOURCERPM}\\n"
        )
        sources = dict(re.findall(r"(?m)^(\S+) (\S+\.rpm)$", listed))
        siblings = self.siblings(origins, sources)
        siblings = {name: "" for name in siblings if not name.startswith("kernel")}
        origins = {**fetch(siblings), **fetch(matched, bare[:3]), **origins}
        urls = in_use([], self._own)
        return {
            path: f"{urls.get(origins[self.record(path)['name']], '')}/"
            for path in sorted(set(into.glob("*.rpm")) - before)
        }

    def record(self, package: Path) -> PackageRecord:
        lines = [
            f"name\\t%{{NAME}}\\narch\\t%{{ARCH}}\\nversion\\t{_VERSION}\\n[files\\t%{{FILENAMES}}\\n]"
        ]
        lines += [f"[{kind}\\t%{{{tag}NEVRS}}\\n]" for kind, tag in _RELATIONS.items()]
        command = ("rpm", "--query", "--nosignature", f"--queryformat={''.join(lines)}")
        output = commands.must(_REMEDY, *command, "--package", str(package))
        found: dict[str, list[str]] = {}
        for kind, value in re.findall(r"(?m)^(\w+)\t(.*)", output):
            found.setdefault(kind, []).append(value)
        return {
            "name": found["name"][0],
            "arch": found["arch"][0],
            "version": found["version"][0],
            "files": found.get("files", []),
            "relations": {kind: found[kind] for kind in _RELATIONS if kind in found},
        }

    def available(self, name: str, within: Repository | None = None) -> list[str]:
        """`name` may have a version and an architecture, as that of a kernel's headers does."""
        shown = "%{name} %{evr} %{arch} %{repoid}"
        query = ("--quiet", "repoquery", "--available", f"--queryformat={shown}", name)
        output = self.run(*self._dnf(empty_request("any")), *query).output
        versions = {
            version
            for own, version, arch, origin in re.findall(r"(?m)^(\S+) (\S+) (\S+) (\S+)$", output)
            if name in (own, f"{own}-{version}", f"{own}-{version}.{arch}") and arch != "src"
            if not within or origin == self._name(within)
        }
        return sorted(versions, key=numbers, reverse=True)

    def held(self) -> list[str]:
        return re.findall(r"(?m)^([^#!\s]\S*)-\d+:", read_text(_LOCK_LIST))

    def hold(self, names: list[str], on: bool) -> None:
        if names:
            command = ("dnf", *self._options, "--disablerepo=*", "versionlock")
            self.must("dnf versionlock", _REMEDY, *command, "add" if on else "delete", *names)

    def wait_until_free(self) -> None:
        self.run("dnf", *self._options, "--disablerepo=*", "--assumeno", "check", "--duplicates")
