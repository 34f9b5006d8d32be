"""The variables of the OptiReduce authors' group_vars/all.yml.

Each is used where it fits the host. They are that project's defaults as often as they are anyone's
choice, so one that does not fit is explained and passed over, where ours would be refused.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Literal

from ..core.versions import is_within, numbers
from ..model.plan import GpuDriverPlan, RdmaPlan, ToolkitPlan
from .model import Host, Notes

_Ours = Literal[
    "mlnx_ofed_version", "cuda_driver_version", "cuda_toolkit_version", "cuda_cudnn_version"
]
# In the order in which they depend on each other.
VERSIONS: dict[str, _Ours] = {
    "ofed_version": "mlnx_ofed_version",
    "nvidia_version": "cuda_driver_version",
    "cuda_version": "cuda_toolkit_version",
    "cudnn_version": "cuda_cudnn_version",
}
_NOT_NEEDED = {
    "cuda_keyring_deb": "the repository's key is fetched and checked by its fingerprint",
    **dict.fromkeys(
        ("conda_version", "conda_installer", "conda_url"),
        "Anaconda's terms are not ours to accept, so the environment comes from conda-forge",
    ),
    **dict.fromkeys(
        ("os_distro", "os_version", "os_version_short", "os_arch"),
        "each node is asked for its system",
    ),
}
READ = [*VERSIONS, "python_version", "dpdk_version"]
NAMES = [*READ, *_NOT_NEEDED]
_REMEDY = "Remove it to silence this"


def adopt(
    host: Host,
    try_out: Callable[[Host, Notes], tuple[RdmaPlan, GpuDriverPlan, ToolkitPlan]],
    notes: Notes,
) -> Host:
    """`try_out` plans a host's drivers."""
    given = host.settings["original"]
    for theirs, ours in VERSIONS.items():
        value = str(given.get(theirs) or "").strip()
        if not value:
            continue
        settings = host.settings.copy()
        settings[ours] = value
        trial, without, with_it = replace(host, settings=settings), Notes(), Notes()
        old_rdma, old_driver, _ = try_out(host, without)
        rdma, driver, toolkit = try_out(trial, with_it)
        known = {cause for cause, _ in without.problems}
        causes = [cause for cause, _ in with_it.problems if cause not in known]
        causes += [
            cause.partition(", so")[0]
            for cause, _ in with_it.warnings.keys() - without.warnings.keys()
            if "does not know" in cause or "no ConnectX" in cause
        ]
        if host.settings[ours]:
            causes = [f"{ours} is set"]
        for before, after in ((old_rdma, rdma), (old_driver, driver)):
            if before["action"] != "install" and after["action"] == "install":
                causes.append(
                    f"a working one is installed, and is not replaced unless {ours} says so"
                )
        if theirs != "ofed_version" and driver["action"] == "none":
            causes = ["no GPU is in use here"]
        elif theirs == "cudnn_version" and toolkit["source"] != "nvidia":
            causes = ["the toolkit does not come from NVIDIA's repository"]
        if causes:
            notes.warn(host.name, f"{theirs} ({value}) cannot be used: {causes[0]}", _REMEDY)
        else:
            host = trial
    return host


def explain(host: Host, python: str, notes: Notes) -> None:
    given = host.settings["original"]
    for reason in dict.fromkeys(_NOT_NEEDED.values()):
        if names := [name for name in given if _NOT_NEEDED.get(name) == reason]:
            notes.warn(host.name, f"{', '.join(names)} cannot be used: {reason}", _REMEDY)
    if (setting := given.get("python_version")) and numbers(setting)[:2] != numbers(python):
        cause = f"python_version ({setting}) cannot be used: PyTorch is locked together with Python {python}"
        notes.warn(host.name, cause, _REMEDY)
    ours = host.table["sources"]["dpdk"]["version"]
    if (setting := given.get("dpdk_version")) and not is_within(ours, setting):
        cause = f"dpdk_version ({setting}) cannot be used: the patches are for DPDK {ours}"
        notes.warn(host.name, cause, _REMEDY)
