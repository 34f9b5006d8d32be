"""Each platform's counters, the verdict on them, and a chip that does not follow its configuration.

The files in listings/ are ours, in the shape of the vendors'. All have the same counts.
"""

import json
import random
import re
from pathlib import Path

import pytest

from module_utils.checks import qos_counters
from module_utils.model.intent import Intent
from module_utils.report.findings import findings
from module_utils.switches import counters, load, operations, platforms
from module_utils.switches.connection import Rejected, Unreachable
from tests.switches.bench import APPLYING
from tests.switches.test_fabric import converge, fabric_of, nodes_of, plug

PORTS = {name: each.port_example for name, each in platforms.BUILT_IN.items()}
PORTS.update(eos="Ethernet1", junos="et-0/0/1")
ALL = {
    "pauses_received": 11,
    "pauses_sent": 12,
    "ecn_marks": 1300,
    "queue_drops": 19,
    "queue_drops_3": 14,
    "ingress_drops": 15,
    "watchdog_events": 2,
    "fec_corrected": 1700,
    "fec_uncorrected": 18,
    "rx_power_dbm": -2.5,
    "tx_power_dbm": 0.5,
    "rx_power_low_dbm": -9,
}
NO_FEC = {"fec_corrected": None, "fec_uncorrected": None, "fcs_errors": 18}
OTHERWISE = {
    "eos": {"ingress_drops": None, "ingress_discards": 15},
    "nxos": NO_FEC,
    "onyx": {"watchdog_events": None, "rx_power_low_dbm": None},
    "os10": {**NO_FEC, "watchdog_events": None, "ingress_drops": None, "rx_power_low_dbm": None},
    "linux": {"watchdog_events": None},
}


def listings(name):
    text = (Path(__file__).with_name("listings") / f"{name}.txt").read_text()
    pieces = re.split(r"(?m)^\$ (.*)\n", text)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


class Showing:
    def __init__(self, answers):
        self.answers = answers

    def send(self, *words, title="", **_):
        command = title.split()[0] if title else "tc" if words[0] == "tc" else " ".join(words)
        if command not in self.answers:
            raise Rejected(f"it refused `{command}`", "Check it")
        return self.answers[command]

    run = send


def read(name, answers, *ports):
    return counters.read(platforms.named(name), Showing(answers), list(ports or [PORTS[name]]))


@pytest.mark.parametrize("name", PORTS)
def test_each_platforms_listings(name):
    ((port, found),) = read(name, listings(name)).items()
    wanted = {**ALL, **OTHERWISE.get(name, {})}
    assert (port, {each: found.get(each) for each in wanted}) == (PORTS[name], wanted)


@pytest.mark.parametrize("name", PORTS)
def test_a_damaged_listing_costs_only_its_own_counters(name):
    dice, whole = random.Random(name), listings(name)
    for command in list(whole) * 20:
        pieces = re.findall(r"\w+|\W", whole[command])
        for _ in range(3):
            pieces[dice.randrange(len(pieces))] = dice.choice(
                ["", "null", "[]", "-", ".", "\n", "9"]
            )
        found = read(name, {**whole, command: "".join(pieces)})[PORTS[name]]
        json.dumps(found, allow_nan=False)


def test_a_cloud_scale_nexus_counts_drops_on_arrival_by_port_and_by_slice():
    listing = """Ingress Queuing for Ethernet1/1
Per Port Ingress Statistics
     Hi Priority Drop Pkts                           1
    Low Priority Drop Pkts                           2
Ingress Overflow Drop Pkts                          15
Per Slice Ingress Statistics
Ingress Overflow Drop Pkts                         700
"""
    found = read("nxos", {"show queuing": listing})["Ethernet1/1"]
    assert found == {"ingress_drops": 15, "ingress_discards": 3}


def test_a_lost_connection_is_not_taken_for_an_older_release():
    class Lost:
        def run(self, *_):
            raise Unreachable("the connection ended", "Check it")

    with pytest.raises(Unreachable):
        counters.read(platforms.named("sonic"), Lost(), ["Ethernet0"])


def test_real_listings(reference):
    def real(name, port, **files):
        folder = reference / "switch-outputs" / name
        return read(name, {how: (folder / each).read_text() for how, each in files.items()}, port)

    files = {
        "show pfc counters": "show_pfc_counters.txt",
        "show queue wredcounters": "show_queue_wredcounters.txt",
        "show queue counters": "show_queue_counters.txt",
        "show priority-group drop counters": "show_priority-group_drop_counters.txt",
        "show pfcwd stats": "show_pfcwd_stats.txt",
    }
    found = real("sonic", "Ethernet0", **files)["Ethernet0"]
    assert {"pauses_sent", "ecn_marks", "queue_drops_3", "ingress_drops_3"} < set(found)
    assert {name: value for name, value in found.items() if value} == {"watchdog_events": 1}
    files = {"show interface priority-flow-control": "show_interface_priority-flow-control.txt"}
    assert real("nxos", "Ethernet1/1/2", **files) == {
        "Ethernet1/1/2": {"pauses_received": 0, "pauses_sent": 0}
    }
    asked = "show interfaces ethernet 1/1 congestion-control | json-print"
    files = {asked: "onyx_show_interface_congestion_control.json"}
    assert real("onyx", "Eth1/1", **files) == {"Eth1/1": {"ecn_marks": 0}}


ROCE, QUIET = (
    {"roce": (3, 3)},
    {"ecn_marks": 1200, "queue_drops": 0, "queue_drops_3": 0, "ingress_drops": 0},
)


@pytest.mark.parametrize(
    ("moved", "lossless", "status", "found"),
    [
        ({}, ROCE, "pass", "1,200 ECN marks, no drops"),
        ({"queue_drops": 5}, ROCE, "pass", "5 drops in lossy queues"),
        ({"queue_drops": 5, "queue_drops_3": 5}, ROCE, "fail", "p1 dropped 5 packets of the lossless class roce in queue 3"),
        ({"queue_drops": 5, "queue_drops_3": 5, "ingress_drops": 2}, {}, "pass", "5 drops in lossy"),
        ({"queue_drops": 5}, {"roce": (4, 3)}, "untested", "does not say of which class"),
        ({"ingress_drops": 2, "ingress_drops_3": 2}, ROCE, "fail", "roce on arrival"),
        ({"ingress_drops": 2, "ingress_drops_0": 2, "ingress_drops_3": 0}, ROCE, "pass", ""),
        ({"ingress_drops": 2}, ROCE, "fail", "for want of headroom"),
        ({"ingress_discards": 2}, ROCE, "warn", "discarded 2 packets"),
        ({"watchdog_events": 1}, ROCE, "fail", "PFC watchdog"),
        ({"fec_corrected": 10**6}, ROCE, "pass", ""),
        ({"fec_uncorrected": 1}, ROCE, "fail", "FEC could not mend"),
        ({"rx_power_dbm": -11.5, "rx_power_low_dbm": -9}, ROCE, "warn", "receives -11.5 dBm"),
        ({"ecn_marks": -3}, ROCE, "untested", "cleared"),
    ],
)  # fmt: skip
def test_the_verdict_on_a_port(moved, lossless, status, found):
    judged = qos_counters.judge("p1", {**QUIET, **moved}, lossless)
    assert judged.status == status and found in judged.found


@pytest.mark.parametrize("lacking", ["queue_drops", "ingress_drops"])
def test_drops_that_are_not_counted_are_no_pass(lacking):
    moved = {name: count for name, count in QUIET.items() if not name.startswith(lacking)}
    assert qos_counters.judge("p1", moved, ROCE).status == "untested"


def test_gathered_has_the_slow_counters_of_its_ports_and_an_audit_does_not_wait_for_them(bench):
    leaf = bench("cumulus")
    leaf.state["listings"] = listings("cumulus")
    assert leaf.act("gathered")["gathered"]["counters"]["swp1"]["ecn_marks"] == 1300
    leaf.state["log"].clear()
    converge([leaf], {}, False)
    assert not any("counters" in each for each in leaf.state["log"])


def test_the_report_names_the_switch_port_that_dropped_during_the_load(bench, monkeypatch):
    monkeypatch.setattr(counters, "lag", lambda platform: 0)
    leaf, other, nodes = bench("eos"), bench("eos", "other"), nodes_of(3)
    plug(leaf, 1, 1), plug(leaf, 2, 2), plug(other, 1, 3)
    evidence, switches = (
        converge([leaf, other], nodes)["evidence"],
        fabric_of([leaf, other], {}).switches,
    )
    leaf.state["listings"] = shown = listings("eos")
    before = load.count(switches, evidence, False)

    def judged(is_vouched=False):
        after = load.count(switches, evidence, True)
        found = qos_counters.checks(evidence, before, after, Intent(), is_vouched)
        return {(each["host"], each["port"]): each for each in found}

    assert judged()["leaf", "Ethernet1"]["status"] == "pass"  # what it dropped earlier is not ours
    for command, text in shown.items():
        shown[command] = text.replace('"1300"', '"1500"').replace('Packets": 14', 'Packets": 21')
    other.state["is_down"] = True
    found = judged()
    assert {place: each["status"] for place, each in found.items()} == {
        ("leaf", "Ethernet1"): "fail",
        ("leaf", "Ethernet2"): "untested",
        ("other", None): "untested",
    }
    figures = found["leaf", "Ethernet1"]["figures"]
    assert (figures["ecn_marks"], figures["queue_drops_3"], figures["cabled_to"]) == (
        200,
        7,
        "node1/eth0",
    )
    (finding,) = findings(list(found.values()))
    assert (finding["scope"], finding["where"], finding["port"]) == (
        "switch",
        ["leaf"],
        "Ethernet1",
    )
    assert [each["status"] for each in judged(True).values()] == ["warn", "fail", "warn"]


@pytest.mark.parametrize("name", APPLYING)
def test_a_change_that_the_chip_does_not_follow_is_undone(bench, name):
    leaf = bench(name)
    old = leaf.config()
    leaf.state["stuck"] = {leaf.ports[0]: [] if name == "junos" else [3, 4]}
    message = leaf.act()["msg"]
    assert f"but on {leaf.ports[0]}, it runs with" in message and "It is as it was" in message
    assert leaf.config() == leaf.config("startup") == old


def test_an_audit_and_a_rollback_see_a_chip_that_goes_on_pausing(bench):
    leaf, nodes = bench("sonic"), nodes_of(1)
    plug(leaf, 1, 1)
    converge([leaf], nodes)
    leaf.state["stuck"] = {"Ethernet0": [3, 5]}
    result = converge([leaf], nodes, False)
    assert (
        "it runs with PFC on priority 3,5, though it is configured with" in result["unsettled"][0]
    )
    assert result["ready"] == {"node1": False}
    back = operations.roll_back(fabric_of([leaf], {}, run=fabric_of([leaf], {}).last_run()))
    assert "rolled back, but on Ethernet0, it runs with PFC" in back["unsettled"][0]


def test_a_watchdog_that_keeps_an_old_priority_and_a_state_that_is_not_shown(bench):
    leaf = bench("sonic")
    maps = {"PORT": {"Ethernet0": "oid:0x1000000000000"}, "QUEUE": {"Ethernet0:4": "oid:0x154"}}
    names = {f"COUNTERS_{kind}_NAME_MAP": {"value": each} for kind, each in maps.items()}
    polled = "sonic-db-dump -n FLEX_COUNTER_DB -y -k FLEX_COUNTER_TABLE:PFC_WD:*"
    leaf.state["listings"] = {
        "sonic-db-dump -n COUNTERS_DB -y -k COUNTERS_*_NAME_MAP": json.dumps(names),
        polled: '{"FLEX_COUNTER_TABLE:PFC_WD:oid:0x154": {"value": {}}}',
    }
    result = leaf.act()
    assert result["status"] == "warn" and "still watches the lossy queue 4" in result["summary"]
    leaf.state["listings"][polled] = "no JSON"
    assert "running state could not be read" in leaf.act(intent={"profile": "lossy"})["summary"]
