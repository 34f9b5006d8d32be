import pytest
from hypothesis import given
from hypothesis import strategies as st

from module_utils.node import facts, hugepages
from module_utils.system import jobs, links
from module_utils.system.ledger import Ledger


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 9)), max_size=8))
def test_a_cpu_list_gives_back_its_cpus(runs):
    cpus, parts = [], []
    for gap, length in runs:
        first = (cpus[-1] if cpus else -1) + gap
        cpus += range(first, first + length + 1)
        parts.append(f"{first}-{first + length}" if length else str(first))
    assert facts.parse_cpu_list(",".join(parts) + "\n") == cpus


@pytest.mark.parametrize(
    ("text", "system"),
    [
        ('NAME="A B"\n# note\nVERSION_ID="22.04"\nID=ubuntu\nID_LIKE=debian', "ubuntu 22.04"),
        ('ID="rocky"\nVERSION_ID="9.4"', "rocky 9"),
        ("ID=debian", "debian"),
        ("", "unknown"),
    ],
)
def test_the_system_is_named(text, system):
    assert facts.parse_os_release(text)["system"] == system


def test_a_vlan_port_is_traced_to_its_card(tmp_path):
    card = tmp_path / "sys/devices/0000:81:00.0"
    (card / "infiniband/mlx5_0").mkdir(parents=True)
    for name, value in {
        "vendor": "0x15b3",
        "device": "0x1017",
        "class": "0x020000",
        "numa_node": "1",
    }.items():
        (card / name).write_text(value + "\n")
    (card / "driver").symlink_to("../../bus/pci/drivers/mlx5_core")
    (tmp_path / "sys/class/net/ens1").mkdir(parents=True)
    (tmp_path / "sys/class/net/ens1/device").symlink_to(card)
    addresses = [
        {"family": "inet6", "local": "fe80::1", "prefixlen": 64},
        {"family": "inet", "local": "192.0.2.1", "prefixlen": 24},
    ]
    link = {
        "ifname": "ens1.7",
        "link": "ens1",
        "linkinfo": {"info_kind": "vlan"},
        "mtu": 9000,
        "flags": ["UP"],
        "addr_info": addresses,
    }
    [port] = links.ports([{"link_type": "loopback"}, link], tmp_path)
    assert (port["driver"], port["rdma_devices"], port["addresses"], port["up"]) == (
        "mlx5_core",
        ["mlx5_0"],
        ["192.0.2.1/24"],
        False,
    )
    assert (port["pci"]["address"], port["pci"]["device"], port["pci"]["numa_node"]) == (
        "0000:81:00.0",
        "1017",
        1,
    )


@pytest.mark.parametrize(
    ("port", "busy"), [(53, False), (11000, True), (11064, True), (11100, False)]
)
def test_a_job_is_known_by_its_port(port, busy):
    assert (
        jobs.runtime_is_running(f"sl local_address rem\n 1: 010013C6:{port:04X} 00000000:0000")
        is busy
    )


@pytest.fixture
def counter(tmp_path):
    """A directory standing in for /sys, which a container may not write."""
    path = tmp_path / "sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages"
    path.parent.mkdir(parents=True)
    path.write_text("0\n")
    (path.parents[2] / "meminfo").write_text("Node 1 MemTotal:       8388608 kB\n")
    return path


def reserve(root, pages, check_mode=False):
    ledger = Ledger(check_mode, root)
    return hugepages.reserve(ledger, pages), bool(ledger.changes)


def test_hugepages_are_reserved_once_and_kept_for_the_next_boot(counter, tmp_path):
    assert reserve(tmp_path, {"1": 512}, True) == ({"1": 0}, True)
    assert not (tmp_path / "etc").exists()
    assert reserve(tmp_path, {"1": 512}) == ({"1": 512}, True)
    assert reserve(tmp_path, {"1": 512}) == ({"1": 512}, False)
    assert hugepages.survey(tmp_path)["1"]["pages"] == 512
    boot = (tmp_path / "etc/tmpfiles.d/shorttail-hugepages.conf").read_text()
    assert boot.splitlines()[1] == f"w /{counter.relative_to(tmp_path)} - - - - 512"


def test_someone_elses_hugepages_are_never_lowered(counter, tmp_path):
    counter.write_text("8192\n")
    assert reserve(tmp_path, {"1": 512}) == ({"1": 8192}, False)
    assert not (tmp_path / "etc").exists()


def test_our_own_hugepages_shrink_and_go_back_to_what_was_there(counter, tmp_path):
    counter.write_text("10\n")
    reserve(tmp_path, {"1": 512})
    assert reserve(tmp_path, {"1": 100}) == ({"1": 100}, True)
    reserve(tmp_path, {})
    assert counter.read_text() == "10\n"
    assert list((tmp_path / "etc/tmpfiles.d").iterdir()) == []


def test_hugepages_that_someone_raised_after_us_stay(counter, tmp_path):
    reserve(tmp_path, {"1": 512})
    counter.write_text("4096\n")
    assert reserve(tmp_path, {"1": 512})[0] == {"1": 4096}
    assert list((tmp_path / "etc/tmpfiles.d").iterdir()) == []
