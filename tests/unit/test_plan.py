import pytest
from hypothesis import given
from hypothesis import strategies as st

from module_utils.core.refusal import Refusal
from module_utils.plan import inventory
from tests.unit.readings import DIGESTS, connectx, function, node, plan, port, reasons

VFIO = function("8086", "10fb", "vfio-pci", "0000:5e:00.1", numa_node=0)


def keys(result, host="node1"):
    return {name: each["key"] for name, each in result["hosts"][host]["releases"].items()}


def test_host_names_alone_are_enough():
    result = plan(node(1), node(2))
    assert result["hosts"]["node2"]["environment"] == {
        "GLOO_ALGO": "Optireduce",
        "GLOO_SOCKET_IFNAME": "ens1",
        "NCCL_SOCKET_IFNAME": "=ens1",
        "GLOO_DPDK_CONFIG": "/etc/optireduce/dpdk.cfg",
        "GLOO_DPDK_THREADS_OFFSET": "15",
        "OPTIREDUCE_DATAPATH": "auto",
        "OPTIREDUCE_XDP_MODE": "generic",
        "OPTIREDUCE_DSCP": "16",
        "OPTIREDUCE_CAPABILITIES": "net_admin net_raw ipc_lock cap_39",
        "OPTIREDUCE_SETPRIV": "/opt/shorttail/libexec/setpriv",
        "OPTIREDUCE_ADDRESS": "198.51.100.2",
        "OPTIREDUCE_NNODES": "2",
        "OPTIREDUCE_NODE_RANK": "1",
        "MASTER_ADDR": "198.51.100.1",
        "MASTER_PORT": "29500",
    }
    assert [each["address"] for each in result["address_map"]] == ["198.51.100.1", "198.51.100.2"]
    assert result["hosts"]["node2"]["probe_target"]["address"] == "198.51.100.1"
    assert result["cautions"] == []


@pytest.mark.parametrize(
    ("changes", "steering", "capabilities"),
    [
        ({"fabric": connectx()}, "rte_flow", "net_admin net_raw ipc_lock"),
        ({"fabric": connectx("1023")}, "xdp", "net_admin net_raw ipc_lock bpf"),
        ({"kernel": "5.15.0"}, "xdp", "net_admin net_raw ipc_lock bpf perfmon"),
        ({"kernel": "5.4.0", "settings": {"optireduce_datapath": "udp"}}, "socket", ""),
    ],
)
def test_the_hardware_decides_the_steering(changes, steering, capabilities):
    chosen = plan(node(1, **changes), node(2))["hosts"]["node1"]
    assert (chosen["steering"], " ".join(chosen["capabilities"])) == (steering, capabilities)


def test_memory_and_core_are_near_the_nic_and_sized_to_the_node():
    near = plan(node(1, fabric=connectx(numa_node=0)))["hosts"]["node1"]
    assert (near["core"], near["hugepages"]) == (7, {"0": 512})
    small = node(1, cores=4, hugepages={"0": {"pages": 0, "memory_mib": 2048, "adjustable": True}})
    chosen = plan(small)["hosts"]["node1"]
    assert (chosen["core"], chosen["hugepages"]) == (None, {"0": 128})


def test_a_second_nic_gives_the_address_map_its_mac():
    by_name = node(
        1,
        extra_ports=[port("ens2", None, mac="00:00:5e:00:53:aa")],
        settings={"optireduce_device": "ens2"},
    )
    settings = {
        "optireduce_device": "5E:00.1",
        "optireduce_device_mac": "00-00-5E-00-53-BB",
        "dpdk_extra_drivers": "net/ixgbe",
    }
    result = plan(by_name, node(2, pci_nics=[VFIO], settings=settings))
    assert [each["mac"] for each in result["address_map"]] == [
        "00:00:5e:00:53:aa",
        "00:00:5e:00:53:bb",
    ]
    bound = result["hosts"]["node2"]
    assert (bound["steering"], bound["device"], bound["capabilities"]) == (
        "dedicated",
        "0000:5e:00.1",
        ["ipc_lock"],
    )
    assert "cryptodev,security" in bound["releases"]["dpdk"]["script"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"system": "rocky 8"}, "rocky 8 is not supported"),
        ({"architecture": "ppc64le"}, "ppc64le is not supported"),
        ({"cpu_flags": ["ssse3"]}, "lacks sse4_1"),
        ({"kernel": "5.4.0"}, "too old for AF_XDP"),
        ({"capability_bound": 2**20 - 1}, "root lacks bpf"),
        ({"unknown_users": ["ghost"]}, "'ghost', who has no account"),
        ({"fabric": {"up": False}}, "ens1 has no link"),
        (
            {"fabric": {"addresses": ["203.0.113.2/24"]}},
            "no port has an address in the rail 198.51.100.0/24",
        ),
        (
            {"settings": {"fabric_rails": ["ens9"]}},
            "'ens9', which is neither a port here nor an IPv4 subnet. Choose from: eno1 (192.0.2.0/24), ens1",
        ),
        (
            {"settings": {"fabric_rails": "ens1"}, "fabric": {"addresses": []}},
            "ens1 has no IPv4 address",
        ),
        (
            {"settings": {"fabric_rails": "ens1"}, "fabric": {"type": "infiniband"}},
            "needs Ethernet",
        ),
        (
            {"settings": {"fabric_rails": "ens1"}, "fabric": {"addresses": ["198.51.100.1/24"]}},
            "is also node1's",
        ),
        (
            {"fabric": {"addresses": ["203.0.113.2/24", "198.51.100.2/24"]}},
            "first address, 203.0.113.2/24",
        ),
        ({"extra_ports": [port("ens2", "198.51.100.102/24")]}, "ens1 and ens2 are both in it"),
        ({"settings": {"fabric_rdma": "required"}}, "has no RDMA device"),
        ({"settings": {"cluster_allow": "link-flap"}}, "Use link_flap."),
        ({"settings": {"shorttail_prefix": "/opt/a b; reboot"}}, "Use an absolute path"),
        ({"settings": {"dpdk_extra_drivers": ["$(reboot)"]}}, "Choose from: net/bnxt"),
        ({"settings": {"optireduce_device": "eno1"}}, "the management port"),
        ({"settings": {"optireduce_device": "ens7"}}, "there is no such port"),
        (
            {"settings": {"optireduce_device": "0000:5e:00.1"}, "pci_nics": [VFIO]},
            "Set optireduce_device_mac",
        ),
        (
            {
                "settings": {"optireduce_device": "0000:5e:00.1"},
                "pci_nics": [{**VFIO, "vendor": "15b3"}],
            },
            "must stay on mlx5_core",
        ),
    ],
)
def test_a_refusal_names_the_host_and_the_cause(changes, words):
    result = plan(node(1), node(2, **changes), node(3))
    assert [problem["hosts"] for problem in result["problems"]] == [["node2"]]
    assert words in reasons(result)
    assert result["hosts"] == {}


def test_every_reason_comes_at_once_and_a_shared_one_only_once():
    dead = {"name": "node4", "selected": True, "error": "Failed\nHost key verification failed.\r\n"}
    old = {"system": "debian 10"}
    text = reasons(plan(node(1, **old), node(2, **old), node(3, fabric={"up": False}), dead))
    assert len(text.splitlines()) == 3
    assert "node1, node2: debian 10" in text
    assert "node4: it could not be read (Host key verification failed). Check its host key" in text


def test_a_dead_node_is_a_warning_if_the_run_goes_on_and_else_only_a_reason():
    dead = {"name": "node4", "selected": True, "error": "Connection refused"}
    goes_on, refused = plan(node(1), node(2), dead), plan(dead)
    assert not goes_on["problems"] and "left out of dpdk.cfg" in str(goes_on["cautions"])
    assert "node4: it could not be read" in reasons(refused) and not refused["cautions"]


def test_two_possible_fabrics_are_refused_with_a_proposal():
    def both(number, **settings):
        return node(
            number, extra_ports=[port("ens2", f"203.0.113.{number}/24", number)], settings=settings
        )

    assert plan(both(1), both(2))["proposal"] == ["198.51.100.0/24", "203.0.113.0/24"]
    rails = {"fabric_rails": "203.0.113.0/24, ens1"}
    result = plan(both(1, **rails), both(2, **rails))
    assert result["hosts"]["node1"]["port"] == "ens2"
    assert len(result["address_map"]) == 4
    assert result["hosts"]["node1"]["environment"]["OPTIREDUCE_RAILS"] == "ens2,ens1"
    assert "OPTIREDUCE_RAILS" not in plan(node(1), node(2))["hosts"]["node1"]["environment"]


def test_container_bridges_are_not_taken_for_a_fabric():
    local = [port("docker0", "203.0.113.1/24", kind="bridge"), port("usb0", "203.0.113.129/25")]
    result = plan(node(1, extra_ports=local), node(2, extra_ports=local))
    assert result["hosts"]["node1"]["port"] == "ens1"


def test_nodes_with_one_port_use_it_with_a_warning():
    result = plan(*(node(number, fabric={"addresses": []}) for number in (1, 2)))
    assert result["hosts"]["node1"]["port"] == "eno1"
    assert "the management port eno1" in result["cautions"][0]["cause"]


def test_a_public_address_needs_consent():
    def public(**settings):
        # AS112's prefix: globally routed, yet nobody's own. Nothing is sent to it.
        return plan(
            *(
                node(n, fabric={"addresses": [f"192.175.48.{n}/24"]}, settings=settings)
                for n in (1, 2)
            )
        )

    assert "ALLOW=public_address" in reasons(public())
    assert reasons(public(cluster_allow=[[], "reboot,public_address"])) == ""


@pytest.mark.parametrize(("allow", "mode"), [([], "generic"), (["link_flap"], "native")])
def test_native_xdp_needs_consent(allow, mode):
    result = plan(node(1, settings={"optireduce_xdp_mode": "native", "cluster_allow": allow}))
    assert result["hosts"]["node1"]["xdp_mode"] == mode
    assert bool(result["cautions"]) == (mode == "generic")


def test_space_is_summed_by_file_system_and_only_for_what_is_missing():
    def tight(number, free, **facts):
        reading = node(number, **facts)
        for disk in reading["facts"]["disks"].values():
            disk["free_mib"] = free
        return reading

    result = plan(tight(1, 2500), tight(2, 2500))
    assert [problem["hosts"] for problem in result["problems"]] == [["node1"]]  # it alone compiles
    assert "has 2500 MiB free" in reasons(result)
    installed = keys(plan(node(1)))
    assert not plan(tight(1, 2500), cached=[f"{name}-{key}" for name, key in installed.items()])[
        "problems"
    ]
    assert not plan(tight(1, 5, releases=installed))["problems"]


def test_the_runtime_is_refused_without_what_it_needs():
    assert "the runtime needs conda" in reasons(plan(node(1), parts=["dpdk", "runtime"]))


def test_a_build_is_shared_exactly_when_its_inputs_are():
    result = plan(
        node(1),
        node(2, fabric=connectx(), cores=4, settings={"mlnx_ofed_stack": "inbox"}),
        node(3, system="ubuntu 22.04"),
    )
    assert keys(result, "node1") == keys(result, "node2")
    assert keys(result, "node1")["dpdk"] != keys(result, "node3")["dpdk"]
    for edited, rebuilt in [
        ("dpdk", {"dpdk", "runtime"}),
        ("runtime", {"runtime"}),
        ("files/conda/linux-64.lock", {"conda"}),
    ]:
        after = keys(plan(node(1), digests={**DIGESTS, edited: "edited"}))
        assert {name for name, key in keys(result).items() if after[name] != key} == rebuilt


@given(st.lists(st.booleans(), min_size=2, max_size=12).filter(any))
def test_a_limit_changes_who_is_touched_but_not_what_they_get(selection):
    everyone = plan(*(node(n + 1) for n in range(len(selection))))
    limited = plan(*(node(n + 1, selected=chosen) for n, chosen in enumerate(selection)))
    assert limited["address_map"] == everyone["address_map"]
    assert len(limited["hosts"]) == sum(selection)
    for rank, (name, chosen) in enumerate(limited["hosts"].items()):
        assert chosen["environment"] == everyone["hosts"][name]["environment"]
        assert (f"--node-rank={rank}" in chosen["torchrun_options"]) != all(selection)


@pytest.mark.parametrize(
    ("groups", "limit", "words"),
    [
        ({"all": []}, None, "no host in the group 'gpu_nodes'"),
        ({"gpu_nodes": [], "workers": ["a"]}, None, "its hosts are in: workers"),
        ({"GPU-nodes": ["a"]}, None, "a in a group named 'GPU-nodes'"),
        ({"gpu_nodes": ["a"], "gpu_node": ["b"]}, None, "b in a group named 'gpu_node'"),
        ({"gpu_nodes": ["a"]}, "z", "The limit 'z' matches no host"),
    ],
)
def test_an_inventory_that_names_nobody_is_refused(groups, limit, words):
    with pytest.raises(Refusal, match=words):
        inventory.check(groups, limit, ["localhost"])


def test_a_users_own_groups_are_not_misspellings():
    assert (
        inventory.check(
            {"gpu_nodes": ["a"], "cpu_nodes": ["b"], "gpu_nodes_old": ["c"]}, "a", ["a"]
        )
        is None
    )


def test_a_misspelt_group_of_switches_is_refused_and_switches_alone_serve_only_qos():
    for name in ("switch", "Switches", "swtiches"):
        with pytest.raises(Refusal, match="Name it 'switches'"):
            inventory.check({"gpu_nodes": ["a"], name: ["leaf"]}, None, [])
    inventory.check({"gpu_nodes": ["a"], "ib_switches": ["leaf"]}, None, [])
    inventory.check({"switches": ["leaf"]}, "leaf", ["leaf"], switches_suffice=True)
    with pytest.raises(Refusal, match="no host in the group"):
        inventory.check({"switches": ["leaf"]}, None, [])
