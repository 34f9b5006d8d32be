"""Which CUDA toolkit and cuDNN a host gets. PyTorch brings its own, so these are for the user's builds."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..core.versions import is_within, numbers
from ..model.plan import GpuDriverPlan, PackageRequest, ToolkitPlan, empty_request
from . import driver_offers, driver_packages, gpus, system
from .model import Host, Notes

REQUEST = "cuda-toolkit"
SOURCES = {
    "nvidia": "NVIDIA's repository",
    "conda-forge": "conda-forge",
    "distribution": "the distribution",
}
_DRIVER_PACKAGES = [
    "cuda-drivers*",
    "libcuda1",
    "*nvidia*dkms*",
    "nvidia-driver*",
    "libnvidia-compute*",
    "nvidia-open*",
]
_VERSION = re.compile(r"(\d\d[.-]\d+)(\.\d+(-\d+)?)?")
_CUDNN = re.compile(r"([89])((?:\.\d+){0,3})(?:-\d+(?:[+.]cuda(\d\d)\.\d+)?)?")
_CUDNN_HEADERS_APART = (9, 10)


@dataclass(frozen=True)
class Toolkit:
    version: str  # major and minor
    source: str  # empty for one that is there


def _conflicts(host: Host, toolkit: Toolkit, driver: GpuDriverPlan) -> list[str]:
    cuda, own, title = host.table["cuda"], host.system, f"CUDA {toolkit.version}"
    version, found = numbers(toolkit.version), []
    for gpu, demand in gpus.demands(host).items():
        oldest, newest = demand["toolkits"]
        if not numbers(oldest) <= version <= numbers(newest):
            limit = f"{oldest} or later" if version < numbers(oldest) else f"{newest} or earlier"
            found.append(f"{title} cannot compile for a GPU of {gpu}, which needs {limit}")
    floor = cuda["driver_floors"].get(str(version[0]), 0)
    if driver["branch"] and driver["branch"] < floor:
        found.append(f"{title} needs driver {floor} or later, not {driver['branch']}")
    if toolkit.source == "nvidia":
        gcc, needs = host.facts["gcc"] or own["gcc"], cuda["toolkits"].get(toolkit.version)
        if needs and gcc > needs["gcc"]:
            found.append(f"{title} accepts gcc {needs['gcc']} at most, and this system has {gcc}")
        if version < numbers(own["nvidia"]["oldest_toolkit"]):
            found.append(
                f"NVIDIA's repository for {host.facts['system']} starts at CUDA {own['nvidia']['oldest_toolkit']}"
            )
        found += [
            f"its package sources have {url}, which is for another system"
            for url in driver_offers.rival_repositories(host)
        ]
        found += system.other_processor(host, cuda["url"], "cuda")
    if toolkit.source == "distribution" and driver["source"] == "nvidia":
        found.append(
            "the distribution's toolkit depends on the distribution's driver, not on NVIDIA's"
        )
    return found


def is_locked(host: Host) -> bool:
    """Whether our lock file of conda-forge's toolkit is for its processor."""
    return host.facts["architecture"] == "x86_64"


def _offered(host: Host, source: str, branch: int | None) -> list[str]:
    """Newest first. One that is newer than the driver runs, but without PTX, so it comes later."""
    offer, needs = driver_offers.offers(host).get(source), host.table["cuda"]["toolkits"]
    if source == "conda-forge":
        return [host.table["cuda"]["conda_forge"]["version"]] if is_locked(host) else []
    if not offer or source == "distribution":
        return [offer["toolkit"]] if offer else []
    versions = [each for each in needs if numbers(each) >= numbers(offer["oldest_toolkit"])]
    versions.sort(key=numbers, reverse=True)
    return sorted(versions, key=lambda each: bool(branch and needs[each]["driver"] > branch))


def _candidates(host: Host, asked: str, version: str, branch: int | None) -> list[Toolkit]:
    sources = [source for source in SOURCES if asked in ("auto", source)]
    offered = [
        Toolkit(each, source) for source in sources for each in _offered(host, source, branch)
    ]
    if not version:
        # PyTorch's extensions must be compiled with its own major version.
        majors = {numbers(each["cuda"])[0] for each in host.table["pytorch_for_gpus"].values()}
        return sorted(offered, key=lambda each: numbers(each.version)[0] not in majors)
    unknown = (
        [Toolkit(version, "nvidia")] if "nvidia" in sources and "nvidia" in host.system else []
    )
    return [each for each in offered if each.version == version] or unknown


def _works(host: Host, driver: GpuDriverPlan) -> str:
    for toolkit in _candidates(host, "auto", "", driver["branch"]):
        if not _conflicts(host, toolkit, driver):
            return f'This works: cuda_toolkit_version: "{toolkit.version}" with cuda_toolkit_source: {toolkit.source}'
    return "This works: cuda_toolkit_source: none"


def _cudnn(host: Host, toolkit: Toolkit, notes: Notes) -> dict[str, str]:
    setting, major = host.settings["cuda_cudnn_version"], toolkit.version.partition(".")[0]
    if not host.settings["cuda_cudnn"]:
        return {}
    if toolkit.source != "nvidia":
        if setting:
            cause = (
                "cuda_cudnn_version can only be chosen with the toolkit from NVIDIA's repository"
            )
            notes.refuse(host.name, cause, "Unset it")
        elif toolkit.source == "distribution":
            cause = "there will be no cuDNN beside PyTorch's own: the distribution's asks for a licence to be accepted"
            remedy = "Set cuda_cudnn: false, or choose another cuda_toolkit_source"
            notes.warn(host.name, cause, remedy)
        return {}
    limits = {each["cudnn"]: gpu for gpu, each in gpus.demands(host).items() if "cudnn" in each}
    last = min(limits, key=numbers, default="")
    found = _CUDNN.fullmatch(last if last and setting in ("", "9") else setting or "9")
    if not found:
        cause = f"cuda_cudnn_version is '{setting}'"
        notes.refuse(host.name, cause, "Use 9, 9.8.0.87, or 8.5.0.96-1+cuda11.7")
        return {}
    if (found[3] or major) != major or (found[1] == "8" and int(major) > 12):
        cause = f"cuDNN {setting} is not for CUDA {toolkit.version}"
        notes.refuse(host.name, cause, "This works: cuda_cudnn_version: 9")
    series = numbers(found[1] + found[2])[:2]
    if last and series > numbers(last):
        cause = f"cuDNN {setting} has dropped the GPU of {limits[last]}"
        notes.refuse(host.name, cause, f'This works: cuda_cudnn_version: "{last}"')
    dev, joint, end = ("dev", "+", "") if host.system["family"] == "deb" else ("devel", ".", "*")
    if found[1] == "8":
        version = setting if found[3] else f"8{found[2]}*cuda{major}.*"
        version = re.sub(r"[+.]cuda", f"{joint}cuda", version) + end
        return dict.fromkeys(["libcudnn8", f"libcudnn8-{dev}"], version)
    version = f"9{found[2]}{'-' if found[2].count('.') == 3 else '.'}*" if found[2] else ""
    # apt follows a dependency only to the newest version, so the headers' package is named too.
    parts = ["", f"-{dev}", *(["-headers"] if series >= _CUDNN_HEADERS_APART else [])]
    return dict.fromkeys((f"libcudnn9{part}-cuda-{major}" for part in parts), version)


def _request(
    host: Host, toolkit: Toolkit, driver: GpuDriverPlan, notes: Notes
) -> PackageRequest | None:
    """None where nothing is lacking. Never `cuda` or `cuda-12-9`, which would bring a driver too."""
    cudnn, installed = _cudnn(host, toolkit, notes), host.facts["packages"]
    if toolkit.source == "conda-forge":
        return None
    request = empty_request(REQUEST)
    compiler = "g++" if host.system["family"] == "deb" else "gcc-c++"
    request["support"] = [*system.packages(host, "holding"), compiler]
    if toolkit.source == "nvidia":
        full = host.settings["cuda_toolkit_version"]
        exact = f"{full}{'' if '-' in full else '-*'}" if full.count(".") == 2 else ""
        request["packages"] = {f"cuda-toolkit-{toolkit.version.replace('.', '-')}": exact, **cudnn}
        request["repositories"] = [driver_packages.repository(host, 50)]
    else:
        request["packages"] = {"nvidia-cuda-toolkit": ""}
        request["components"] = host.system["distribution"]["components"]
    if toolkit.source == "nvidia" or (driver["branch"] and not driver["source"]):
        request["forbidden"] = _DRIVER_PACKAGES
    request["hold"] = list(request["packages"])
    complete = all(
        name in installed and is_within(installed[name], version.partition("*")[0])
        for name, version in request["packages"].items()
    )
    return None if complete and REQUEST not in host.facts["ledger"]["unfinished"] else request


def nothing(summary: str = "none") -> ToolkitPlan:
    return {"summary": summary, "source": "", "request": None, "home": None, "optional": False}


def choose(host: Host, driver: GpuDriverPlan, notes: Notes) -> ToolkitPlan:
    settings, there = host.settings, host.facts["cuda_toolkit"]
    source, full = settings["cuda_toolkit_source"], settings["cuda_toolkit_version"]
    # A host with no GPU gets one only by naming its source: it may be where kernels are compiled.
    if source == "none" or (source == "auto" and not gpus.are_used(host)):
        return nothing()
    if source == "conda-forge" and not is_locked(host):
        cause = f"cuda_toolkit_source is conda-forge, whose toolkit Shorttail pins only for x86_64, not for {host.facts['architecture']}"
        notes.refuse(host.name, cause, _works(host, driver))
        return nothing()
    parsed = _VERSION.fullmatch(full)
    if full and not parsed:
        cause = f"cuda_toolkit_version is '{full}'"
        notes.refuse(host.name, cause, 'Write it in quotes, as "12.9" or "12.9.1"')
        return nothing()
    version = parsed[1].replace("-", ".") if parsed else ""
    is_ours = REQUEST in {*host.facts["ledger"]["holds"], *host.facts["ledger"]["unfinished"]}
    may_stay = there and source == "auto" and version in ("", there["version"]) and not is_ours
    if there and may_stay and not _conflicts(host, Toolkit(there["version"], ""), driver):
        return nothing(f"CUDA {there['version']}, already installed")

    candidates = _candidates(host, source, version, driver["branch"])
    if there and is_ours:  # a later table must not move a node to another toolkit
        candidates.sort(key=lambda each: each.version != there["version"])
    if not candidates:
        cause = f"{SOURCES.get(source, 'the table')} has no {f'CUDA {version}'.strip()} for {host.facts['system']}"
        notes.refuse(host.name, cause, _works(host, driver))
        return nothing()
    fitting = (each for each in candidates if not _conflicts(host, each, driver))
    toolkit = next(fitting, candidates[0])
    for conflict in _conflicts(host, toolkit, driver):
        notes.refuse(host.name, conflict, _works(host, driver))
    if toolkit.version not in host.table["cuda"]["toolkits"]:
        notes.unchecked(host.name, f"CUDA {toolkit.version}", "cuda.toolkits")
    has_cudnn = {"conda-forge": True, "nvidia": settings["cuda_cudnn"]}.get(toolkit.source)
    homes = {
        "nvidia": f"/usr/local/cuda-{toolkit.version}",
        "conda-forge": f"{settings['shorttail_prefix'].rstrip('/')}/cuda",
    }
    return {
        "summary": f"CUDA {toolkit.version}{' and cuDNN' if has_cudnn else ''} from {SOURCES[toolkit.source]}",
        "source": toolkit.source,
        "request": _request(host, toolkit, driver, notes),
        "home": homes.get(toolkit.source),
        "optional": source == "auto" and not (full or settings["cuda_cudnn_version"] or is_ours),
    }
