"""Many switches, their cabling, and both ends of each link."""

import json

import pytest

from lab.switches.__main__ import _neighbour
from module_utils.checks import qos_switches
from module_utils.core.refusal import Refusal
from module_utils.core.runs import new_run
from module_utils.model import intent
from module_utils.qos import lldp
from module_utils.report.findings import findings
from module_utils.switches import operations
from module_utils.switches.fabric import Fabric

INTENT = intent.Intent()


def mac(node, rail):
    return f"00:00:5e:00:{node:02x}:{rail:02x}"


def nodes_of(count, rails=1, **changes):
    return {
        f"node{node}": {
            "hostname": f"n{node}.example.net",
            "ports": {
                f"eth{rail}": {
                    "rail": rail,
                    "mac": mac(node, rail),
                    "mtu": 9000,
                    "megabits": 100_000,
                    **changes,
                }
                for rail in range(rails)
            },
        }
        for node in range(1, count + 1)
    }


def plug(leaf, number, node, rail=0):
    leaf.state["neighbours"][number] = _neighbour(
        lldp.frame(mac(node, rail), f"eth{rail}", f"n{node}.example.net")
    )


def join(one, number, other, its_number):
    for near, at, far, far_at in (
        (one, number, other, its_number),
        (other, its_number, one, number),
    ):
        port = f"etp{far_at}" if far.platform == "sonic" else far.device.port(far_at)
        near.state["neighbours"][at] = {
            "system": f"{far.name}.example.net",
            "chassis": "0000.5e00.0001",
            "port": port,
            "description": "",
        }


def fabric_of(benches, nodes, batch=8, run=None, busy=False, **given):
    listed = [each.options(name=each.name, ports=None, **given) for each in benches]
    return Fabric(
        operations.switches_of(listed, [{}]),
        run or new_run(),
        nodes,
        batch=batch,
        has_busy_nodes=busy,
    )


def converge(benches, nodes, may_change=True, cabling=None, **given):
    return json.loads(
        json.dumps(
            operations.converge(fabric_of(benches, nodes, **given), may_change, cabling or {}, None)
        )
    )


def nic(**changes):
    return {
        "has": {
            "trust": "dscp",
            "dscp": INTENT.priority_by_dscp(),
            "pfc": [3],
            "tos": 106,
            **changes,
        }
    }


def link_checks(result, nics=None, vouched=()):
    found = qos_switches.checks(result["evidence"], nics or {}, INTENT, list(vouched), [])
    return {f"{each['host']}/{each['port']}": each for each in found if each["id"] == "qos.link"}


@pytest.mark.parametrize("platform", ["eos", "nxos", "junos", "sonic", "cumulus"])
def test_ports_are_found_by_lldp_and_both_ends_then_agree(bench, platform):
    leaf, spine, nodes = bench(platform), bench("sonic", "spine"), nodes_of(2)
    plug(leaf, 1, 1), plug(leaf, 2, 2), plug(leaf, 3, 77), join(leaf, 49, spine, 50)
    before = converge([leaf, spine], nodes, allow=[])
    assert (before["changed"], before["ready"]) == (False, {"node1": False, "node2": False})
    assert "ALLOW=switch_changes" in before["unsettled"][0]
    faulty = before["evidence"]["switches"]["leaf"]["ports"]
    assert faulty == [leaf.device.port(each) for each in (1, 2, 49)]
    assert {
        each["status"]
        for each in link_checks(
            before, {"node1": {"eth0": nic()}, "node2": {"eth0": nic()}}
        ).values()
    } == {"fail"}
    after = converge([leaf, spine], nodes)
    assert (after["unsettled"], after["ready"]) == ([], {"node1": True, "node2": True})
    assert after["evidence"]["switches"]["leaf"]["ports"] == []
    assert after["summary"][0].startswith("leaf: pass: 3 ports as intended")
    checks = link_checks(after, {"node1": {"eth0": nic()}, "node2": {"eth0": nic()}})
    peers = [f"leaf/{leaf.device.port(1)}", f"leaf/{leaf.device.port(2)}", "spine/Ethernet196"]
    assert [(each["status"], each["figures"]["peer"]) for each in checks.values()] == [
        ("pass", each) for each in peers
    ]

    leaf.state["neighbours"].pop(2)  # its node is off
    assert converge([leaf, spine], nodes_of(1, mtu=1500))["changed"] is False


@pytest.mark.parametrize(
    ("has", "port", "fault"),
    [
        (
            nic(pfc=[4]),
            {},
            "roce (DSCP 26) is lossy on the NIC, and lossless on priority 3 on the switch",
        ),
        (
            nic(tos=98, dscp=[each // 8 for each in range(64)]),
            {},
            "roce (DSCP 24) is lossless on priority 3 on the NIC, and lossy on the switch",
        ),
        (
            nic(dscp=[4] * 64, pfc=[4]),
            {},
            "lossless on priority 4 on the NIC, and lossless on priority 3 on the switch",
        ),
        (
            nic(trust="pcp", dscp=[]),
            {},
            "the NIC classifies by the VLAN tag's priority, and the switch by DSCP",
        ),
        (nic(), {"mtu": 9600}, "the switch passes packets of 9214 bytes at most, not 9600"),
        (nic(), {"megabits": 25_000}, "the NIC runs at 25G and the switch runs at 100G"),
    ],
)
def test_a_nic_that_differs_from_its_switch_port_is_a_finding_on_that_link(bench, has, port, fault):
    leaf = bench("eos")
    plug(leaf, 1, 1)
    converge([leaf], nodes_of(1))
    check = link_checks(
        converge([leaf], nodes_of(1, **port), may_change=False), {"node1": {"eth0": has}}
    )["node1/eth0"]
    assert fault in check["found"]
    assert [(each["scope"], each["where"]) for each in findings([check])] == [
        ("link", ["node1/eth0", "leaf/Ethernet1"])
    ]


def test_a_spine_that_differs_from_its_leaf(bench):
    leaf, spine = bench("eos"), bench("os10", "spine")
    join(leaf, 49, spine, 1)
    result = converge([leaf, spine], {})
    found = link_checks(result)["leaf/Ethernet49"]["found"]
    assert "lossless on priority 3 on leaf/Ethernet49, and lossy on spine/ethernet1/1/1" in found
    assert "leaf/Ethernet49 runs at 400G and spine/ethernet1/1/1 runs at 100G" in found
    assert "apply that by hand" in result["unsettled"][0]


def test_cables_in_the_wrong_rail_or_unlike_the_plan(bench):
    leaves = [bench("eos", f"leaf{rail}") for rail in (0, 1)]
    for node in range(1, 5):
        for rail in (0, 1):
            plug(leaves[rail ^ (node == 3)], node, node, rail)
    plan = {"node1/eth0": "leaf0/Et1", "node2/eth0": "leaf0/Et9", "node4/eth1": "leaf1"}
    checks = link_checks(converge(leaves, nodes_of(4, 2), cabling=plan))
    assert {name: each["found"] for name, each in checks.items() if each["status"] != "pass"} == {
        "node2/eth0": "it is cabled to leaf0/Ethernet2, and fabric_cabling says leaf0/Et9",
        "node3/eth0": "it is on rail 0, but cabled to leaf1/Ethernet3, among the ports of rail 1",
        "node3/eth1": "it is on rail 1, but cabled to leaf0/Ethernet3, among the ports of rail 0",
    }


def test_one_switch_for_all_rails_is_no_wrong_cable_and_a_port_that_it_misses_is_untested(bench):
    leaf = bench("eos")
    plug(leaf, 1, 1, 0), plug(leaf, 2, 1, 1), plug(leaf, 3, 2, 0)
    result = converge([leaf], nodes_of(2, 2))
    assert [each["status"] for each in link_checks(result).values()] == [
        "pass",
        "pass",
        "pass",
        "untested",
    ]
    assert link_checks(result, vouched=["node2"])["node2/eth1"]["status"] == "warn"
    assert result["ready"] == {"node1": True, "node2": None}


def test_one_switch_goes_first_then_batches_and_a_failure_stops_the_rest(bench):
    leaves = [bench("nxos", f"leaf{each}") for each in range(1, 7)]
    for number, leaf in enumerate(leaves, 1):
        plug(leaf, 1, number)
    bare = [leaf.config() for leaf in leaves]
    for failing, changed in ((0, []), (2, [0, 1])):
        leaves[failing].state.update(log=[], fault={"at": 30, "how": "refuse"})
        result = converge(leaves, nodes_of(6), batch=2)
        assert [at for at, leaf in enumerate(leaves) if leaf.config() != bare[at]] == changed
        assert f"It was not tried, because of leaf{failing + 1}" in result["unsettled"][-1]
        assert [at for at, ready in enumerate(result["ready"].values()) if ready] == changed


def test_a_switch_that_would_be_refused_stops_all_before_the_first_change(bench):
    leaves = [bench("eos", "leaf1"), bench("eos", "leaf2")]
    plug(leaves[0], 1, 1), plug(leaves[1], 1, 2)
    leaves[1].change_something_else()
    assert converge(leaves, nodes_of(2))["changed"] is False


def test_a_rollback_undoes_one_run_on_the_switches_that_it_changed(bench):
    first, second = bench("eos", "leaf1"), bench("sonic", "leaf2")
    plug(first, 1, 1), plug(second, 1, 2)
    converge([first], nodes_of(2))
    kept, bare = first.config(), second.config()
    converge([first, second], nodes_of(2))
    last = fabric_of([first, second], {}).last_run()
    assert (
        "ALLOW=switch_changes,link_flap"
        in operations.roll_back(fabric_of([first, second], {}, run=last, allow=[]))["unsettled"][0]
    )
    assert operations.roll_back(fabric_of([first, second], {}, run=last))["unsettled"] == []
    assert (first.config(), second.config()) == (kept, bare)


def test_a_running_job_holds_a_change_back(bench):
    leaf, nodes = bench("eos"), nodes_of(1)
    plug(leaf, 1, 1)
    assert "ALLOW=busy_nodes" in converge([leaf], nodes, busy=True)["unsettled"][0]


def test_a_switch_that_cannot_be_reached_is_untested_and_the_rest_still_runs(bench):
    leaves = [bench("eos", "leaf1"), bench("eos", "leaf2")]
    plug(leaves[0], 1, 1), plug(leaves[1], 1, 2)
    leaves[0].state["is_down"] = True
    result = converge(leaves, nodes_of(2))
    assert (result["unsettled"], result["ready"]) == ([], {"node1": None, "node2": True})
    assert [each["status"] for each in result["evidence"]["switches"].values()] == [
        "untested",
        "pass",
    ]


@pytest.mark.parametrize("platform", ["eos", "nxos"])
def test_a_neighbours_text_is_never_sent_nor_taken_for_the_switchs_own(bench, platform):
    leaf = bench(platform)
    plug(leaf, 1, 1)
    forged = "x\nChassis id: 0\nLocal Port id: Eth1/2;reload\n% Invalid input\n\x1b[2J"
    leaf.state["neighbours"][1].update(description=forged, system="$(reload)")
    result = converge([leaf], nodes_of(1))
    assert result["summary"][0].startswith("leaf: pass: 1 ports")
    assert "reload" not in "".join(leaf.state["log"])


def test_bad_variables_are_all_named_before_any_switch_is_contacted(bench):
    leaf = bench("eos")
    listed = [
        leaf.options(name="a") | {"platform": "nx-os"},
        leaf.options(name="b", ports="Ethernet9-2"),
        leaf.options(name="c", intent={"roce": {"dscp": 24}}),
        leaf.options(name="d", allow=["switch_change"]),
    ]
    with pytest.raises(
        Refusal,
        match=r"a: .*Use nxos.* b: .*not a range.* c: .*other classes.* d: .*Use switch_changes",
    ):
        operations.switches_of(listed, [{}])


def test_a_switch_with_no_platform_gets_a_sheet_and_stops_nothing(bench, tmp_path):
    listed = [bench("eos").options(name="aurcore", ports=None) | {"platform": None}]
    fabric = Fabric(operations.switches_of(listed, [{}]), new_run(), nodes_of(1))
    result = operations.converge(fabric, True, {}, str(tmp_path))
    assert (result["unsettled"], result["ready"]) == ([], {"node1": None})
    assert result["summary"][0].startswith("aurcore: untested: it was not read")
    assert "MTU: at least 9000" in (tmp_path / "aurcore.sheet.txt").read_text()
