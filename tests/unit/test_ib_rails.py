"""InfiniBand rails with no IP address: found, compared between the nodes, and probed by LID."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from module_utils.checks import rails as report
from module_utils.checks.cluster import Cluster
from module_utils.core.refusal import Refusal
from module_utils.rdma import counters, endpoints
from module_utils.system import rdma_ports
from tests.unit import readings
from tests.unit.test_rdma import sys_of

DOWN = {"state": "DOWN", "physical_state": "Polling"}


def server(number, rails=4, ipoib=False, changes=None, **more):
    """`changes` has, for a rail, what differs on its port, or None to take its card out."""
    changes, ib_ports, ports, cards = changes or {}, [], [], []
    for rail in (each for each in range(rails) if changes.get(each, {}) is not None):
        change, name = dict(changes.get(rail, {})), f"mlx5_{len(ib_ports)}"
        card = readings.connectx(
            "1021", address=change.get("slot", f"0000:{0x18 + rail:x}:00.0"), infiniband=True
        )
        address = change.pop("address", None)
        cards.append(card["pci"])
        if ipoib or address:
            card.update(type="infiniband", rdma_devices=[name], up=bool(address))
            ports.append(readings.port(f"ib{rail}", address, number, **card))
        ib_ports.append(
            {
                "name": f"{name}:1",
                "slot": card["pci"]["address"],
                "guid": f"{number << 8 | rail:016x}",
                "state": "ACTIVE",
                "physical_state": "LinkUp",
                "had_link": False,
                "sm_lid": 1,
                "interfaces": [f"ib{rail}"] * bool(ipoib or address),
                "is_virtual": False,
                "is_for_jobs": True,
                **change,
            }
        )
    ports += more.pop("ports", [])
    node = readings.node(number, {"addresses": [], "up": False}, ports, ib_ports=ib_ports, **more)
    names = [each["name"][:-2] for each in ib_ports]
    node["facts"]["rdma"].update(devices=names, verbs_devices=names)
    node["facts"]["pci_nics"] = cards
    return node


def verified(*nodes, parts=()):
    result = readings.plan(*nodes, parts=parts)
    assert readings.reasons(result) == ""
    plans = result["hosts"]
    checks = report.rails.run(Cluster([{"name": n, "plan": each} for n, each in plans.items()]))
    faults = (each for each in checks if each["status"] != "pass")
    return plans, {(n["host"], n["port"]): (n["status"], n["found"]) for n in faults}


def probed(plan):
    return {each["rail"]: each["name"] for each in plan["rdma_ports"]}


@pytest.mark.parametrize("ipoib", [False, True])
def test_rails_are_found_with_no_variable_and_meet_over_management(ipoib):
    plans, faults = verified(*(server(each, 8, ipoib) for each in range(1, 6)))
    assert (probed(plans["node2"]), faults) == ({n: f"mlx5_{n}:1" for n in range(8)}, {})
    assert {(n["address"], *n["meets"]) for n in plans["node2"]["rdma_ports"]} == {
        ("", "192.0.2.2")
    }
    readers = [name for name, plan in plans.items() if plan["rdma_ports"][0]["reads_fabric"]]
    assert readers == ["node1", "node2"]


@settings(max_examples=30)
@given(
    st.integers(2, 6), st.integers(1, 8), st.sampled_from([DOWN, None]), st.booleans(), st.data()
)
def test_a_dead_rail_is_named_and_the_others_keep_their_places(nodes, width, fault, ipoib, data):
    sick, lost = data.draw(st.integers(1, nodes)), data.draw(st.integers(0, width - 1))
    cluster = [
        server(n, width, ipoib, {lost: fault} if n == sick else {}) for n in range(1, nodes + 1)
    ]
    plans, faults = verified(*cluster)
    name = f"mlx5_{lost}:1" if fault else f"0000:{0x18 + lost:x}:00.0"
    assert {place: each[0] for place, each in faults.items()} == {(f"node{sick}", name): "fail"}
    for node in cluster:
        slots = {each["name"]: each["slot"] for each in node["facts"]["ib_ports"]}
        wanted = [n for n in range(width) if n != lost or node["name"] != f"node{sick}"]
        own = {rail: slots[name] for rail, name in probed(plans[node["name"]]).items()}
        assert own == {rail: f"0000:{0x18 + rail:x}:00.0" for rail in wanted}


def test_a_card_in_ethernet_mode_is_named():
    odd = readings.port("ens9", None, **readings.connectx(address="0000:19:00.0"))
    _, faults = verified(server(1), server(2), server(3, changes={1: None}, ports=[odd]))
    assert list(faults) == [("node3", "ens9")] and "Ethernet mode" in faults["node3", "ens9"][1]


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({}, "untested"),
        ({"slot": "0000:18:00.1"}, "warn"),
        ({"slot": "0000:18:00.1", "had_link": True}, "untested"),
    ],
)
def test_a_rail_that_is_down_everywhere_is_no_pass_unless_it_is_a_cards_spare_port(change, status):
    _, faults = verified(*(server(each, 2, changes={1: {**DOWN, **change}}) for each in (1, 2)))
    assert [each for each, _ in faults.values()] == [status] * 2


@pytest.mark.parametrize("names", [["mlx5_0", "mlx5_2:1"], ["ib0", "ib2"]])
def test_rails_may_be_listed_by_device_or_by_interface(names):
    nodes = [server(n, 4, True, {3: DOWN}, settings={"fabric_rails": names}) for n in (1, 2)]
    plans, faults = verified(*nodes)
    assert (probed(plans["node1"]), faults) == ({0: "mlx5_0:1", 1: "mlx5_2:1"}, {})
    for each in nodes:
        each["facts"]["ib_ports"][2].update(DOWN)
    assert [status for status, _ in verified(*nodes)[1].values()] == ["fail"] * 2


def test_storage_with_addresses_and_the_nvswitches_ports_stand_beside_them():
    def hgx(number):
        changes = {2: {"address": f"10.9.0.{number}/24"}, 3: {"is_for_jobs": False}}
        return server(number, 4, True, changes)

    plans, faults = verified(hgx(1), hgx(2), hgx(3))
    assert (probed(plans["node1"]), faults) == ({0: "ib2", 1: "mlx5_0:1", 2: "mlx5_1:1"}, {})
    assert plans["node1"]["rdma_ports"][0]["meets"] == ["10.9.0.1", "192.0.2.1"]


def test_they_can_also_meet_on_the_rail_that_the_firewall_is_opened_for():
    nodes = [server(n, 2, ports=[readings.port("eth5", f"10.9.0.{n}/24", n)]) for n in (1, 2)]
    own = verified(*nodes, parts=["ports"])[0]["node1"]
    assert [each["meets"] for each in own["rdma_ports"]] == [["192.0.2.1", "10.9.0.1"]] * 2
    [need] = own["firewall"]["needs"]
    assert need["port"] == "eth5" and [18600, 20200] in need["services"]["tcp"]


def test_management_is_not_probed_even_if_it_could_carry_roce():
    nodes = [server(each, 2) for each in (1, 2)]
    for each in nodes:
        each["facts"]["ports"][0].update(readings.connectx(address="0000:c1:00.0"))
    plans, faults = verified(*nodes)
    assert (probed(plans["node1"]), faults) == ({0: "mlx5_0:1", 1: "mlx5_1:1"}, {})
    assert not plans["node1"]["qos"]["applies"]


def test_one_nodes_address_does_not_make_the_others_lack_one():
    nodes = [server(1, 1, changes={0: {"address": "10.9.0.1/24"}}), server(2, 1), server(3, 1)]
    plans, faults = verified(*nodes)
    assert ([probed(each) for each in plans.values()], faults) == ([{0: "mlx5_0:1"}] * 3, {})


def test_an_install_probes_them_too():
    plans, _ = verified(server(1, 2), server(2, 2), parts=readings.model.PARTS)
    assert (plans["node1"]["port"], probed(plans["node1"])) == (
        "eno1",
        {0: "mlx5_0:1", 1: "mlx5_1:1"},
    )


def test_ports_are_read_from_sys_with_no_network_interface(tmp_path):
    files = {
        "link_layer": "InfiniBand",
        "state": "4: ACTIVE",
        "phys_state": "5: LinkUp",
        "sm_lid": "0x1",
        "lid": "0x2a",
        "rate": "400 Gb/sec (4X NDR)",
        "gids/0": "fe80:0000:0000:0000:946d:ae03:00aa:0001",
        "counters/port_xmit_data": "100",
    }
    ports = ("mlx4_0/ports/1", "mlx4_0/ports/2", "mlx5_1/ports/1", "smi0/ports/1", "mlx5_2/ports/1")
    tree = {f"infiniband/{port}/{name}": text for port in ports for name, text in files.items()}
    tree["infiniband/mlx4_0/ports/1/link_layer"] = "Ethernet"
    tree["infiniband/mlx5_1/device/vpd"] = "..VA..MLX:MN=MLNX:SMDL=SW_MNG:.."
    tree["infiniband/mlx5_2/ports/1/state"] = "2: INIT"
    root = sys_of(tmp_path, tree)
    (root / "dev/infiniband").mkdir(parents=True)
    found = rdma_ports.infiniband(root)
    assert [(each["name"], each["guid"], each["is_for_jobs"]) for each in found] == [
        ("mlx4_0:2", "946dae0300aa0001", True),
        ("mlx5_1:1", "946dae0300aa0001", False),
        ("mlx5_2:1", "946dae0300aa0001", True),
    ]
    own = endpoints.find("mlx4_0:2", "", root)
    assert (own["device"], own["port"], own["lid"], own["line_gbps"]) == ("mlx4_0", 2, 42, 400)
    assert counters.read("mlx4_0:2", root) == {"port_xmit_bytes": 400}
    for name, cause in (("mlx5_2:1", "no subnet manager"), ("mlx5_7:1", "has gone")):
        with pytest.raises(Refusal, match=cause):
            endpoints.find(name, "", root)
