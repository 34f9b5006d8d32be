"""What it takes to install a vendor's build: the order, and any tarball."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from . import ofed_builds, system
from .model import Host, Notes
from .ofed_builds import Build

_SHA256 = re.compile(r"[0-9a-f]{64}")


def _tarball(
    host: Host, table: dict[str, Any], build: Build, flashes: bool, notes: Notes
) -> dict[str, Any] | None:
    if build.stack != "mlnx_ofed":
        notes.refuse(
            host.name,
            f"{ofed_builds.title_of(build, table)} has no tarball",
            "Set mlnx_ofed_method: repository",
        )
        return None
    published = table["rdma"]["mlnx_ofed"]["builds"].get(build.version, {}).get(build.system)
    sha256 = re.sub("^sha256:", "", host.settings["mlnx_ofed_sha256"].lower()) or published or ""
    if not _SHA256.fullmatch(sha256):
        cause = (
            f"mlnx_ofed_sha256 is '{sha256}', not 64 hexadecimal digits"
            if sha256
            else f"no hash is known for the tarball of {ofed_builds.title_of(build, table)}"
        )
        notes.refuse(
            host.name,
            cause,
            "Set mlnx_ofed_sha256 to the one on NVIDIA's download page, or set mlnx_ofed_method: repository",
        )
        return None
    options = ["--force", "--distro", build.system, "--upstream-libs"]
    options += (
        ["--force-dkms"]
        if system.entry(host, table)["family"] == "deb"
        else ["--add-kernel-support", "--skip-repo"]
    )
    options += [] if flashes else ["--without-fw-update"]
    name = f"{build.version}-{build.system}-{sha256[:8]}"
    place = host.settings["mlnx_ofed_tarball"] or ofed_builds.url_of(build, table, "tarball")
    return {
        "pin": {
            "version": name,
            "upstream": {
                "url": place if "://" in place else Path(place).absolute().as_uri(),
                "sha256": sha256,
            },
        },
        "sha256": sha256,
        "path": f"{host.settings['shorttail_work_dir'].rstrip('/')}/mlnx_ofed-{name}",
        "options": options,
    }


def install(host: Host, table: dict[str, Any], build: Build, notes: Notes) -> dict[str, Any]:
    family, vendor = system.entry(host, table)["family"], table["rdma"][build.stack]
    flashes = host.settings["mlnx_ofed_update_firmware"]
    order = system.module_order(host, table, "rdma")
    has_dkms = family == "deb" or vendor["rpm_modules"].endswith("dkms")
    order["hold"] = ["*mlnx-of*", "ofed-scripts", *table["rdma"]["packages"][family]]
    if not has_dkms:
        order.update(repositories=[], support=[each for each in order["support"] if each != "dkms"])
        order["hold"] += ["kernel", "kernel-core"]
        notes.warn(
            host.name,
            f"{ofed_builds.title_of(build, table)} has no DKMS here, so the kernel will be held at its version",
            "mlnx_ofed_stack: doca follows kernel updates",
        )
    tarball = _tarball(host, table, build, flashes, notes) if ofed_builds.by_tarball(host) else None
    if ofed_builds.by_tarball(host):
        order["support"] += system.packages(host, table, "ofed_installer")
    else:
        names = table["rdma"]["packages"][family] + (
            [vendor["rpm_modules"]] if family == "rpm" else []
        )
        flasher = [table["rdma"]["flasher"]]
        order["packages"] = dict.fromkeys(names + (flasher if flashes else []), "")
        order["forbidden"] = [] if flashes else flasher
        order["replaces"] = [
            "libib*",
            "librdmacm*",
            "rdma-core*",
            "infiniband-diags*",
            "python3-pyverbs",
            "libmlx*",
            "libefa*",
        ]
        order["repositories"] = [
            *order["repositories"],
            {
                "name": "rdma",
                "url": ofed_builds.url_of(build, table),
                "key": vendor["key"],
                "fingerprints": vendor["fingerprints"],
            },
        ]
    series = vendor["series"].get(build.series, {}).get("ofed", build.series)
    summary = f"{ofed_builds.title_of(build, table)} from its {'tarball' if ofed_builds.by_tarball(host) else 'repository'}"
    return step(
        "install",
        summary + (", updating the firmware" if flashes else ""),
        series,
        version=build.version,
        order=order,
        tarball=tarball,
        flashes=flashes,
    )


def step(action: str, summary: str, series: str | None, **more: Any) -> dict[str, Any]:
    blank: dict[str, Any] = {
        "version": "",
        "packages": [],
        "order": None,
        "tarball": None,
        "flashes": False,
    }
    return {"action": action, "summary": summary, "series": series, **blank, **more}
