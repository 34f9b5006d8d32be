"""Two ends of a measurement on loopback, with a stand-in for perftest. The real one runs in molecule/vms."""

import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from module_utils.core import commands
from module_utils.rdma import rates, schedule
from tests.unit.test_rdma import endpoint

# It meets its other end as perftest does. Its device's name says how it misbehaves.
STAND_IN = r"""
import socket, sys
given = dict(zip(sys.argv, sys.argv[1:]))
device, port = given["-d"], int(given["-p"])
if device == "old":
    print("Usage:\n  ib_write_bw <host>")
    sys.exit(0)
if sys.argv[-1] == "127.0.0.1":
    link = socket.create_connection(("127.0.0.1", port))
else:
    link = socket.create_server(("127.0.0.1", port)).accept()[0]
if device == "dying":
    sys.exit("Failed to modify QP to RTR")
link.sendall(b"%2s" % given["-S"].encode())
if not (level := link.recv(2)):
    sys.exit("Failed to exchange data between server and clients")
print(f" Dual-port : OFF\t\tDevice         : {device.replace('deaf', 'mlx5_9')}")
print(f" GID index       : {given['-x']}" if "-x" in given else "")
print(" #bytes #iterations BW average[Gb/sec] t_typical[usec]")
print(f" 65536 9 {int(level) + 90} 2.5")
"""


@pytest.fixture
def started(monkeypatch):
    lines = []

    def system(*words, seconds):
        lines.append(words)
        return commands.run([sys.executable, "-S", "-c", STAND_IN, *words[1:]], seconds)

    monkeypatch.setattr(commands, "system", system)
    monkeypatch.setattr(rates.counters, "read", lambda *_: {})
    monkeypatch.setattr(schedule, "_FIRST_PORT", os.getpid() % 4000 + 20000)
    monkeypatch.setattr(schedule, "_FIRST_INCAST_PORT", schedule._FIRST_PORT + 100)
    return lines


def measured(*changes, absent=(), patience=60):
    usual = {"port": 1, "gid_index": 5, "level": 3, "address": "", "is_ethernet": False}
    nodes = {
        f"node{n}": [endpoint("rail", **{**usual, "meets": [f"127.0.0.{n + 2}"], **change})]
        for n, change in enumerate(changes)
    }
    work = schedule.rounds(schedule.ports_of(nodes), set())
    with ThreadPoolExecutor(len(work)) as pool:
        own = (steps for host, steps in work.items() if host not in absent)
        return list(pool.map(lambda steps: rates.measure(steps, 106, 1, patience), own))


def test_infiniband_is_measured_by_lid_at_the_probes_service_level(started):
    for *pairs, incast in measured({}, {}, {}):
        assert [each["gbps"] for each in pairs] == [93, 93] and incast["counters"] == {}
    for words in started:
        assert " -d mlx5_0 -i 1 -S 3 -p " in " ".join(words) and "-R" not in words


def test_a_child_that_holds_our_sockets_does_not_take_perftests_call(started, monkeypatch):
    """One that another thread forks has them all until it starts its program."""
    inherited, bind = [], socket.socket.bind

    def bind_and_fork(own, place):
        bind(own, place)
        if place == ("", 0):
            inherited.append(own.dup())

    monkeypatch.setattr(socket.socket, "bind", bind_and_fork)
    try:
        assert [own[0].get("gbps") for own in measured({}, {})] == [93, 93]
    finally:
        for each in inherited:
            each.close()


def test_roce_names_its_gid_and_class_and_meets_over_management_if_the_rail_is_closed(
    started, monkeypatch
):
    monkeypatch.setattr(rates.meeting, "_SECONDS_TO_GREET", 2)
    wait = rates.meeting.wait
    monkeypatch.setattr(rates.meeting, "wait", lambda places, *rest: wait(places[1:], *rest))
    ends = [{"is_ethernet": True, "meets": [f"127.0.1.{n}", f"127.0.0.{n}"]} for n in (2, 3)]
    assert [own[0]["gbps"] for own in measured(*ends)] == [93, 93]
    assert all(" -S 3 -x 5 --tclass=106 " in " ".join(words) for words in started)


@pytest.mark.parametrize(
    ("device", "own", "peers"),
    [
        (
            "old",
            "it printed only its usage",
            "on its peer, ib_write_bw failed: it printed only its usage",
        ),
        ("deaf", "gives mlx5_9 as its Device, not deaf", None),
        ("dying", "Failed to modify QP", "ib_write_bw failed"),
    ],
)
def test_a_perftest_that_did_not_measure_this_port_has_failed(
    started, monkeypatch, device, own, peers
):
    monkeypatch.setattr(
        schedule,
        "_ends",
        lambda *given, ends=schedule._ends: [{**n, "extras": False} for n in ends(*given)],
    )
    sick, healthy = measured({"device": device}, {})
    assert own in sick[0]["error"] and "gbps" not in sick[0]
    assert peers is None or peers in healthy[0]["error"]


def test_a_peer_that_never_comes_is_waited_for_once(started):
    ((first, *_),) = measured({}, {}, absent=["node1"], patience=1)
    assert "no answer" in first["error"] and not started
