"""Bad input and bad luck: one clear message, nothing half installed, and a rerun that carries on."""

import os
import signal
import socket
import subprocess

import pytest

RELEASES = "ls -A /opt/shorttail/store; readlink /opt/shorttail/dpdk /opt/shorttail/runtime"


def test_every_reason_to_refuse_comes_in_one_message(cluster):
    cluster.as_root("node3", "mount -t tmpfs -o size=20m small /mnt", undo="umount /mnt")
    cluster.as_root(
        "node4", "mv /etc/sudoers.d/trainer /root", undo="mv /root/trainer /etc/sudoers.d"
    )
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (cluster.scratch / "more.yml").write_text(
            f"""gpu_nodes:
              hosts:
                node2: {{fabric_rails: [eth7]}}
                node3: {{shorttail_prefix: /mnt/software}}
                node5: {{ansible_host: 127.0.0.1, ansible_port: {closed.getsockname()[1]}}}"""
        )
        run = cluster.make("optireduce-full", "-i", str(cluster.scratch / "more.yml"))
    assert run.status != 0
    assert run.output.count("FAILED") == 1, run.output
    assert (
        "node2: fabric_rails has 'eth7', which is neither a port here nor an IPv4 subnet"
        f" (set in {cluster.scratch}/more.yml:3). Choose from: eth0" in run.output
    )
    assert "node3: the disk under /mnt/software has 20 MiB free" in run.output
    assert (
        "node4: it could not be read (Missing sudo password). Add ARGS=--ask-become-pass."
        in run.output
    )
    assert "Connection refused). Check that it is on" in run.output
    assert (run.report["verdict"], sorted(run.checks("preflight"))) == (
        "fail",
        ["node2", "node3", "node4", "node5"],
    )
    assert cluster.as_root("node3", "ls -A /mnt") == ""


@pytest.mark.slow
def test_an_ambiguous_fabric_gets_a_proposal_that_works(cluster):
    for node in cluster.nodes:
        cluster.add_port(node, f"198.19.9.{node[-1]}/24")
    here = ("-e", f"shorttail_build_dir={cluster.scratch}")
    run = cluster.make("preflight", *here)
    assert run.status != 0
    assert (
        "node1, node2, node3, node4: the fabric is ambiguous: it could be 198.19.0.0/24 or 198.19.9.0/24"
        in run.output
    )
    assert (
        cluster.make(
            "preflight", *here, "-e", f"@{cluster.scratch}/fabric_rails.proposal.yml"
        ).status
        == 0
    )


def test_a_limit_that_matches_no_node_is_an_error(cluster):
    (cluster.scratch / "more.yml").write_text("switches: {hosts: {leaf1.invalid: null}}")
    run = cluster.make("deploy", "-i", str(cluster.scratch / "more.yml"), LIMIT="switches")
    assert run.status != 0
    assert "The limit 'switches' matches no host" in run.output


def test_a_source_with_the_wrong_hash_stops_the_run(cluster):
    pool = cluster.scratch / "mirror/pool/main/d/dpdk"
    pool.mkdir(parents=True)
    (pool / "dpdk_20.11.10.orig.tar.xz").write_text("not DPDK")
    before = cluster.as_root("node1", RELEASES)
    settings = f"shorttail_build_dir={cluster.scratch} shorttail_debian_mirror=file://{cluster.scratch}/mirror dpdk_extra_drivers=net/ena"
    with socket.socket() as closed:  # a proxy that refuses all, so that only this mirror answers
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        run = cluster.make("dpdk", "-e", settings, http_proxy=proxy, https_proxy=proxy)
    assert run.status != 0
    assert "No source gave the pinned dpdk 20.11.10" in run.output
    assert (
        "but 60d1ccd072102dd032c7915f6664bf4124f50e712045b6a3c55e651cb75cd530 is pinned"
        in run.output
    )
    assert cluster.as_root("node1", RELEASES) == before


@pytest.mark.slow
def test_check_mode_shows_drift_and_deploy_mends_it(cluster):
    cluster.as_root(
        "node2",
        "echo 198.19.0.9=02:00:00:00:01:09 >> /etc/optireduce/dpdk.cfg; rm /opt/shorttail/dpdk",
    )
    run = cluster.make("deploy", CHECK=1)
    assert (run.status, "-198.19.0.9=" in run.output, "changed=2 " in run.output) == (
        0,
        True,
        True,
    ), run.output
    assert "changed=2 " in cluster.make("deploy").output
    assert "198.19.0.9" not in cluster.as_root("node2", "cat /etc/optireduce/dpdk.cfg")


@pytest.mark.slow
def test_a_disk_that_fills_during_the_install_leaves_no_half_release(cluster):
    # Only the store is small, so the plan's own look at the prefix does not see it coming.
    cluster.undo.callback(lambda: cluster.make("deploy"))
    cluster.as_root(
        "node4",
        "mount -t tmpfs -o size=1m small /opt/shorttail/store",
        undo="umount /opt/shorttail/store",
    )
    run = cluster.make("dpdk", LIMIT="node4")
    assert run.status != 0
    assert "FAILED on node4: Unpacking dpdk ran out of disk space. Free some space" in run.output
    assert (
        cluster.as_root("node4", "ls /opt/shorttail/store /var/cache/shorttail | grep dpdk || true")
        == ""
    )


@pytest.mark.slow
def test_an_install_that_is_killed_carries_on(cluster):
    cluster.as_root("node3", "rm -r /opt/shorttail/store/conda-* /opt/shorttail/store/runtime-*")
    command = cluster.make_command("deploy", LIMIT="node3")
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True
    ) as first:
        cluster.as_root(
            "node3", "until [ -d /opt/shorttail/store/conda-*/lib ]; do sleep 0.1; done"
        )
        os.killpg(first.pid, signal.SIGKILL)
    cluster.as_root(
        "node3",
        "kill -9 $(grep -l 'conda_environmen[t]\\|micromamb[a]' /proc/[0-9]*/cmdline | cut -d/ -f3)",
    )
    assert "node3  debian 12  current  missing  missing" in cluster.make("status").output

    run = cluster.make("deploy", LIMIT="node3")
    assert run.status == 0, run.output
    assert "Compile" not in run.output
    assert (
        cluster.ssh(
            "node3",
            "optireduce-run --exec python -c 'import torch, optireduce; optireduce.stats()'",
        ).status
        == 0
    )
