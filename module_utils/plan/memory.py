"""Hugepages and a core, near the NICs."""

from __future__ import annotations

from .model import Host, Notes

# With fewer, a core that only polls costs training more than it gains.
_CORES_TO_SPARE_ONE = 8
HUGEPAGE_MIB = 2
_LARGEST_SHARE_OF_MEMORY = 8
_LARGEST_SHARE_IF_NAMED = 2


def hugepages(host: Host, near: list[int | None], notes: Notes) -> dict[str, int]:
    """Pages by NUMA node: on each that has a rail, unless the setting names the nodes itself."""
    nodes, setting = host.facts["hugepages"], host.settings["hugepages_mib"]
    named = isinstance(setting, dict)
    first = min(nodes, key=int, default="0")
    asked = (
        {str(node): mib for node, mib in setting.items()}
        if isinstance(setting, dict)
        else {str(node) if str(node) in nodes else first: setting for node in near}
    )
    pages = {}
    for node, mib in asked.items():
        if not str(mib).strip().isdigit():
            notes.refuse(host.name, f"hugepages_mib has '{mib}'", "Write a number of MiB")
        elif named and node not in nodes:
            cause = f"hugepages_mib names the NUMA node {node}"
            notes.refuse(host.name, cause, f"Choose from: {', '.join(sorted(nodes))}")
        elif node in nodes and nodes[node]["adjustable"]:
            share = _LARGEST_SHARE_IF_NAMED if named else _LARGEST_SHARE_OF_MEMORY
            most = nodes[node]["memory_mib"] // share
            if int(str(mib)) > most:
                notes.warn(
                    host.name,
                    f"NUMA node {node} gets {most} MiB of hugepages, not {mib}: that is 1/{share} of its memory",
                    "Lower hugepages_mib to agree"
                    + ("" if named else ", or name the node in it to get up to half"),
                )
            pages[node] = min(int(str(mib)), most) // HUGEPAGE_MIB
    return {node: count for node, count in pages.items() if count}


def core(host: Host, numa_node: int | None, notes: Notes) -> int | None:
    """The last core near the NIC: low numbers take most interrupts and most pinned work."""
    by_node, setting = host.facts["numa_cores"], str(host.settings["optireduce_core"]).strip()
    everywhere = [each for cores in by_node.values() for each in cores]
    near = by_node.get(str(numa_node)) or everywhere
    if not setting:
        return max(near) if near and host.facts["cores"] >= _CORES_TO_SPARE_ONE else None
    if not setting.isdigit() or (everywhere and int(setting) not in everywhere):
        cause = f"optireduce_core is '{setting}', which is no core here"
        notes.refuse(host.name, cause, f"Use {max(near, default=0)}, or unset it")
        return None
    if near and int(setting) not in near:
        cause = f"core {setting} is not on the NIC's NUMA node {numa_node}"
        notes.warn(host.name, cause, f"Core {max(near)} is")
    return int(setting)
