"""What a node's facts show of its drivers, memory and ports."""

from __future__ import annotations

from ..core.text import some_of
from ..plan import restart
from ..plan.memory import HUGEPAGE_MIB
from .evidence import Judgement, Node

AFTER_THE_RESTART: Judgement = ("untested", "a reboot is pending", "See the host.restart check")


def hugepages(node: Node) -> Judgement:
    plan = node["plan"]
    if plan["steering"] == "socket":
        return "not_applicable", "DPDK is not used", None
    if not plan["hugepages"]:
        return (
            "warn",
            "none are reserved, so DPDK uses ordinary memory",
            "That works; a node that can set them is a little faster",
        )
    granted = {each: node["facts"]["hugepages"][each]["pages"] for each in plan["hugepages"]}
    for each, wanted in plan["hugepages"].items():
        if granted[each] < wanted:
            found = f"{granted[each]} of {wanted} pages were granted on NUMA node {each}"
            return "warn", found, "Memory is fragmented; the rest come at the next boot"
    return (
        "pass",
        ", ".join(
            f"{pages * HUGEPAGE_MIB} MiB on NUMA node {each}" for each, pages in granted.items()
        ),
        None,
    )


def memlock(node: Node) -> Judgement:
    facts, user = node["facts"], node["plan"]["users"][0]
    if not facts["rdma"]["devices"]:
        return (
            "not_applicable",
            "there is no RDMA device, and DPDK's capability lifts the limit",
            None,
        )
    if not facts["memlock"]:
        return "untested", f"the limit of {user} was not read", "Run `make verify`"
    for way, limit in facts["memlock"].items():
        if limit.isdigit():
            remedy = (
                "Run `make deploy`, and look for a lower limit in /etc/security and /etc/systemd"
            )
            return (
                "fail",
                f"a {way} of {user} may lock only {limit} KiB",
                remedy if facts["can_lift_memlock"] else "Raise it for this container",
            )
        if limit != "unlimited":
            return (
                "untested",
                f"the limit in a {way} of {user} could not be read",
                "Check that the account can log in",
            )
    return "pass", f"unlimited for {user}, in a login and in a service", None


def pending(node: Node) -> Judgement:
    stack = node["plan"]["drivers"]
    if reasons := restart.reasons(node["facts"], stack):
        remedy = stack["restart"]["remedy"] or "Run `make deploy` with ALLOW=reboot"
        return "untested", f"reboot pending: {'; '.join(reasons)}", remedy
    if stack["withheld"]:
        steps = "; ".join(each["step"] for each in stack["withheld"])
        return "untested", f"not done, for want of consent: {steps}", stack["withheld"][0]["remedy"]
    return "pass", "no reboot or consent is outstanding", None


def rdma_stack(node: Node) -> Judgement:
    rdma, module = node["facts"]["rdma"], node["facts"]["modules"]["mlx5_core"]
    if restart.RELOADABLE in restart.reasons(node["facts"], node["plan"]["drivers"]):
        return AFTER_THE_RESTART
    if rdma["version"] and module["loaded"] and not module["loaded"]["vendor"]:
        found = f"OFED {rdma['version']} is installed, but this kernel runs the in-tree driver"
        return "fail", found, "Run `make mlnx-ofed`, which builds it for this kernel"
    if not rdma["devices"] or not node["plan"]["uses_rdma"]:
        return (
            "not_applicable",
            "there is no RDMA device" if node["plan"]["uses_rdma"] else "fabric_rdma is off",
            None,
        )
    if rdma["verbs_devices"] is None:
        return (
            "untested",
            "ibv_devices is not installed, or gave no answer",
            "Run `make mlnx-ofed`, or read `dmesg`",
        )
    if hidden := [name for name in rdma["devices"] if name not in rdma["verbs_devices"]]:
        remedy = "Install its provider (ibverbs-providers, or libibverbs on EL), and check that ib_uverbs is loaded"
        return "fail", f"the kernel has {some_of(hidden)}, but verbs does not", remedy
    stack = f"OFED {rdma['version']}" if rdma["version"] else "the distribution's stack"
    return "pass", f"verbs lists {some_of(rdma['devices'])}, on {stack}", None


def gpu_driver(node: Node) -> Judgement:
    facts, stack = node["facts"], node["plan"]["drivers"]
    if stack["driver"]["action"] == "none":
        return (
            "not_applicable",
            "cuda_gpus is off" if facts["gpus"] else "there is no NVIDIA GPU",
            None,
        )
    driver = facts["gpu_driver"]
    if "error" in driver and (restart.reasons(facts, stack) or stack["withheld"]):
        return AFTER_THE_RESTART
    if "error" in driver:
        return "fail", driver["error"], "Run `make cuda-only`"
    if len(driver["architectures"]) < len(facts["gpus"]):
        found = f"the driver has {len(driver['architectures'])} of the {len(facts['gpus'])} GPUs on the PCI bus"
        return "fail", found, "Read `dmesg` for Xid errors"
    return (
        "pass",
        f"driver {driver['version']} answers for {len(driver['architectures'])} GPUs",
        None,
    )


def gpudirect(node: Node) -> Judgement:
    """That the kernel is ready for it. No GPU memory crosses the wire."""
    facts, stack = node["facts"], node["plan"]["drivers"]
    way, modules = stack["driver"]["gpudirect"], facts["modules"]
    if way == "off":
        return "not_applicable", "it is off, or there is no GPU with an RDMA NIC", None
    if restart.reasons(facts, stack):
        return AFTER_THE_RESTART
    if way == "peermem" and not modules["nvidia_peermem"]["loaded"]:
        return "fail", "nvidia-peermem is not loaded", "Run `make cuda-only`"
    if way == "dmabuf" and (modules["nvidia"]["loaded"] or {"proprietary": True})["proprietary"]:
        return (
            "fail",
            "the open kernel modules, which dma-buf needs, are not loaded",
            "Run `make cuda-only`",
        )
    return (
        "pass",
        "nvidia-peermem is loaded"
        if way == "peermem"
        else "the open kernel modules are loaded, for dma-buf",
        None,
    )


def ports(node: Node) -> Judgement:
    wanted, found = node["plan"]["ports"], node["facts"]["port_drift"]
    if not wanted:
        return "not_applicable", "the inventory sets nothing on them", None
    if found:
        return (
            "fail",
            f"not as planned: {some_of(found)}",
            "Run `make deploy`, and look for another program that manages these ports",
        )
    return "pass", f"{some_of([port['name'] for port in wanted])} as planned", None


def judge(node: Node) -> dict[str, tuple[str, Judgement]]:
    """By each check's id, what is wanted and what was found."""
    return {
        "host.restart": ("the installed drivers in use", pending(node)),
        "host.hugepages": ("hugepages near the NICs", hugepages(node)),
        "host.memlock": ("no limit on locked memory", memlock(node)),
        "host.ports": ("the planned addresses, MTU and routes", ports(node)),
        "rdma.stack": ("every RDMA device open to verbs", rdma_stack(node)),
        "cuda.driver": ("a driver that has every GPU", gpu_driver(node)),
        "cuda.gpudirect": ("a kernel ready for GPUDirect RDMA", gpudirect(node)),
    }
