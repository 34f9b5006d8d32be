"""A lab whose nodes and controller have no route out: from a bundle, and through a proxy."""

import json
import os
import shutil
import subprocess
import tarfile

import pytest

from lab import network

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(2400),
    pytest.mark.skipif(os.geteuid() != 0, reason="it enters the gateway's network"),
]
# As docs/install.md lists them.
STAYS = (
    *("/var/log/", "/var/cache/apt/", "/var/cache/ldconfig/", "/var/lib/apt/lists/"),
    *("/home/trainer/.ansible", "/root/.ansible", "/root/.conda"),
    *("/etc/group", "/etc/gshadow"),
)


def test_a_bundle_installs_and_proves_a_cluster_with_no_route_out(cluster, project_copy):
    bundle = cluster.scratch / "the bundle.tar"
    bare, untouched = cluster.state("node1"), cluster.everything("node1")
    cluster.make("bundle", BUNDLE=bundle).says("components", ok=True)
    assert cluster.state("node1") == bare
    with tarfile.open(bundle) as members:
        names = {each["name"] for each in json.load(members.extractfile("bom.json"))["components"]}
    assert {"dpdk", "pytorch", "g++", "ansible_core", "rdma-core"} <= names

    # The controller stands in the gateway's network, from which the way out is then taken.
    cluster.in_network(
        "gateway", "ip route delete default", undo="ip route add default via 10.0.2.2"
    )
    cluster.in_network(
        "gateway", "ip route add unreachable 10.0.2.3", undo="ip route delete 10.0.2.3"
    )
    hosts = "".join(
        f"{node} ansible_host={network.MANAGEMENT}.{node[-1]} ansible_ssh_extra_args=-oHostKeyAlias={node}\n"
        for node in cluster.nodes
    )
    lab = cluster.lab.directory
    (project_copy / "hosts").write_text(
        f"[gpu_nodes]\n{hosts}[gpu_nodes:vars]\nansible_user=trainer\ncuda_gpus=off\nmlnx_ofed_stack=inbox\n"
        f"ansible_ssh_common_args=-i {lab}/id_ed25519 -oUserKnownHostsFile={lab}/known_hosts\n"
    )
    inside = [
        "nsenter",
        f"--net=/proc/{cluster.lab.container('gateway').process()}/ns/net",
        "env",
        "-i",
        f"HOME={cluster.scratch}",
        "PATH=/usr/bin:/bin",
    ]

    def make(*words):
        return cluster.run([*inside, "make", "-C", project_copy, "INVENTORY=hosts", *words])

    make("preflight").says("FAILED", ok=False)  # not even Ansible can be had
    damaged = shutil.copy(bundle, cluster.scratch / "damaged.tar")
    subprocess.check_call(
        [
            "tar",
            "--delete",
            "--wildcards",
            "--file",
            damaged,
            "packages/*/ethtool_*",
            "sources/gloo*",
        ]
    )
    make("optireduce-full", f"BUNDLE={damaged}").says(
        "missing: packages/debian-12/ethtool_", "sources/gloo-", ok=False
    )
    assert cluster.state("node1") == bare
    make("optireduce-full", f"BUNDLE={bundle}", "INSTALL_BENCHMARK=1").says(
        "Compile dpdk", "Verdict: pass", ok=True
    )
    make("deploy", f"BUNDLE={bundle}").says("changed=0 ", ok=True)
    make("uninstall").says(ok=True)
    assert cluster.state("node1") == bare
    left = sorted(untouched ^ cluster.everything("node1"))
    assert [line for line in left if not line.startswith(STAYS)] == []
    assert cluster.as_root("node1", "tail -n 1 /etc/group").startswith("rdma:")


def test_nodes_that_reach_only_a_proxy_are_installed_through_it(cluster):
    rule = "nft 'add table ip test; add chain ip test out { type filter hook forward priority 0; }; add rule ip test out oifname tap0 reject'"
    cluster.in_network("gateway", rule, undo="nft delete table ip test")
    cluster.make("deploy", "--tags=rdma,conda", LIMIT="node2").says(ok=False)
    (cluster.scratch / "proxy.conf").write_text(
        f"Listen {network.GATEWAY}\nPort 3128\nLogLevel Connect\n"
    )
    (cluster.scratch / "resolv.conf").write_text(f"nameserver {network.NAME_SERVER}\n")
    start = 'mount --bind "$1/resolv.conf" /etc/resolv.conf; exec tinyproxy -d -c "$1/proxy.conf" > "$1/proxy.log"'
    inside = [
        "nsenter",
        f"--net=/proc/{cluster.lab.container('gateway').process()}/ns/net",
        "unshare",
        "--mount",
    ]
    with subprocess.Popen([*inside, "sh", "-ec", start, "sh", cluster.scratch]) as proxy:
        try:
            settings = dict.fromkeys(
                ["http_proxy", "https_proxy"], f"http://{network.GATEWAY}:3128"
            )
            run = cluster.make(
                "deploy",
                "--tags=rdma,conda",
                "-e",
                json.dumps({"shorttail_environment": settings}),
                LIMIT="node2",
            )
        finally:
            proxy.terminate()
    run.says("Python and PyTorch", ok=True)
    assert "conda" in (cluster.scratch / "proxy.log").read_text()
