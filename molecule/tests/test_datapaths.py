"""Real jobs on DPDK, on the networks and NIC layouts that users have."""

import json
import re
import sys

import pytest

PAIR = ("node1", "node2")
ON_DPDK = "OPTIREDUCE_DATAPATH=dpdk"


def exact(runs):
    results = [run.printed_json() for run in runs]
    for result in results:
        assert (result["wrong_elements"], result["operations"], result["bytes_lost"]) == (0, 12, 0)
    return results


def logs_of(run, ranks):
    assert (run.status, run.output.count('"wrong_elements": 0,')) == (0, ranks), run.output
    return [json.loads(line) for line in run.output.splitlines() if '"schema"' in line]


def own_address_map(cluster, node, content):
    cluster.as_root(node, f"printf '{content}' > /tmp/own.cfg", undo="rm /tmp/own.cfg")
    return f"{ON_DPDK} GLOO_DPDK_CONFIG=/tmp/own.cfg"


def test_loss_is_repaired_and_every_packet_is_marked_whatever_the_datapath(cluster):
    ours = "udp dport 11000-11064"
    cluster.filter_at_switch(
        f"{ours} ip dscp 16 ip ecn ect0 counter",
        f"{ours} counter",
        f"{ours} numgen random mod 100 < 2 drop",
    )
    settings = {
        "node1": "",
        "node2": "OPTIREDUCE_XDP_MODE=native",
        "node3": "OPTIREDUCE_DATAPATH=udp",
    }
    results = exact(cluster.allreduce(settings))
    assert [result["datapath"] for result in results] == ["dpdk", "dpdk", "udp"]
    assert all(
        result["packets_repaired"] > 100 and result["frames_rejected"] == 0 for result in results
    )
    marked, seen = map(
        int,
        re.findall(r"packets (\d+)", cluster.in_network("switch", "nft list table bridge test")),
    )
    assert marked == seen > 100_000


def test_the_deadline_ends_an_operation_that_cannot_be_repaired(cluster):
    # In stage 1, one chunk of whichever half node2 sends, each time that it is sent.
    terms = "ip saddr 198.19.0.2 udp dport 11000 @th,80,8 1 @th,94,2 0"
    cluster.filter_at_switch(*(f"{terms} @th,208,32 {chunk} drop" for chunk in (5, 5000)))
    settings = f"{ON_DPDK} OPTIREDUCE_APPROXIMATE=all GLOO_DPDK_TIMEOUT=1500"
    runs = cluster.allreduce(dict.fromkeys(PAIR, settings))
    first, second = (run.printed_json() for run in runs)
    assert (first["bytes_lost_by_stage"], second["bytes_lost"]) == ([12 * 1448, 0], 0)
    assert first["wrong_elements"] == second["wrong_elements"] == 12 * 1448 // 4
    assert first["operations_inexact"] == second["operations_inexact"] == 12
    assert all("a sum is an estimate" in run.output for run in runs)


@pytest.mark.parametrize("datapath", ["dpdk", "udp"])
def test_ranks_on_one_host_take_a_rail_each_though_the_rails_do_not_meet(cluster, datapath):
    for node in PAIR:
        cluster.add_port(node, f"198.19.1.{node[-1]}/24")
        strict = "echo {} > /proc/sys/net/ipv4/conf/all/rp_filter"
        cluster.in_network(node, strict.format(1), undo=strict.format(0))
    cluster.filter_at_switch(
        'iifname "node1b" oifname "node2" drop',
        'iifname "node2b" oifname "node1" drop',
        'iifname "node1" oifname "node2b" drop',
        'iifname "node2" oifname "node1b" drop',
    )
    settings = f"OPTIREDUCE_RAILS=eth1,eth2 OPTIREDUCE_DATAPATH={datapath}"
    for run in cluster.launch(
        dict.fromkeys(PAIR, settings), "--nproc-per-node 2 -m optireduce.proof.allreduce"
    ):
        logs = logs_of(run, 2)
        assert sorted((log["rank"] % 2, log["rail"]) for log in logs) == [(0, "eth1"), (1, "eth2")]
        for log in logs:
            assert (log["datapath"], log["groups"], log["packets_rejected"]) == (datapath, 2, 0)
            assert log["packets_leaked_to_kernel"] == 0
            assert log["packets_sent"] / 2 < log["packets_through_memory"] < log["packets_sent"]


@pytest.mark.parametrize("ranks", [2, pytest.param(8, marks=pytest.mark.slow)])
def test_ranks_that_share_a_port_all_use_dpdk(cluster, ranks):
    arguments = f"--nproc-per-node {ranks} -m optireduce.proof.allreduce"
    for run in cluster.launch(dict.fromkeys(PAIR, ON_DPDK), arguments):
        logs = logs_of(run, ranks)
        assert [(log["datapath"], log["steering"]) for log in logs] == [("dpdk", "xdp")] * ranks
        for log in logs:
            assert (log["packets_leaked_to_kernel"], log["frames_rejected"]) == (0, 0)
            assert sum(log["frames_by_queue"]) > 5000
        assert max(map(int, re.findall(r'"kernel_udp_datagrams": (\d+)', run.output))) < 20
    assert [cluster.leftovers(node) for node in PAIR] == ["", ""]


# Ranks 0 and 1 are on node1. Rank 0 has started the relay that rank 1 needs to reach rank 3.
OUTLIVES = """
import os, signal, sys, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
pair, rank, how = dist.new_group([1, 3]), dist.get_rank(), sys.argv[1]
processes = [None] * 4
dist.all_gather_object(processes, os.getpid())
if rank in (1, 3):
    dist.barrier(pair)  # until then, rank 3 may still need rank 0
if rank == 1 and how != "ends":
    os.kill(processes[0], signal.SIGSTOP)
if rank == 0 and how != "ends":
    time.sleep(5)
if rank in (1, 3):
    time.sleep(3)
    values = torch.ones(1_000_000)
    dist.all_reduce(values, group=pair)
    print("sum", values.unique().tolist(), flush=True)
if rank == 1 and how != "ends":
    os.kill(processes[0], signal.SIGCONT if how == "freezes" else signal.SIGKILL)
"""


@pytest.mark.slow
@pytest.mark.parametrize("how", ["ends", "freezes", "is-killed"])
def test_a_shared_port_outlives_the_rank_that_opened_it_but_not_the_job(cluster, how):
    for node in PAIR:
        cluster.as_root(node, f"cat > /tmp/two.py <<'END'{OUTLIVES}END", undo="rm /tmp/two.py")
    runs = cluster.launch(dict.fromkeys(PAIR, ON_DPDK), f"--nproc-per-node 2 /tmp/two.py {how}")
    assert all("sum [2.0]" in run.output for run in runs), runs
    assert (runs[0].status == 0) == (how != "is-killed"), runs[0].output
    assert [cluster.leftovers(node) for node in PAIR] == ["", ""]


STRAGGLES = """
import time, torch, torch.distributed as dist
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(300, 300))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
torch.manual_seed(dist.get_rank())
for step in range(20):
    time.sleep(2 if (step, dist.get_rank()) == (12, 1) else 0.05)
    optimizer.zero_grad()
    model(torch.randn(8, 300)).square().mean().backward()
    optimizer.step()
print("weights", model.module.weight.double().sum().item().hex())
"""


@pytest.mark.slow
def test_a_straggler_is_carried_over_dpdk_and_keeps_the_same_weights(cluster):
    for node in PAIR:
        cluster.as_root(node, f"cat > /tmp/late.py <<'END'{STRAGGLES}END", undo="rm /tmp/late.py")
    runs = cluster.launch(dict.fromkeys(PAIR, f"{ON_DPDK} OPTIREDUCE_LATE=carry"), "/tmp/late.py")
    [first], [second] = (re.findall(r"weights \S+", run.output) for run in runs)
    late = runs[1].printed_json()
    assert (first, late["datapath"]) == (second, "dpdk")
    assert late["largest_lag"] == 4 <= late["operations_partial"]


def test_a_job_takes_sockets_where_dpdk_would_be_slower_and_says_so(cluster):
    script = 'import torch.distributed as dist; dist.init_process_group("gloo")'
    for node in PAIR:
        cluster.as_root(node, f"echo '{script}' > /tmp/join.py", undo="rm /tmp/join.py")
    for run in cluster.launch(dict.fromkeys(PAIR, ""), "/tmp/join.py"):
        assert run.printed_json()["datapath"] == "udp"
        assert "using kernel sockets, not DPDK: on eth1 DPDK would go through AF_XDP" in run.output


def test_dpdk_listens_on_every_queue_of_a_port_that_has_no_channels(cluster):
    """A bond is such a port. This kernel may lack bonding, so a macvlan stands in."""
    settings = {}
    for node in PAIR:
        cluster.in_network(
            node,
            f"""ip link add link eth1 name many0 address 02:00:00:00:03:0{node[-1]} numrxqueues 3 numtxqueues 3 type macvlan
            echo 1 > /proc/sys/net/ipv4/conf/many0/arp_ignore
            ip link set many0 up; ip address add 198.19.3.{node[-1]}/24 dev many0""",
            undo="ip link delete many0",
        )
        listed = own_address_map(
            cluster, node, r"198.19.3.1=02:00:00:00:03:01\n198.19.3.2=02:00:00:00:03:02"
        )
        settings[node] = f"{listed} GLOO_SOCKET_IFNAME=many0"
    assert [len(each["frames_by_queue"]) for each in exact(cluster.allreduce(settings))] == [3, 3]


@pytest.mark.slow
def test_an_address_map_saved_on_windows_works_and_a_missing_peer_is_named(cluster):
    messy = r"\357\273\277# nodes\r\n 198.19.0.1 = 02-00-00-00-01-01 # first\r\n\r\n198.19.0.2=02:00:00:00:01:02\r\n"
    settings = {node: own_address_map(cluster, node, messy) for node in PAIR}
    exact(cluster.allreduce(settings))
    for run in cluster.allreduce({**settings, "node3": ON_DPDK}):
        assert run.status != 0
        assert "/tmp/own.cfg has no line for 198.19.0.3 (rank 2)" in run.output


@pytest.mark.slow
def test_a_second_nic_is_planned_configured_and_proven(cluster):
    cluster.undo.callback(lambda: cluster.make("deploy"))
    for node in PAIR:
        cluster.add_port(node)
    (cluster.scratch / "second.yml").write_text(
        "gpu_nodes: {hosts: {node1: {optireduce_device: eth2}, node2: {optireduce_device: eth2}}}"
    )
    run = cluster.make(
        "optireduce-full", "-i", str(cluster.scratch / "second.yml"), LIMIT="node1,node2,node3"
    )
    assert run.status == 0, run.output
    # By itself, node3 would take sockets, whose packets go to the first NIC.
    assert run.checks("optireduce.speed")["node3"]["figures"]["datapath"] == "dpdk"
    received = int(cluster.as_root("node2", "cat /sys/class/net/eth2/statistics/rx_packets"))
    assert (
        received
        >= run.checks("optireduce.allreduce")["node2"]["figures"]["packets_received"]
        > 10_000
    )
    assert "198.19.0.4=" in cluster.as_root("node1", "cat /etc/optireduce/dpdk.cfg")


# What any port hears from its neighbours: a broadcast, a multicast, and a unicast that is flooded.
CHATTER = """
import socket, time
link = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
for _ in range(6000):
    for mac in ("ffffffffffff", "333300000002", "020000009999"):
        link.sendto(bytes(46), ("br0", 0x88B5, 0, 0, bytes.fromhex(mac)))
    time.sleep(0.05)
"""


def test_dpdk_can_own_a_whole_port(cluster):
    """AF_PACKET takes the same code path as a NIC on vfio-pci, which a container cannot have."""
    settings, numbers = {}, (1, 2, 3)
    for node in (f"node{number}" for number in numbers):
        cluster.add_port(node)
        listed = own_address_map(
            cluster, node, r"\n".join(f"198.19.0.{n}=02:00:00:00:02:0{n}" for n in numbers)
        )
        settings[node] = f"{listed} OPTIREDUCE_DEVICE=net_af_packet0,iface=eth2,framecnt=4096"
    cluster.filter_at_switch("udp dport 11000-11064 numgen random mod 1000 < 5 drop")
    pid = cluster.in_network("switch", f"{sys.executable} -c '{CHATTER}' >/dev/null 2>&1 & echo $!")
    cluster.undo.callback(cluster.in_network, "switch", f"kill {pid}")
    for each in exact(cluster.allreduce(settings)):
        assert (each["steering"], each["frames_rejected"]) == ("dedicated", 0)
        # It takes frames in two segments, so a sum is copied once for both peers.
        assert each["packets_sharing_a_copy"] > 1000 and each["packets_repaired"] > 0
    del settings["node3"]
    for run in cluster.launch(settings, "--nproc-per-node 2 -m optireduce.proof.allreduce"):
        assert [log["steering"] for log in logs_of(run, 2)] == ["dedicated"] * 2


def test_jumbo_frames_on_many_queues_and_threads_cross_a_router(cluster):
    switch = cluster.lab.container("switch").process()
    cluster.in_network(
        "switch",
        "echo 1 > /proc/sys/net/ipv4/ip_forward",
        undo="echo 0 > /proc/sys/net/ipv4/ip_forward",
    )
    settings = {}
    for node, here, there in (("node1", 1, 2), ("node2", 2, 1)):
        shape = "mtu 9000 numtxqueues 4 numrxqueues 4"
        cluster.in_network(
            node,
            f"""ip link add eth2 address 02:00:00:00:02:0{here} {shape} type veth peer name to{here} {shape} netns {switch}
            ip link set eth2 up; ip address add 198.19.{here}.1/24 dev eth2; ip route add 198.19.{there}.0/24 via 198.19.{here}.254""",
            undo="ip link delete eth2",
        )
        cluster.in_network(
            "switch",
            f"ip link set to{here} up; ip address add 198.19.{here}.254/24 dev to{here}; ethtool -K to{here} tx off",
        )
        listed = own_address_map(
            cluster, node, r"198.19.1.1=02:00:00:00:02:01\n198.19.2.1=02:00:00:00:02:02"
        )
        settings[node] = f"{listed} GLOO_SOCKET_IFNAME=eth2"
    for result in exact(cluster.allreduce(settings)):
        assert result["bytes_expected"] / result["packets_received"] > 2500
    cluster.in_network("switch", "ip route add 198.19.2.1 dev to2 mtu lock 2200")
    threaded = {node: f"{own} OPTIREDUCE_THREADS=3" for node, own in settings.items()}
    for result in exact(cluster.allreduce(threaded)):
        assert (result["threads"], result["frames_rejected"]) == (3, 0)
        assert sum(result["frames_by_queue"]) >= result["packets_received"]
        assert 1800 < result["bytes_expected"] / result["packets_received"] < 2200
    assert cluster.as_root("node1", "cat /sys/class/net/eth2/mtu") == "9000\n"


def test_groups_come_and_go_on_one_dpdk_and_a_forked_loader_does_no_harm(cluster):
    script = """
import json, torch, torch.distributed as dist
sums = []
dist.init_process_group("gloo")
for _ in range(3):
    group = dist.new_group()
    for batch in torch.utils.data.DataLoader(torch.ones(2, 50000), num_workers=1):
        dist.all_reduce(batch, group=group)
        sums.append(batch.sum().item())
    dist.destroy_process_group(group)
print(json.dumps({"sums": sums}))
"""
    for node in PAIR:
        cluster.as_root(node, f"cat > /tmp/groups.py <<'END'{script}END", undo="rm /tmp/groups.py")
    for run in cluster.launch(dict.fromkeys(PAIR, ON_DPDK), "/tmp/groups.py"):
        assert (run.printed_json()["sums"], run.printed_json()["operations"]) == ([100_000] * 6, 6)
