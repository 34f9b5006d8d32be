"""What it takes to install a vendor's build: the request, and any tarball."""

from __future__ import annotations

import re
from pathlib import Path

from ..model.plan import RdmaPlan, Tarball
from . import ofed_builds, system
from .model import Host, Notes
from .ofed_builds import Build

_SHA256 = re.compile(r"[0-9a-f]{64}")
_REPLACED = (
    "libib*",
    "librdmacm*",
    "rdma-core*",
    "infiniband-diags*",
    "python3-pyverbs",
    "libmlx*",
    "libefa*",
)


def _tarball(host: Host, build: Build, flashes: bool, notes: Notes) -> Tarball | None:
    if build.stack != "mlnx_ofed":
        notes.refuse(
            host.name,
            f"{ofed_builds.title_of(build, host.table)} has no tarball",
            "Set mlnx_ofed_method: repository",
        )
        return None
    published = host.table["rdma"]["mlnx_ofed"]["builds"].get(build.version, {}).get(build.system)
    sha256 = re.sub("^sha256:", "", host.settings["mlnx_ofed_sha256"].lower()) or published or ""
    if not _SHA256.fullmatch(sha256):
        cause = (
            f"mlnx_ofed_sha256 is '{sha256}', not 64 hexadecimal digits"
            if sha256
            else f"no hash is known for the tarball of {ofed_builds.title_of(build, host.table)}"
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
        if host.system["family"] == "deb"
        else ["--add-kernel-support", "--skip-repo"]
    )
    options += [] if flashes else ["--without-fw-update"]
    name = f"{build.version}-{build.system}-{sha256[:8]}"
    place = host.settings["mlnx_ofed_tarball"] or ofed_builds.url_of(build, host.table, "tarball")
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


def install(host: Host, build: Build, notes: Notes) -> RdmaPlan:
    family, vendor = host.system["family"], host.table["rdma"][build.stack]
    flashes = host.settings["mlnx_ofed_update_firmware"]
    request = system.module_request(host, "rdma")
    has_dkms = family == "deb" or vendor["rpm_modules"].endswith("dkms")
    request["hold"] = ["*mlnx-of*", "ofed-scripts", *host.table["rdma"]["packages"][family]]
    if not has_dkms:
        request["repositories"] = []
        request["support"] = [each for each in request["support"] if each != "dkms"]
        request["hold"] += ["kernel", "kernel-core"]
        notes.warn(
            host.name,
            f"{ofed_builds.title_of(build, host.table)} has no DKMS here, so the kernel will be held at its version",
            "mlnx_ofed_stack: doca follows kernel updates",
        )
    tarball = _tarball(host, build, flashes, notes) if ofed_builds.by_tarball(host) else None
    if ofed_builds.by_tarball(host):
        request["support"] += system.packages(host, "ofed_installer")
    else:
        names = host.table["rdma"]["packages"][family] + (
            [vendor["rpm_modules"]] if family == "rpm" else []
        )
        flasher = [host.table["rdma"]["flasher"]]
        request["packages"] = dict.fromkeys(names + (flasher if flashes else []), "")
        request["forbidden"] = [] if flashes else flasher
        request["replaces"] = list(_REPLACED)
        request["repositories"] = [
            *request["repositories"],
            {
                "name": "rdma",
                "url": ofed_builds.url_of(build, host.table),
                "key": vendor["key"],
                "fingerprints": vendor["fingerprints"],
            },
        ]
    summary = f"{ofed_builds.title_of(build, host.table)} from its {'tarball' if ofed_builds.by_tarball(host) else 'repository'}"
    return {
        "action": "install",
        "summary": summary + (", updating the firmware" if flashes else ""),
        "series": ofed_builds.ofed_series(build, host.table),
        "version": build.version,
        "packages": [],
        "request": request,
        "tarball": tarball,
        "flashes": flashes,
    }
