"""An HGX site: which ports are rails, and the routes and settings that keep jobs on them."""

import ipaddress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from module_utils.core import commands
from module_utils.core.refusal import Refusal
from module_utils.model import applications, intent
from module_utils.node import port_settings
from module_utils.system import links, routes
from tests.unit import readings
from tests.unit.readings import plan, reasons, warnings

RAILS = [f"rail{each}" for each in range(8)]
LAYOUTS = {
    "a block for each rail": lambda rail, number: f"10.{rail}.0.{2 * number + 1}/31",
    "rails in turn": lambda rail, number: (
        f"10.0.{number // 16}.{number % 16 * 16 + 2 * rail + 1}/31"
    ),
}
DEFAULT = {"table": "main", "port": "eno1", "via": "192.0.2.254", "metric": 0, "to": ["0.0.0.0/0"]}


def nic(name, address, number, slot, **changes):
    card = readings.connectx("1021", address=f"0000:{slot:02x}:00.0")
    return readings.port(name, address, number, **{**card, "megabits": 400000, **changes})


def hgx(number, layout=LAYOUTS["a block for each rail"], storage="10.99.0.{}/24", count=8, **facts):
    ports = [
        nic(name, layout(at, number), number, 0x10 + at) for at, name in enumerate(RAILS[:count])
    ]
    ports += [nic("data0", storage.format(2 * number + 1), number, 0xA0)] if storage else []
    facts = {"routes": [DEFAULT], "gpus": readings.gpus(*["2330"] * 8), **facts}
    given = {"cuda_gpus": "off", "mlnx_ofed_stack": "inbox", **facts.pop("settings", {})}
    return readings.node(number, {"addresses": [], "up": False}, ports, given, **facts)


def planned(*nodes, **options):
    result = plan(*nodes, **options)
    assert reasons(result) == ""
    return result["hosts"]["node1"]


def set_on(own, port):
    return next((list(each["settings"]) for each in own["ports"] if each["name"] == port), [])


@pytest.mark.parametrize("parts", [[], ["ports", "dpdk", "conda", "runtime", "qos"]])
@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({}, "it is unlike the rails"),
        ({"gpus": []}, "it is unlike the rails"),
        ({"storage": "10.99.0.{}/31", "storage_ports": ["data0"]}, "it carries storage"),
        ({"storage": "10.99.0.{}/31", "ports_beside_gpus": RAILS}, "it is beside no GPU"),
        ({"storage_ports": ["data0", "rail0"], "ports_beside_gpus": RAILS}, "it carries storage"),
    ],
)
def test_the_rails_are_found_with_no_variable_set(changes, why, parts):
    own = planned(*(hgx(each, **changes) for each in (1, 2, 3)), parts=parts)
    assert (own["rails"], own["set_aside"], own["rail_findings"]) == (RAILS, {"data0": why}, [])
    told = own["environment"]
    assert (told["GLOO_SOCKET_IFNAME"], told["NCCL_SOCKET_IFNAME"]) == ("rail0", "=rail0")
    assert (told["OPTIREDUCE_NCCL_PORTS"], told["NCCL_CROSS_NIC"]) == (",".join(RAILS), "0")
    assert set_on(own, "data0") == set_on(own, "eno1") == []
    assert own["qos"]["arguments"]["interfaces"] == RAILS


def test_storage_that_cannot_be_told_from_the_rails_is_asked_about():
    result = plan(*(hgx(each, storage="10.99.0.{}/31") for each in (1, 2)))
    assert "the fabric is ambiguous" in reasons(result)
    assert sorted(result["proposal"]) == ["data0", *RAILS]
    two = plan(*(hgx(each, count=2, gpus=[]) for each in (1, 2)))
    assert "the nodes share only 10.99.0.0/24, but the RDMA ports are rail0, rail1" in reasons(two)


def test_storage_does_not_take_a_lost_rails_place_and_a_slow_rail_stays_one():
    nodes = [hgx(each) for each in (1, 2)]
    nodes[1]["facts"]["ports"][4]["megabits"] = 200000
    assert planned(*nodes)["rails"] == RAILS
    nodes[1]["facts"]["ports"][4].update(addresses=[], up=False)
    assert "node2: rail2 is down" in reasons(plan(*nodes))


def test_storage_over_the_rails_themselves_costs_no_rail():
    nodes = (hgx(each, storage="", storage_ports=["rail0"]) for each in (1, 2))
    assert planned(*nodes)["rails"] == RAILS


def test_a_job_that_binds_no_address_gets_a_route_too():
    """Gloo's connections do not."""
    nodes = [hgx(each) for each in (1, 2, 3)]
    assert [each for each in set_on(planned(*nodes), "rail1") if "sysctl" not in each] == [
        "route 10.1.0.2/31 src 10.1.0.3 table 7101",
        "rule from 10.1.0.3 table 7101 priority 7101",
        "route default via 10.1.0.2 table 7101",
        "route 10.1.0.2/31 src 10.1.0.3 table 7201",
        "route 10.1.0.4/30 via 10.1.0.2 src 10.1.0.3 table 7201",
        "rule from all table 7201 priority 7099",
    ]
    nodes = [hgx(each, settings={"fabric_rails_routed": True}) for each in (1, 2, 3)]
    assert set_on(planned(*nodes), "rail1")[-1] == "rule from all table 7201 priority 32765"


def route(table, port, via, *to):
    return {"table": table, "port": port, "via": via, "metric": 0, "to": list(to)}


def test_a_sites_own_routes_are_used_and_only_what_they_lack_is_added():
    def added(own_routes, rules=()):
        nodes = [hgx(1, routes=[DEFAULT, *own_routes], routing_rules=list(rules)), hgx(2), hgx(3)]
        return {
            each.split("table ")[1][:4]
            for each in set_on(planned(*nodes), "rail0")
            if "table" in each
        }

    by_source = {"source": "10.0.0.3/32", "to": "0.0.0.0/0", "table": "101"}
    assert added([route("main", "rail0", "10.0.0.2", "10.0.0.0/16")]) == set()
    assert added([route("101", "rail0", "10.0.0.2", "0.0.0.0/0")], [by_source]) == {"7200"}
    assert added([route("main", "rail0", "10.0.0.2", "10.0.0.4/31")]) == {"7100", "7200"}
    ecmp = [route("main", f"rail{n}", f"10.{n}.0.2", "10.0.0.0/8") for n in (0, 1)]
    assert added(ecmp) == {"7100", "7200"}
    # Our own are no reason to withdraw them.
    ours = route("7200", "rail0", "10.0.0.2", "10.0.0.0/16")
    assert added([ours], [{"source": "0.0.0.0/0", "to": "0.0.0.0/0", "table": "7200"}]) == {
        "7100",
        "7200",
    }


@settings(max_examples=8, deadline=None)
@given(st.sampled_from(sorted(LAYOUTS)), st.sets(st.integers(2, 100), min_size=1, max_size=50))
def test_our_routes_reach_every_peer_and_draw_in_nothing_else(layout, others):
    numbers = [1, *sorted(others)]
    own = planned(*(hgx(each, LAYOUTS[layout]) for each in numbers), parts=["ports"])
    fabric = [
        ipaddress.ip_interface(LAYOUTS[layout](rail, n)) for rail in range(8) for n in numbers
    ]
    allowed = list(ipaddress.collapse_addresses(each.network for each in fabric))
    for name in RAILS:
        listed = (each.split() for each in set_on(own, name))
        to = [ipaddress.ip_network(w[1]) for w in listed if w[0] == "route" and w[-1] >= "7200"]
        assert all(any(map(each.subnet_of, allowed)) for each in to)
        assert name != "rail0" or all(
            any(p.ip in each for each in to) for p in fabric[: len(numbers)]
        )


@pytest.mark.parametrize("listed", [[], ["192.0.2.0/24"], ["ens1"]])
def test_a_rail_in_managements_subnet_is_used_and_each_port_answers_for_itself(listed):
    def node(number):
        rail = {"addresses": [f"192.0.2.{100 + number}/24"]}
        return readings.node(number, rail, settings={"fabric_rails": listed})

    own = planned(node(1), node(2), node(3))
    assert (own["rails"], own["address"]) == (["ens1"], "192.0.2.101")
    assert "route 192.0.2.102/31 src 192.0.2.101 table 7200" in set_on(own, "ens1")
    assert "route 192.0.2.0/24 src 192.0.2.101 table 7200" not in set_on(own, "ens1")
    assert set_on(own, "eno1") == ["sysctl arp_ignore", "sysctl arp_announce", "sysctl rp_filter"]


def test_storage_in_the_rails_subnet_is_no_rail():
    def flat(rail, number):
        return f"10.0.{rail}.{number}/16"

    own = planned(*(hgx(n, flat, "10.0.99.{}/16", storage_ports=["data0"]) for n in (1, 2)))
    assert own["rails"] == RAILS and "NCCL_CROSS_NIC" not in own["environment"]
    assert "route 10.0.7.2/32 src 10.0.7.1 table 7207" in set_on(own, "rail7")
    assert "sysctl arp_ignore" in set_on(own, "data0")


@pytest.mark.parametrize(
    ("ports", "words"),
    [
        ({}, "ens1 has no route to its rail's other subnets, such as 10.0.2.0/24"),
        ({"ens1": {"gateway": "10.0.1.1"}}, "is ens1's own address"),
    ],
)
def test_a_routed_rail_with_no_router_is_refused(ports, words):
    given = {"fabric_rails": ["ens1"], "fabric_ports": ports}
    nodes = (readings.node(n, {"addresses": [f"10.0.{n}.1/24"]}, settings=given) for n in (1, 2))
    assert words in reasons(plan(*nodes))


def test_a_node_outside_the_limit_that_cannot_reach_a_new_one_is_named():
    old = hgx(2, selected=False, has_port_settings=True)
    assert "node2: it is outside the limit, and has no route to node1" in warnings(
        plan(hgx(1), old)
    )


def test_where_only_gloos_fabric_is_known_nccl_is_kept_off_the_storage_and_no_more():
    def node(number):
        storage = nic("data0", f"10.99.0.{number}/24", number, 0xA0)
        given = {"fabric_rails": ["ens1"]}
        return readings.node(number, None, [storage], given, storage_ports=["data0"])

    assert planned(node(1), node(2))["environment"]["OPTIREDUCE_NCCL_PORTS"] == "^data0"


def test_on_infiniband_jobs_keep_the_service_level_that_is_probed():
    given = {"optireduce_datapath": "udp", "fabric_rails": ["ens1"], "fabric_service_level": 2}
    rail = {**readings.connectx(), "type": "infiniband"}
    told = planned(*(readings.node(each, rail, settings=given) for each in (1, 2)))["environment"]
    assert (told["NCCL_IB_SL"], told["UCX_IB_SL"], told.get("NCCL_IB_TC")) == ("2", "2", None)
    assert "NCCL_IB_SL" not in applications.for_host(intent.Intent(), ["ib0"], ["mlx5_0"], False)


def test_beside_infiniband_without_addresses_the_storage_is_still_no_rail():
    port = {
        **{"name": "mlx5_3:1", "slot": "0000:18:00.0", "guid": "", "state": "ACTIVE"},
        **{"physical_state": "LinkUp", "had_link": True, "sm_lid": 1, "interfaces": []},
        **{"is_virtual": False, "is_for_jobs": True},
    }
    own = planned(*(hgx(n, count=0, storage_ports=["data0"], ib_ports=[port]) for n in (1, 2)))
    assert (own["rails"], own["environment"]["OPTIREDUCE_NCCL_PORTS"]) == (
        ["eno1"],
        "0000:18:00.0/1",
    )
    assert "NCCL_IB_HCA==mlx5_3:1" in own["login_profile"]


def test_the_servers_of_mounts_and_disks_are_found(tmp_path):
    files = {
        "proc/mounts": "nas:/v1.2.3.4 /a nfs4 rw,proto=rdma,clientaddr=10.9.0.7,addr=10.9.0.1 0 0\n"
        "10.8.0.1@o2ib:10.8.0.2@o2ib:/fs /b\\040c lustre rw,flock 0 0\n"
        "/dev/10.7.0.1 /d ext4 rw 0 0",
        "sys/class/nvme/nvme0/address": "0000:01:00.0",
        "sys/class/nvme/nvme1/address": "traddr=10.6.0.1,trsvcid=4420,host_traddr=10.6.0.7",
    }
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    found = filter(None, routes.storage_addresses(tmp_path))
    assert list(found) == ["10.9.0.1", "10.8.0.1", "10.8.0.2", "10.6.0.7"]


def test_a_nic_is_beside_a_gpu_only_on_its_pcie_switch(tmp_path):
    ways = {
        "0000:18:00.0": "pci0000:15/0000:15:01.0/0000:16:00.0/0000:17:00.0",
        "0000:19:00.0": "pci0000:15/0000:15:01.0/0000:16:00.0/0000:17:01.0",
        "0000:1a:00.0": "pci0000:15/0000:15:02.0",
    }
    (tmp_path / "sys/bus/pci/devices").mkdir(parents=True)
    for slot, way in ways.items():
        (device := tmp_path / "sys/devices" / way / slot).mkdir(parents=True)
        (tmp_path / "sys/bus/pci/devices" / slot).symlink_to(device)
    for name, text in (("class", "0x030200"), ("vendor", "0x10de")):
        (tmp_path / "sys/bus/pci/devices/0000:18:00.0" / name).write_text(text)
    assert links.beside_gpus([nic("a", "", 1, 0x19), nic("b", "", 1, 0x1A)], tmp_path) == ["a"]


def test_a_rails_spare_default_route_does_not_make_it_management():
    defaults = [{"dev": "eno1", "metric": 100}, {"dev": "rail0", "metric": 101}]
    assert links.preferred_ports(defaults) == ["eno1"]


def test_a_leafs_router_advertisements_do_not_make_a_rail_management():
    ports = [readings.port("rail0", None), readings.port("eno2", None, global_ipv6=["2001:db8::1"])]
    ipv6 = [{"dev": "rail0", "metric": 1024}, {"dev": "eno2", "metric": 1024}]
    assert links.default_route_ports(ports, [{"dev": "eno1"}], ipv6) == ["eno1", "eno2"]
    assert links.default_route_ports(ports, [], ipv6) == ["rail0", "eno2"]


def test_an_ip_that_prints_its_usage_and_exits_0_has_failed(monkeypatch):
    usage = commands.Outcome(0, "Usage: ip rule { add | del } SELECTOR ACTION")
    monkeypatch.setattr(commands, "system", lambda *_, **__: usage)
    with pytest.raises(Refusal, match=r"usage|no JSON"):
        port_settings.read({"ifname": "eth1"}, "rule from 10.0.0.1 table 7100 priority 7100")
