"""Whether a host needs the CUDA Hadamard kernel, and for which GPUs."""

from __future__ import annotations

from . import gpus
from .model import Host, Notes

_OR_OPT_OUT = "or set cuda_gpus: off to train on the CPU alone"


def gpu_use(host: Host) -> str:
    """`required`, `off`, or `absent` on a host with no GPU."""
    if not gpus.are_present(host):
        return "absent"
    return "required" if host.settings["hadamard_gpu"] and gpus.are_used(host) else "off"


def architectures(host: Host) -> list[int]:
    """A GPU that nvcc does not know gets the nearest older one, whose PTX the driver compiles."""
    known = host.table["hadamard"]["architectures"]
    usable = [
        own for own in gpus.architectures(host) if own >= min(known) and gpu_use(host) == "required"
    ]
    return sorted({max(each for each in known if each <= own) for own in usable})


def check_gpus(host: Host, notes: Notes) -> None:
    """For a run that does not install the driver itself."""
    if gpu_use(host) != "required":
        return
    driver, limits = host.facts["gpu_driver"], host.table["hadamard"]
    install = f"Run `make cuda-only` for driver {limits['driver']} or later, {_OR_OPT_OUT}"
    if "error" in driver:
        cause = f"it has an NVIDIA GPU, but no driver for the Hadamard kernel ({driver['error']})"
        notes.refuse(host.name, cause, install)
        return
    if int(driver["version"].split(".")[0]) < limits["driver"]:
        cause = f"its NVIDIA driver {driver['version']} is too old for the Hadamard kernel"
        notes.refuse(host.name, cause, install)
    oldest, least = min(gpus.architectures(host)), min(limits["architectures"])
    if oldest < least:
        cause = f"it has a GPU of compute capability {oldest / 10}, and the Hadamard kernel needs {least / 10}"
        notes.refuse(host.name, cause, f"Use a newer GPU, {_OR_OPT_OUT}")
