"""Real faults, staged in the lab of virtual machines. Nothing on a node says that they were staged."""

from __future__ import annotations

import subprocess

from module_utils.plan.model import nearest
from module_utils.refusal import Refusal

from .vms import wiring
from .vms.cluster import VmLab

_PROVIDER = "/etc/libibverbs.d/rxe.driver"
_LIMIT = "/etc/security/limits.d/zz-site.conf"
_ROCE = "protocol ip flower ip_proto udp dst_port 4791"


def _at_switch(ways: str, action: str) -> tuple[str, str, str]:
    filters = "".join(
        f"; tc filter add dev {{cable}} {way} {_ROCE} action {action}" for way in ways.split()
    )
    return (
        wiring.SWITCH,
        f"tc qdisc add dev {{cable}} clsact{filters}",
        "tc qdisc del dev {cable} clsact",
    )


# Each one's place (the node, if empty), how it is staged, and how it is healed. Those on a port are on rail1.
FAULTS = {
    "link-down": ("", "ip link set rail1 down", "ip link set rail1 up"),
    "mtu": (wiring.SWITCH, "ip link set {cable} mtu 900", "ip link set {cable} mtu 1500"),
    "block-roce": _at_switch("ingress egress", "drop"),
    "one-way": _at_switch("egress", "drop"),
    "loss": _at_switch("ingress egress", "pass random netrand drop 4"),
    "slow-port": (
        wiring.SWITCH,
        "tc qdisc add dev {cable} clsact; ip link add slow{cable} up type ifb; tc qdisc add dev slow{cable} root tbf rate 2mbit burst 8kb limit 2mb"
        + "".join(
            f"; tc filter add dev {{cable}} {way} {_ROCE} action mirred egress redirect dev slow{{cable}}"
            for way in ("ingress", "egress")
        ),
        "tc qdisc del dev {cable} clsact; ip link delete slow{cable}",
    ),
    "no-provider": ("", f"mv {_PROVIDER} /var/tmp", f"mv /var/tmp/rxe.driver {_PROVIDER}"),
    "memlock": ("", f"echo '* - memlock 64' > {_LIMIT}", f"rm {_LIMIT}"),
    "pfc-mismatch": (
        "",
        "dcb pfc set dev rail1 prio-pfc all:off 4:on",
        "dcb pfc set dev rail1 prio-pfc all:off 3:on",
    ),
    "dscp-mismatch": (
        wiring.SWITCH,
        "dcb app del dev {cable} dscp-prio 26:3",
        "dcb app add dev {cable} dscp-prio 26:3",
    ),
}


def _run(lab: VmLab, fault: str, node: str, script: str) -> None:
    words = [*lab.ssh_command(FAULTS[fault][0] or node), "sudo sh -e"]
    cable = wiring.switch_port(list(lab.ports()).index(node), "rail1")
    # `dcb` may report an error after it has done its work.
    text = script.format(cable=cable) + " || true" * script.startswith("dcb")
    done = subprocess.run(
        words, input=text, capture_output=True, text=True, timeout=300, check=False
    )
    if done.returncode != 0:
        raise Refusal(
            f"{fault} on {node} failed: {done.stderr.strip()}",
            "Run `make lab-heal`, or start the lab anew",
        )


def stage(lab: VmLab, fault: str, node: str) -> None:
    if not lab.exists():
        raise Refusal(
            "Faults are staged in the lab of virtual machines, which is not up",
            "Run `make lab-up LAB=vms`",
        )
    for name, value, known in (("FAULT", fault, list(FAULTS)), ("HOST", node, list(lab.ports()))):
        if value not in known:
            raise Refusal(f"{name} is '{value}'", f"Use {nearest(value, known)}")
    _run(lab, fault, node, FAULTS[fault][1])
    with (lab.directory / "faults").open("a") as staged:
        staged.write(f"{fault} {node}\n")


def heal(lab: VmLab) -> None:
    path = lab.directory / "faults"
    staged = path.read_text().splitlines() if path.exists() else []
    while staged:
        fault, node = staged.pop().split()
        path.write_text("".join(f"{each}\n" for each in staged))
        _run(lab, fault, node, FAULTS[fault][2])
