"""The vendors' builds of the RDMA stack: which there are for a host, and what speaks against each."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from ..core.versions import is_within, numbers
from ..model.hardware import MELLANOX
from . import system
from .model import Host, Notes

VENDORS = ("mlnx_ofed", "doca")
_VERSIONS = {
    "mlnx_ofed": re.compile(r"\d{1,2}\.\d{1,2}-\d+(\.\d+){3}"),
    "doca": re.compile(r"\d\.\d+\.\d+"),
}
INBOX_WORKS = "mlnx_ofed_stack: inbox"


@dataclass(frozen=True)
class Build:
    stack: str
    version: str
    system: str  # in the vendor's spelling; empty if it has no such build
    known: bool = True

    @property
    def series(self) -> str:
        return ".".join(re.findall(r"\d+", self.version)[:2])


def cards(host: Host, table: dict[str, Any]) -> list[str]:
    found = [nic["device"] for nic in host.facts["pci_nics"] if nic["vendor"] == MELLANOX]
    return list(dict.fromkeys(table["rdma"]["cards"].get(each, f"15b3:{each}") for each in found))


def title_of(build: Build, table: dict[str, Any]) -> str:
    return f"{table['rdma'][build.stack]['title']} {build.version}"


def _point_name(host: Host, table: dict[str, Any]) -> str:
    own = system.entry(host, table)
    return (
        f"rhel{host.facts['point_release']}"
        if own["family"] == "rpm"
        else str(own.get("vendor_name", ""))
    )


def _build(host: Host, table: dict[str, Any], stack: str, version: str) -> Build:
    systems, point = table["rdma"][stack]["builds"].get(version), _point_name(host, table)
    major = system.entry(host, table).get("vendor_name", "")
    if systems is None:
        # Debian's builds carry a point release in their name, and one serves all the others.
        names = [name for each in table["rdma"][stack]["builds"].values() for name in each]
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


def candidates(host: Host, table: dict[str, Any], stacks: list[str]) -> list[Build]:
    builds = [
        _build(host, table, stack, version)
        for stack in stacks
        for version in sorted(table["rdma"][stack]["builds"], key=numbers, reverse=True)
    ]
    return [build for build in builds if build.system]


def url_of(build: Build, table: dict[str, Any], kind: str = "url") -> str:
    template: str = table["rdma"][build.stack][kind]
    return (
        template.replace("{version}", build.version).replace("{system}", build.system).rstrip("/")
    )


def conflicts(host: Host, table: dict[str, Any], build: Build) -> list[str]:
    title, facts = title_of(build, table), host.facts
    series = table["rdma"][build.stack]["series"].get(build.series, {})
    found = (
        []
        if build.system
        else [f"{title} has no build for {facts['system']} ({facts['point_release']})"]
    )
    if too_new := [
        each
        for each in facts["kernels"]
        if series and numbers(each)[:2] > numbers(series["newest_kernel"])
    ]:
        found.append(
            f"{title} is too old for kernel {too_new[0]}: it builds up to {series['newest_kernel']}"
        )
    if lacking := [
        card
        for card in cards(host, table)
        if card in table["rdma"]["inbox_only"] + series.get("lacks", [])
    ]:
        found.append(f"{title} does not drive the {' or the '.join(lacking)}")
    if facts["security"]["rejects_own_modules"]:
        found.append(f"the kernel would reject {title}'s modules, which Secure Boot does not trust")
    others = [
        port["name"]
        for port in facts["ports"]
        if port["rdma_devices"]
        and port["driver"] != "mlx5_core"
        and port["name"] not in host.management_ports()
        if not port["driver"].startswith("mlx4")
    ] + [name for name in facts["rdma"]["devices"] if name.startswith(("rxe", "siw"))]
    if others:
        found.append(f"{title} would take RDMA away from {', '.join(others)}, which is no ConnectX")
    ours = url_of(build, table).rpartition("/")[0].partition("://")[2]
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


def what_works(host: Host, table: dict[str, Any]) -> str:
    for build in candidates(host, table, list(system.entry(host, table).get("rdma", []))):
        if not conflicts(host, table, build):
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


def matches(installed: str, build: Build, table: dict[str, Any]) -> bool:
    """From a repository, `ofed_info` leaves the last digit out. DOCA's names the OFED inside."""
    if build.stack == "mlnx_ofed":
        return numbers(installed)[:5] == numbers(build.version)[:5]
    series = table["rdma"]["doca"]["series"].get(build.series)
    return not series or is_within(installed, series["ofed"])


def asked_for(host: Host, table: dict[str, Any], notes: Notes) -> list[Build] | None:
    """The builds that would meet the host's wishes. None if it has left the choice to us."""
    stack, version = host.settings["mlnx_ofed_stack"], host.settings["mlnx_ofed_version"]
    if stack == "auto" and not version and not by_tarball(host):
        return None
    stacks = [stack] if stack != "auto" else list(VENDORS) if version else ["mlnx_ofed"]
    if not version:
        if not (builds := candidates(host, table, stacks)):
            title = table["rdma"][stacks[0]]["title"]
            notes.refuse(
                host.name,
                f"the table has no {title} for {host.facts['system']} ({host.facts['point_release']})",
                what_works(host, table),
            )
        return builds
    if series := [each for each in candidates(host, table, stacks) if each.series == version]:
        return series
    for each in stacks:
        if _VERSIONS[each].fullmatch(version):
            return [_build(host, table, each, version)]
    notes.refuse(
        host.name,
        f"mlnx_ofed_version is '{version}', which names no build for this host",
        what_works(host, table),
    )
    return []
