"""torchrun, told this node's place in the cluster, and listening on the fabric alone."""

from __future__ import annotations

import argparse
import os
import socket
import sys
from collections.abc import Mapping, Sequence

import torch
from torch.distributed import TCPStore
from torch.distributed.run import parse_args, run

from . import summary

_PLACE = {"--local-addr": "OPTIREDUCE_ADDRESS", "--nnodes": "OPTIREDUCE_NNODES"}
_STATIC_RENDEZVOUS = {
    "--node-rank": "OPTIREDUCE_NODE_RANK",
    "--master-addr": "MASTER_ADDR",
    "--master-port": "MASTER_PORT",
}
# Before that, only the store's older server takes a socket that is already listening.
_LIBUV_TAKES_A_SOCKET = torch.__version__ >= "2.8"


def _is_static(options: argparse.Namespace) -> bool:
    return not (options.standalone or options.rdzv_endpoint) and options.rdzv_backend == "static"


def options_from(arguments: Sequence[str], environment: Mapping[str, str]) -> argparse.Namespace:
    own: argparse.Namespace = parse_args(arguments)
    if own.standalone:
        return own
    defaults = {**_PLACE, **(_STATIC_RENDEZVOUS if _is_static(own) else {})}
    ours = [
        f"{option}={environment[name]}" for option, name in defaults.items() if name in environment
    ]
    # Ours come first, since the last of a repeated option counts.
    merged: argparse.Namespace = parse_args([*ours, *arguments])
    return merged


def serve_rendezvous(address: str, port: int) -> TCPStore:
    """PyTorch's store would listen on every address, and takes orders from anyone.

    Stores in one process share the server of their port, so torchrun's will use this one.
    """
    try:
        listener = socket.create_server((address, port), backlog=socket.SOMAXCONN)
    except OSError as error:
        sys.exit(f"optireduce-run: cannot listen on {address}:{port} as node 0: {error.strerror}")
    shared = {"multi_tenant": True, "master_listen_fd": listener.detach()}
    return TCPStore(
        address,
        port,
        is_master=True,
        wait_for_workers=False,
        use_libuv=_LIBUV_TAKES_A_SOCKET,
        **shared,
    )


def main() -> None:
    options = options_from(sys.argv[1:], os.environ)
    has_store = _is_static(options) and options.master_port
    if has_store:
        os.environ[summary.STORE_VARIABLE] = f"{options.master_addr}:{options.master_port}"
    serves = has_store and options.node_rank == 0
    store = serve_rendezvous(options.master_addr, options.master_port) if serves else None
    run(options)  # it returns once the ranks of every node have ended
    if store:
        print(summary.from_store(store), file=sys.stderr)


if __name__ == "__main__":
    main()
