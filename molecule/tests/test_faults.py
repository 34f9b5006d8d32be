"""`make verify` on Soft-RoCE: nothing on a healthy lab, and each staged fault in its place."""

import json

import pytest

from lab import faults

pytestmark = pytest.mark.slow
PLACES = {
    "link-down": ("node2/rail1", "its link is down"),
    "mtu": ("node2/rail1", "an MTU is too small"),
    "block-roce": ("node2/rail1", "is down"),
    "one-way": ("node2/rail1", "one-way: the port node2/rail1, when receiving"),
    "loss": ("node2/rail1", "loses packets"),
    "slow-port": ("node2/rail1", "is slow"),
    "no-provider": ("node2", "its provider is missing"),
    "memlock": ("node2", "may lock only 64 KiB"),
    "pfc-mismatch": ("node2/rail1", "pfc 4 -> pfc 3"),
    "dscp-mismatch": ("node2/rail1", "lossless on priority 3 on the NIC, and lossy on the switch"),
}


def test_a_healthy_lab_has_no_finding_and_keeps_nothing_running(cluster):
    run = cluster.make("verify", "--forks", "2")
    assert run.report["findings"] == [], run.output
    rates = [each for each in run.report["checks"] if each["id"] == "rdma.bandwidth"]
    assert [each["figures"]["gbps"] > 0 for each in rates] == [True] * 2 * len(cluster.nodes)
    lines = (cluster.scratch / "report/probes.jsonl").read_text().splitlines()
    assert json.loads(lines[0]) == {"schema": 1} and all(
        json.loads(each)["ok"] for each in lines[1:]
    )
    assert (
        cluster.ssh(
            "node1", "cat /proc/[0-9]*/comm | grep -E 'shorttail|^ib_(write|send)' || true"
        ).output
        == ""
    )


@pytest.mark.parametrize("fault", faults.FAULTS)
def test_a_staged_fault_is_found_in_its_place(cluster, fault):
    cluster.undo.callback(faults.heal, cluster.lab)
    faults.stage(cluster.lab, fault, "node2")
    run = cluster.make("verify", *["-e", "cluster_allow="] * (fault != "slow-port"))
    place, words = PLACES[fault]
    assert [
        place in each["where"] and words in each["cause"] for each in run.report["findings"]
    ] == [True], run.output
