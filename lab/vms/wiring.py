"""Each machine's ports, what they are cabled to, and the addresses that it gives them at boot.

A cable is a pair of UDP sockets on the host's loopback, so the lab needs no interface there.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..network import MANAGEMENT

SWITCH = "switch"
RAILS = ("198.19.0", "198.19.1")
MOST_NODES = 7  # the switch has 21 free PCI slots
_NODE_PORTS = ("rail0", "rail1", "spare0")  # in slots 4 to 6; the spare is on the first rail
_FIRST_SWITCH_SLOT = 8


@dataclass(frozen=True)
class Port:
    slot: int
    model: str
    mac: str
    own_socket: int
    other_socket: int


def sockets_needed(nodes: int) -> int:
    return nodes * len(_NODE_PORTS) * 2


def switch_port(node: int, port: str) -> str:
    return f"swp{node * len(_NODE_PORTS) + _NODE_PORTS.index(port) + 1}"


def ports(name: str, names: list[str], sockets: list[int]) -> list[Port]:
    found = []
    for index in range(len(names) * len(_NODE_PORTS)):
        node, port = divmod(index, len(_NODE_PORTS))
        near, far = sockets[2 * index : 2 * index + 2]
        if name == SWITCH:
            found.append(
                Port(
                    _FIRST_SWITCH_SLOT + index,
                    "virtio-net-pci",
                    f"02:00:00:00:ff:{index + 1:02x}",
                    far,
                    near,
                )
            )
        elif name == names[node]:
            model = "e1000" if _NODE_PORTS[port] == "spare0" else "virtio-net-pci"
            found.append(
                Port(4 + port, model, f"02:00:00:00:{port + 1:02x}:{node + 1:02x}", near, far)
            )
    return found


def network_script(name: str, names: list[str]) -> str:
    number = 200 if name == SWITCH else names.index(name) + 1
    lines = [
        f"hostname {name}",
        f"echo '127.0.0.1 localhost {name}' > /etc/hosts",
        f"echo 'nameserver {MANAGEMENT}.253' > /etc/resolv.conf",
        f"ip address add {MANAGEMENT}.{number}/24 dev mgmt0",
        "ip link set mgmt0 up",
        f"ip route add default via {MANAGEMENT}.254",
    ]
    for rail, subnet in enumerate(RAILS):
        if name == SWITCH:
            lines.append(f"ip link add br{rail} up type bridge")
        else:
            lines += [
                f"ip address add {subnet}.{number}/24 dev rail{rail}",
                f"ip link set rail{rail} up",
                f"modprobe rdma_rxe && rdma link add rxe{rail} type rxe netdev rail{rail}",
            ]
    if name == SWITCH:
        cables = range(len(names) * len(_NODE_PORTS))
        lines += [
            f"ip link set swp{index + 1} up master br{index % len(_NODE_PORTS) % 2}"
            for index in cables
        ]
        lines.append("systemctl start --no-block lldpd")
    else:
        # It must not answer ARP for rail0. After a reboot, vfio-pci may have taken it already.
        quiet = "echo 1 > /proc/sys/net/ipv4/conf/spare0/arp_ignore"
        lines.append(f"{{ {quiet} && ip link set spare0 up; }} || [ ! -e /sys/class/net/spare0 ]")
    return "\n".join([*lines, ""])


def management(name: str, names: list[str], ssh_port: int) -> str:
    """QEMU's own NAT, with SSH published on the host's loopback."""
    number = 200 if name == SWITCH else names.index(name) + 1
    network = f"net={MANAGEMENT}.0/24,host={MANAGEMENT}.254,dns={MANAGEMENT}.253,ipv6=off"
    return f"user,id=management,{network},hostfwd=tcp:127.0.0.1:{ssh_port}-{MANAGEMENT}.{number}:22"
