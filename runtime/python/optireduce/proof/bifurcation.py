"""With DPDK open on this node, see where each kind of traffic arrives.

The nodes form a ring and all run this at once: each sends to the next, and reports on what the
one before it sent. Each also sends through DPDK, and the next tells it how much of that arrived.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import socket
import threading
import time
from typing import Any

from .. import native
from . import frames

CHOSEN_PORT = 11000
OTHER_PORT = 11100
PACKETS = 256
PACKETS_FROM_DPDK = 32
_FLOWS_FOR_A_QUEUE = 24  # a hash then leaves one of 128 queues empty in 5 runs of a billion
_PAYLOAD = b"shorttail bifurcation probe."
_PAYLOAD_FROM_DPDK = b"shorttail probe through DPDK."
_SECONDS_TO_SEND = 15


def _connect(options: argparse.Namespace) -> socket.socket:
    end = time.monotonic() + options.timeout
    while True:
        try:
            return socket.create_connection((options.peer, OTHER_PORT), 3, (options.address, 0))
        except OSError:
            if time.monotonic() > end:
                raise
            time.sleep(0.1)


def _send(options: argparse.Namespace, evidence: dict[str, Any]) -> None:
    # The peer listens only once its DPDK is open, so connecting is the signal to start.
    try:
        connection: socket.socket | None = _connect(options)
    except OSError as error:
        connection = None
        evidence["send_error"] = f"no TCP connection to {options.peer}:{OTHER_PORT}: {error}"
    next_hop = frames.ask_arp(options.interface, options.address, options.gateway or options.peer)
    evidence["arp_in_kernel"] = next_hop is not None
    if connection is None:
        return
    with connection:
        if next_hop is None:
            return
        connection.settimeout(_SECONDS_TO_SEND)
        answers = connection.makefile("rb")
        flows = int.from_bytes(answers.read(2), "big")
        dpdk_mac = next_hop if options.gateway else bytes.fromhex(options.peer_mac.replace(":", ""))

        def packets(source_ports: list[int], port: int) -> list[bytes]:
            target = (options.peer, port)
            return [
                frames.udp_packet((options.address, each), target, _PAYLOAD)
                for each in source_ports
            ]

        # Many flows, to reach every receive queue. The others come *from* the chosen port,
        # which a rule that matched the wrong field would swallow.
        frames.send_packets(
            options.interface, dpdk_mac, packets([*range(20000, 20000 + flows)], CHOSEN_PORT)
        )
        frames.send_packets(options.interface, next_hop, packets([CHOSEN_PORT] * flows, OTHER_PORT))
        # A NIC can receive into DPDK and yet refuse to send from it.
        for _ in range(PACKETS_FROM_DPDK):
            native.send_probe(options.peer, OTHER_PORT, next_hop, _PAYLOAD_FROM_DPDK)
            time.sleep(0.0005)
        if count := answers.read(1):
            evidence["arrived_from_dpdk"] = count[0]


def _receive(listener: socket.socket, other: socket.socket, evidence: dict[str, Any]) -> None:
    try:
        connection, _ = listener.accept()
    except socket.timeout:
        return
    evidence["tcp_in_kernel"] = True
    with connection, contextlib.suppress(OSError):
        connection.sendall(evidence["sent"].to_bytes(2, "big"))
        other.settimeout(_SECONDS_TO_SEND)
        from_dpdk = 0
        with contextlib.suppress(socket.timeout):
            while evidence["other_in_kernel"] < evidence["sent"] or from_dpdk < PACKETS_FROM_DPDK:
                payload = other.recv(2048)
                evidence["other_in_kernel"] += payload == _PAYLOAD
                from_dpdk += payload == _PAYLOAD_FROM_DPDK
                other.settimeout(1)
        # If the sender's kernel did not get through either, the count says nothing of its DPDK.
        if evidence["other_in_kernel"] == evidence["sent"]:
            connection.sendall(bytes([from_dpdk]))
    time.sleep(0.1)  # DPDK is polled, and may be a moment behind the kernel


def probe(options: argparse.Namespace) -> dict[str, Any]:
    native.listen(options.address)
    evidence: dict[str, Any] = {
        "sent": max(PACKETS, _FLOWS_FOR_A_QUEUE * len(native.statistics()["frames_by_queue"])),
        "tcp_in_kernel": False,
        "arp_in_kernel": False,
        "other_in_kernel": 0,
        "sent_from_dpdk": PACKETS_FROM_DPDK,
        "arrived_from_dpdk": None,
    }
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
        other.bind((options.address, OTHER_PORT))
        with socket.create_server((options.address, OTHER_PORT)) as listener:
            listener.settimeout(options.timeout)
            receiver = threading.Thread(target=_receive, args=(listener, other, evidence))
            receiver.start()
            try:
                _send(options, evidence)
            except OSError as error:
                evidence["send_error"] = f"sending to {options.peer} failed: {error}"
            receiver.join()
    counters = native.statistics()
    # Our probes are valid datagrams but no part of any job, so the engine counts them as rejected.
    evidence["chosen_in_dpdk"] = counters["packets_rejected"]
    evidence["chosen_in_kernel"] = counters["packets_leaked_to_kernel"]
    evidence["others_in_dpdk"] = counters["frames_rejected"]
    evidence["queues"] = len(counters["frames_by_queue"])
    evidence["queues_reached"] = sum(map(bool, counters["frames_by_queue"]))
    evidence["steering"] = counters["steering"]
    return evidence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("interface", "address", "peer", "peer-mac"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--gateway", help="the router on the way to the peer, if any")
    parser.add_argument("--timeout", type=float, default=30)
    try:
        evidence = probe(parser.parse_args())
    except (native.OptiReduceError, OSError) as error:
        evidence = {"error": str(error)}
    print(json.dumps(evidence))


if __name__ == "__main__":
    main()
