"""Programs that show, with real packets, that a node works. Each prints JSON evidence."""

import os


def prefer_dpdk() -> None:
    """A proof runs over DPDK wherever that is installed, though `auto` might take sockets."""
    if os.environ.get("OPTIREDUCE_DATAPATH", "").strip().lower() in ("", "auto"):
        os.environ["OPTIREDUCE_DATAPATH"] = "prefer-dpdk"
