"""The vendors' builds of the RDMA stack: which there are for a host, and what speaks against each."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from ..core.versions import is_within, numbers
from ..model.hardware import MELLANOX
from ..model.version_table import Vendor, VersionTable
from .model import Host, Notes

VENDORS: tuple[Vendor, ...] = ("mlnx_ofed", "doca")
_VERSIONS = {
    "mlnx_ofed": re.compile(r"\d{1,2}\.\d{1,2}-\d+(\.\d+){3}"),
    "doca": re.compile(r"\d\.\d+\.\d+"),
}
INBOX_WORKS = "mlnx_ofed_stack: inbox"


@dataclass(frozen=True)
class Build:
    stack: Vendor
    version: str
    system: str  # as the vendor names it; empty if it has no such build
    known: bool = True

    @property
    def series(self) -> str:
        return ".".join(re.findall(r"\d+", self.version)[:2])


def cards(host: Host) -> list[str]:
    found = [nic["device"] for nic in host.facts["pci_nics"] if nic["vendor"] == MELLANOX]
    return list(
        dict.fromkeys(host.table["rdma"]["cards"].get(each, f"15b3:{each}") for each in found)
    )


def title_of(build: Build, table: VersionTable) -> str:
    return f"{table['rdma'][build.stack]['title']} {build.version}"


def _point_name(host: Host) -> str:
    own = host.system
    return (
        f"rhel{host.facts['point_release']}"
        if own["family"] == "rpm"
        else own.get("vendor_name", "")
    )


def _build(host: Host, stack: Vendor, version: str) -> Build:
    systems, point = host.table["rdma"][stack]["builds"].get(version), _point_name(host)
    major = host.system.get("vendor_name", "")
    if systems is None:
        # Debian's builds carry a point release in their name, and one serves all the others.
        names = [name for each in host.table["rdma"][stack]["builds"].values() for name in each]
        newest = max(
            (name for name in names if name.startswith(f"{major}.")), key=numbers, default=point
        )
        return Build(
            stack,
            version,
            major if stack == "doca" else newest if "debian" in major else point,
            known=False,
        )
    fitting = [name for name in systems if name in (point, major) or name.startswith(f"{point}.")]
    return Build(stack, version, fitting[0] if fitting else "")


def candidates(host: Host, stacks: list[Vendor]) -> list[Build]:
    builds = [
        _build(host, stack, version)
        for stack in stacks
        for version in sorted(host.table["rdma"][stack]["builds"], key=numbers, reverse=True)
    ]
    return [build for build in builds if build.system]


def url_of(build: Build, table: VersionTable, kind: Literal["url", "tarball"] = "url") -> str:
    url = table["rdma"][build.stack][kind].replace("{version}", build.version)
    return url.replace("{system}", build.system).rstrip("/")


def ofed_series(build: Build, table: VersionTable) -> str:
    """DOCA has numbers of its own, and an OFED inside."""
    series = table["rdma"][build.stack]["series"].get(build.series)
    return series["ofed"] if series else build.series


def conflicts(host: Host, build: Build) -> list[str]:
    title, facts = title_of(build, host.table), host.facts
    series = host.table["rdma"][build.stack]["series"].get(build.series)
    found = (
        []
        if build.system
        else [f"{title} has no build for {facts['system']} ({facts['point_release']})"]
    )
    if series and (
        too_new := [
            each
            for each in facts["kernels"]
            if numbers(each)[:2] > numbers(series["newest_kernel"])
        ]
    ):
        found.append(
            f"{title} is too old for kernel {too_new[0]}: it builds up to {series['newest_kernel']}"
        )
    if lacking := [
        card
        for card in cards(host)
        if card in host.table["rdma"]["inbox_only"] + (series["lacks"] if series else [])
    ]:
        found.append(f"{title} does not drive the {' or the '.join(lacking)}")
    if facts["security"]["rejects_own_modules"]:
        found.append(f"the kernel would reject {title}'s modules, which Secure Boot does not trust")
    others = [
        port["name"]
        for port in facts["ports"]
        if port["rdma_devices"]
        and port["driver"] != "mlx5_core"
        and port["name"] not in host.management_ports
        if not (port["driver"] or "").startswith("mlx4")
    ] + [name for name in facts["rdma"]["devices"] if name.startswith(("rxe", "siw"))]
    if others:
        found.append(f"{title} would take RDMA away from {', '.join(others)}, which is no ConnectX")
    ours = url_of(build, host.table).rpartition("/")[0].partition("://")[2]
    rivals = [
        url
        for url in facts["repositories"]
        if re.search("/repo/(mlnx_ofed|doca)/", url) and ours not in url
    ]
    if rivals and "rdma" not in facts["ledger"]["holds"] and not by_tarball(host):
        found.append(
            f"{title} would be mixed with packages from {rivals[0]}, which is among the node's sources"
        )
    return found


def what_works(host: Host) -> str:
    for build in candidates(host, host.system.get("rdma", [])):
        if not conflicts(host, build):
            return f"This works: mlnx_ofed_stack: {build.stack} with mlnx_ofed_version: {build.version}; so does {INBOX_WORKS}"
    return f"This works: {INBOX_WORKS}"


def by_tarball(host: Host) -> bool:
    method = host.settings["mlnx_ofed_method"]
    return bool(
        method == "tarball"
        or (
            method == "auto"
            and (host.settings["mlnx_ofed_tarball"] or host.settings["mlnx_ofed_sha256"])
        )
    )


def matches(installed: str, build: Build, table: VersionTable) -> bool:
    """From a repository, `ofed_info` leaves the last digit out. DOCA's names the OFED inside."""
    if build.stack == "mlnx_ofed":
        return numbers(installed)[:5] == numbers(build.version)[:5]
    series = table["rdma"]["doca"]["series"].get(build.series)
    return not series or is_within(installed, series["ofed"])


def asked_for(host: Host, notes: Notes) -> list[Build] | None:
    """The builds that would meet the host's settings. None if it has left the choice to us."""
    stack, version = host.settings["mlnx_ofed_stack"], host.settings["mlnx_ofed_version"]
    if stack == "auto" and not version and not by_tarball(host):
        return None
    named = [each for each in VENDORS if each == stack]
    stacks = named or list(VENDORS if version else VENDORS[:1])
    if not version:
        if not (builds := candidates(host, stacks)):
            title = host.table["rdma"][stacks[0]]["title"]
            notes.refuse(
                host.name,
                f"the table has no {title} for {host.facts['system']} ({host.facts['point_release']})",
                what_works(host),
            )
        return builds
    if series := [each for each in candidates(host, stacks) if each.series == version]:
        return series
    for each in stacks:
        if _VERSIONS[each].fullmatch(version):
            return [_build(host, each, version)]
    notes.refuse(
        host.name,
        f"mlnx_ofed_version is '{version}', which names no build for this host",
        what_works(host),
    )
    return []
