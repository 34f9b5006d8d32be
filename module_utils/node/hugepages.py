"""2 MiB hugepages by NUMA node: reserved now, and again at every boot."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..core.files import read_text
from ..model.facts import NumaMemory
from ..system.ledger import Ledger
from ..system.units import HEADER

_NODES = "sys/devices/system/node"
_COUNT = "hugepages/hugepages-2048kB/nr_hugepages"
_BOOT_FILE = "/etc/tmpfiles.d/shorttail-hugepages.conf"


def survey(root: Path = Path("/")) -> dict[str, NumaMemory]:
    nodes: dict[str, NumaMemory] = {}
    for node in (root / _NODES).glob("node[0-9]*"):
        memory = re.search(r"MemTotal:\s*(\d+)", read_text(node / "meminfo"))
        nodes[node.name[4:]] = {
            "pages": int(read_text(node / _COUNT, "0")),
            "memory_mib": int(memory[1]) >> 10 if memory else 0,
            "adjustable": os.access(node / _COUNT, os.W_OK),
        }
    return nodes


def _counter(node: str) -> str:
    return f"/{_NODES}/node{node}/{_COUNT}"


def reserve(ledger: Ledger, wanted: dict[str, int]) -> dict[str, int]:
    """Returns the pages granted. It lowers no count but one that we raised ourselves."""
    ours, granted = ledger.section("hugepages"), {}
    for node in sorted({*wanted, *ours}):
        counter = ledger.locate(_counter(node))
        found, pages = int(read_text(counter, "0")), wanted.get(node, 0)
        entry = ours.get(node, {"before": found, "asked": found})
        # More than we asked for is someone else's, and our boot file would only lower it.
        target = max(pages, found if found > entry["asked"] else entry["before"])
        if target == pages > entry["before"]:
            ledger.record("hugepages", {node: {**entry, "asked": pages}})
        else:
            ledger.forget("hugepages", node)
        if target != found and counter.exists() and not ledger.check_mode:
            counter.write_text(f"{target}\n")
        granted[node] = int(read_text(counter, "0"))
        if granted[node] != found or (ledger.check_mode and target != found):
            ledger.did(f"~ hugepages on NUMA node {node}: {found} to {target}")
    lines = [
        f"w {_counter(node)} - - - - {entry['asked']}\n"
        for node, entry in sorted(ledger.section("hugepages").items())
    ]
    ledger.write(_BOOT_FILE, HEADER + "".join(lines) if lines else None)
    return {node: granted[node] for node in wanted}
