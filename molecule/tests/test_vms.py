"""QoS, hugepages and vfio-pci on real kernels. The lab's DCB module stores settings and sends no pause frames."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.access import answers

PARAMETERS = "/sys/module/lab_dcb/parameters"
SPARE = "0000:00:06.0"
TOS = "mkdir -p /sys/kernel/config/rdma_cm/rxe0; cat /sys/kernel/config/rdma_cm/rxe0/ports/1/default_roce_*"


def root(cluster, node, script):
    run = cluster.run([*cluster.lab.ssh_command(node), "sudo sh -e"], script)
    assert run.status == 0, run.output
    return run.output


def dcb(cluster, node, port):
    shown = root(
        cluster,
        node,
        f"for kind in pfc ets app buffer; do dcb -j -N $kind show dev {port}; echo; done",
    )
    return {
        name: value
        for line in shown.split("\n")
        if line
        for name, value in json.loads(line).items()
    }


def pfc_changes(cluster, node):
    return int(root(cluster, node, f"cat {PARAMETERS}/pfc_changes"))


def assert_has_the_intent(cluster, node, port):
    found = dcb(cluster, node, port)
    assert found["prio_pfc"] == [priority == 3 for priority in range(8)]
    assert {dscp: priority for dscp, priority in found["dscp_prio"] if priority} == {
        16: 2,
        26: 3,
        48: 6,
    }
    assert found["prio_tc"] == [0, 0, 2, 3, 0, 0, 6, 0]
    assert (found["tc_bw"], found["tc_tsa"][6]) == ([20, 0, 30, 50, 0, 0, 0, 0], "strict")
    assert found["prio_buffer"] == [0, 0, 0, 1, 0, 0, 0, 0]


def nic_qos(cluster, node, **arguments):
    """The module alone, which is quicker under emulation than a whole run."""
    usual = {"interfaces": ["rail0", "rail1"], "switches_ready": True, "allow_link_flap": True}
    return cluster.module(node, "nic_qos", **{**usual, **arguments})


def test_dcb_reads_back_the_intent_and_the_second_run_bounced_no_link(cluster):
    for node in cluster.nodes:
        assert pfc_changes(cluster, node) == 2
    for port in ("rail0", "rail1"):
        assert_has_the_intent(cluster, "node2", port)


def reboot(cluster, name):
    boot = root(
        cluster,
        name,
        "cat /proc/sys/kernel/random/boot_id; systemd-run --quiet --on-active=1 --timer-property=AccuracySec=1s systemctl reboot",
    ).strip()
    end = time.monotonic() + 900
    # Not --wait, which can miss the end of the boot and wait for ever.
    has_booted = f"! grep -q {boot} /proc/sys/kernel/random/boot_id && systemctl is-system-running | grep -Eq 'running|degraded'"
    while not answers(cluster.lab.directory, name, has_booted, 30):
        assert time.monotonic() < end
        time.sleep(10)


def test_everything_survives_a_real_reboot(cluster):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: reboot(cluster, name), ("node1", "switch")))
    assert root(cluster, "node1", "systemctl --failed --no-legend") == ""
    for port in ("rail0", "rail1"):
        assert_has_the_intent(cluster, "node1", port)
    assert root(cluster, "node1", TOS).splitlines() == ["RoCE v2", "106"]
    kept = root(
        cluster,
        "node1",
        f"cat /sys/devices/system/node/node0/hugepages/*-2048kB/nr_hugepages; basename $(readlink /sys/bus/pci/devices/{SPARE}/driver)",
    )
    assert kept.split() == ["24", "vfio-pci"]
    limits = cluster.ssh(
        "node1",
        "ulimit -l; sudo systemd-run -q --wait --pipe --uid=trainer sh -c 'ulimit -l'; bash -lc 'echo $NCCL_IB_HCA $NCCL_IB_TC'",
    )
    assert limits.output.split() == ["unlimited", "unlimited", "=rxe0:1,rxe1:1", "106"]
    cluster.make("qos", LIMIT="node1,switch").says(
        "node1/rail1: warn: its driver has no setting for the CNP marking. All else is as intended",
        f"switch: pass: {2 * len(cluster.nodes)} ports as intended",
        "Links of node1/rail0, node1/rail1: pass",
        "sends no pause frames",
        "changed=0 ",
        ok=True,
    )


def test_dpdk_receives_on_the_second_nic_without_root(cluster):
    flood = """ip neighbour replace 198.19.0.99 lladdr 02:00:00:00:03:01 dev rail0
    systemd-run -q --unit=flood -p RuntimeMaxSec=120 python3 -c 'import socket, time
s = socket.socket(type=socket.SOCK_DGRAM)
while True: s.sendto(bytes(64), ("198.19.0.99", 11000)); time.sleep(0.05)'"""
    root(cluster, "node2", flood)
    cluster.undo.callback(root, cluster, "node2", "systemctl stop flood || true")
    options = f"--lcores '(0-1)@0' -a {SPARE} --in-memory --no-telemetry -- --forward-mode=rxonly --total-num-mbufs=2048 --stats-period 1 --no-numa"
    run = cluster.ssh(
        "node1",
        f"timeout 100 /opt/shorttail/dpdk/bin/dpdk-testpmd {options} 2>&1 </dev/null | sed '/RX-packets: [1-9][0-9]/q'",
    )
    run.says("net_e1000_em", "using IOMMU type 1", ok=True)
    assert re.search(r"RX-packets: [1-9]\d", run.output), run.output


def test_roce_packets_carry_the_intents_dscp_and_ect(cluster):
    """Through rdma_cm, as an application that sets nothing itself."""
    write = "timeout 100 ib_write_bw -R -d rxe1 -s 1024 -n 50 -F"
    with ThreadPoolExecutor() as pool:
        wire = pool.submit(
            root,
            cluster,
            "switch",
            "timeout 100 tcpdump -nv -c 20 -i br1 'udp port 4791 and greater 1000' 2>/dev/null",
        )
        server = pool.submit(root, cluster, "node2", write)
        root(
            cluster,
            "node2",
            "for try in $(seq 60); do rdma resource show cm_id | grep -q LISTEN && break; sleep 1; done",
        )
        root(
            cluster,
            "switch",
            "for try in $(seq 60); do ip -d link show br1 | grep -q 'promiscuity 1' && break; sleep 1; done",
        )
        root(cluster, "node1", f"{write} 198.19.1.2")
        server.result()
    assert re.findall(r"\(tos ([^ ]+),", wire.result()) == ["0x6a,ECT(0)"] * 20


def marked_under_congestion(cluster):
    """Of the RoCE packets that reach node2, how many say CE; and how many there are."""
    write = ". /run/shorttail/fabric.env; timeout 100 ib_write_bw -d rxe1 -x 1 --tclass=$NCCL_IB_TC -q 4 -s 65536 -n 8 -u 22 -F"
    listen = f"""tcpdump -Z root -n -s 64 --immediate-mode -B 16384 -i rail1 -Q in -w /tmp/wire 'udp port 4791' 2>/tmp/said &
    until grep -q listening /tmp/said; do sleep 1; done
    ({write}) >/dev/null; kill $!; wait
    for which in 'ip[1] = 0x6b' 'ip'; do tcpdump -Z root --count -r /tmp/wire "$which" 2>/dev/null; done"""
    with ThreadPoolExecutor() as pool:
        server = pool.submit(root, cluster, "node2", listen)
        root(
            cluster,
            "node2",
            "for try in $(seq 60); do ss -Hltn | grep -q :18515 && break; sleep 1; done",
        )
        root(cluster, "node1", f"{write} 198.19.1.2")
    return [int(each) for each in re.findall(r"(\d+) packets?", server.result())]


@pytest.mark.slow
def test_the_switch_marks_roce_under_congestion_only_with_our_configuration(cluster):
    """The shaper is the bottleneck. It takes the place of our queues, which then return beneath it."""
    root(
        cluster,
        "switch",
        "tc qdisc replace dev swp5 root handle 1: tbf rate 3mbit burst 8kb limit 3mb",
    )
    marked, arrived = marked_under_congestion(cluster)
    assert (marked, arrived >= 2000) == (0, True)
    cluster.make("qos", LIMIT="switch").says("switch: pass", "changed=1 ", ok=True)
    marked, arrived = marked_under_congestion(cluster)
    print(f"{marked} of {arrived} marked")
    assert 0 < marked < arrived
    root(
        cluster,
        "switch",
        "tc qdisc change dev swp5 root handle 1: tbf rate 1gbit burst 1mb limit 3mb",
    )


@pytest.mark.slow
def test_a_rollback_undoes_the_last_run_on_the_switch_and_the_nics(cluster):
    def state():
        listed = "for port in swp1 swp4; do dcb -N app show dev $port; dcb pfc show dev $port prio-pfc; tc qdisc show dev $port; done; cat /etc/shorttail/*"
        # The kernel gives a queue that has no handle a new number each time.
        switch = re.sub(r"(?m)^qdisc red \w+:", "qdisc red", root(cluster, "switch", listed))
        return switch, root(cluster, "node1", "cat /etc/shorttail/qos.json /etc/nccl.conf")

    before = state()
    cluster.make("qos", "-e", '{"fabric_qos": {"roce": {"dscp": 24, "priority": 4}}}').says(
        "PFC on priority 4", "both ends agree", ok=True
    )
    assert all(new != old for new, old in zip(state(), before, strict=True))
    cluster.make("rollback", WHAT="qos").says("switch: pass: rolled back", ok=True)
    for new, old in zip(state(), before, strict=True):
        assert new.splitlines() == old.splitlines()
    assert_has_the_intent(cluster, "node1", "rail0")


@pytest.mark.slow
@pytest.mark.parametrize("confirmed", [False, True])
def test_a_change_on_the_ssh_port_undoes_itself_unless_it_is_confirmed(cluster, confirmed):
    if confirmed:
        cluster.make(
            "qos",
            "-e",
            "fabric_rails=mgmt0,rail1 optireduce_device= fabric_switches_ready=true",
            LIMIT="node2",
        ).says("Confirm the change", ok=True)
        assert_has_the_intent(cluster, "node2", "mgmt0")
        assert "shorttail" not in root(cluster, "node2", "systemctl list-timers")
        return
    earlier = pfc_changes(cluster, "node2")
    nic_qos(cluster, "node2", interfaces=["mgmt0"], revert_after=5).says(
        '"needs_confirmation": true', ok=True
    )
    root(
        cluster,
        "node2",
        "for try in $(seq 90); do [ -e /run/shorttail/qos-unconfirmed.json ] || break; sleep 1; done",
    )
    assert pfc_changes(cluster, "node2") == earlier + 2
    found = dcb(cluster, "node2", "mgmt0")
    assert (any(found["prio_pfc"]), found.get("dscp_prio"), found["tc_tsa"][0]) == (
        False,
        None,
        "vendor",
    )
    assert "mgmt0" not in root(cluster, "node2", "cat /etc/shorttail/qos.json")


@pytest.mark.slow
def test_drift_is_reported_with_its_rival_and_a_refusal_leaves_the_ports_as_they_were(cluster):
    # Beside the rival we announce no port, and the switch forgets the last ones in ten minutes.
    cluster.module("node2", "fabric_announce", rails={"rail0": 0, "rail1": 1}).says(ok=True)
    root(
        cluster,
        "node2",
        "dcb pfc set dev rail1 prio-pfc all:off; systemd-run -q --unit=rival sh -c 'cp /bin/sleep /var/tmp/lldpad; exec /var/tmp/lldpad 600'",
    )
    run = cluster.make("status", LIMIT="node2")
    run.says(
        "node2/rail1: fail: drift: pfc off -> pfc 3; DCBX is also set by lldpad",
        "sends no pause frames",
        ok=True,
    )

    before = [dcb(cluster, "node2", port) for port in ("rail0", "rail1")]
    cluster.undo.callback(root, cluster, "node2", f"echo 0 > {PARAMETERS}/refuse_pfc")
    root(cluster, "node2", f"systemctl stop rival; echo 1 > {PARAMETERS}/refuse_pfc")
    nic_qos(cluster, "node2", intent={"roce": {"dscp": "cs3"}}).says(
        "rail1 refused a change, and is as it was", ok=False
    )
    after = [dcb(cluster, "node2", port) for port in ("rail0", "rail1")]
    for found in (*before, *after):
        found["dscp_prio"].sort()
    assert after == before


# The real dcb, with what mlx5 adds to it: lld-managed is refused, and a change of PFC bounces the link.
LIKE_MLX5 = """#!/bin/sh
case "$*" in *lld-managed*) echo 'Error when attempting to set attribute' >&2; exit 1;; esac
/var/tmp/dcb "$@" || exit
case "$*" in 'pfc set dev rail1 '*)
  systemd-run -q sh -c 'ip link set rail1 down; sleep 30; touch /run/link-is-back; ip link set rail1 up'
  while [ "$(cat /sys/class/net/rail1/carrier 2>&1)" = 1 ]; do sleep 0.1; done
esac
"""


@pytest.mark.slow
def test_dcbx_goes_back_to_the_firmware_and_a_bounced_link_is_waited_for(cluster):
    cluster.undo.callback(root, cluster, "node2", "mv /var/tmp/dcb $(command -v dcb)")
    root(
        cluster,
        "node2",
        f"cp $(command -v dcb) /var/tmp; cat > $(command -v dcb) <<'END'\n{LIKE_MLX5}END",
    )
    nic_qos(cluster, "node2", intent={"dcbx": "firmware"}).says(ok=True)
    assert root(cluster, "node2", "dcb dcbx show dev rail1").strip() == ""
    root(cluster, "node2", "/var/tmp/dcb pfc set dev rail1 prio-pfc all:off")
    nic_qos(cluster, "node2").says(ok=True)
    shown = "test -e /run/link-is-back; cat /sys/class/net/rail1/carrier; dcb dcbx show dev rail1"
    assert root(cluster, "node2", shown).split() == ["1", "host", "ieee"]


@pytest.mark.slow
def test_a_driver_reload_gets_the_settings_back(cluster):
    root(
        cluster,
        "node2",
        """device=$(basename $(readlink /sys/class/net/rail1/device)); cd /sys/bus/virtio/drivers/virtio_net
        echo $device > unbind; echo $device > bind; udevadm settle; ip link set rail1 up; rdma link add rxe1 type rxe netdev rail1
        for try in $(seq 90); do dcb buffer show dev rail1 | grep -q 'prio-buffer.*3:1' && break; sleep 1; done""",
    )
    assert_has_the_intent(cluster, "node2", "rail1")


@pytest.mark.slow
def test_uninstall_gives_the_nics_and_the_memory_back(cluster):
    cluster.make("uninstall", LIMIT="node1").says(ok=True)
    found = dcb(cluster, "node1", "rail0")
    assert (any(found["prio_pfc"]), found.get("dscp_prio")) == (False, None)
    left = root(
        cluster,
        "node1",
        f"cat /proc/sys/vm/nr_hugepages; basename $(readlink /sys/bus/pci/devices/{SPARE}/driver); find /etc /usr/local /opt /var/lib -name '*shorttail*'",
    )
    assert left.split() == ["0", "e1000"]
