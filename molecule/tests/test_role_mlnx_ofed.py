"""The RDMA stack. The card, the reboot and the vendor's files are stand-ins; apt and DKMS are real."""

import hashlib

import pytest

from lab.stand_ins import fitting, vendors

NODE = "node3"
MACHINE = "/var/lib/lab-machine"
LOADED = "cat /sys/module/mlx5_core/version"


def tarball(cluster):
    path = cluster.lab.directory / f"vendors/{vendors.TARBALL}.tgz"
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return {
        "mlnx_ofed_tarball": str(path),
        "mlnx_ofed_sha256": digest,
        "shorttail_build_dir": str(cluster.scratch),
    }


def strip(cluster, *nodes):
    if any(cluster.as_root(node, "ls -d /var/lib/shorttail 2>/dev/null || true") for node in nodes):
        cluster.make("uninstall", LIMIT=",".join(nodes)).says(ok=True)
    for node in nodes:
        fitting.plug_in(cluster.lab, node, connectx=fitting.CONNECTX_6)
        cluster.events(node)


@pytest.fixture
def bare(cluster):
    """The state of a node that has nothing of ours."""
    strip(cluster, NODE)
    return cluster.state(NODE)


def test_the_stack_is_in_use_after_one_node_and_then_the_others_rebooted(cluster):
    events = {node: cluster.events(node) for node in cluster.nodes}
    for node in cluster.nodes:
        assert cluster.as_root(node, LOADED).strip() == vendors.MLNX_OFED
        assert "flashed" not in events[node]
        held = cluster.as_root(node, "apt-mark showhold").split()
        assert {"mlnx-ofed-kernel-dkms", "libibverbs1"} <= set(held)
    assert events["node1"]["up"] < events["node2"]["down"]
    assert events["node2"]["up"] < events["node3"]["down"]


def test_ofed_with_the_in_tree_driver_after_a_kernel_update_is_rebuilt(cluster):
    cluster.as_root(
        "node2",
        f"dkms uninstall mlnx-ofed-kernel/{vendors.MLNX_OFED} --all; update-initramfs -u; lab-machine boot",
    )
    assert cluster.as_root("node2", f"ofed_info -s; {LOADED}").split() == [
        "OFED-internal-24.10-2.1.8:"
    ]
    cluster.make_on("node2", "mlnx-ofed", "reboot").says(
        "OFED 24.10-2.1.8, rebuilt for 6.1.", ok=True
    )
    assert cluster.as_root("node2", LOADED).strip() == vendors.MLNX_OFED


def test_firmware_settings_need_consent_and_report_their_reset(cluster):
    settings = {"mlnx_ofed_firmware": {"link_type": "ETH", "dcbx": "firmware", "ats": "on"}}
    cluster.make_on("node1", "mlnx-ofed", **settings).says(
        "not done: setting LLDP_NB_DCBX_P1=1", "ALLOW=firmware", ok=False
    )
    assert cluster.events("node1") == {}
    run = cluster.make_on("node1", "mlnx-ofed", "firmware,link_flap", **settings)
    run.says("reboot pending: the firmware's LLDP_NB_DCBX_P1", ok=False)
    assert list(cluster.events("node1")) == [
        "mstconfig LLDP_NB_DCBX_P1=1 LLDP_NB_TX_MODE_P1=2 LLDP_NB_RX_MODE_P1=2 ATS_ENABLED=1"
    ]
    cluster.make_on("node1", "mlnx-ofed", "reboot", **settings).says(ok=True)
    assert list(cluster.events("node1")) == ["down", "up"]


def test_our_own_install_moves_on_to_doca(cluster):
    cluster.make_on("node2", "mlnx-ofed", "link_flap", mlnx_ofed_stack="doca").says(
        "DOCA-OFED 3.2.1", ok=True
    )
    assert cluster.as_root("node2", LOADED).strip() == "25.10-1.7.1"
    assert "mlnx-ofed-kernel-dkms" in cluster.as_root("node2", "apt-mark showhold")
    cluster.make_on("node2", "preflight", mlnx_ofed_stack="mlnx_ofed").says(
        "cannot safely turn that into", ok=False
    )


def test_uninstall_leaves_what_others_need_and_nothing_else(cluster):
    cluster.as_root(
        "node1",
        "apt-get install --yes --no-install-recommends g++-12",
        undo="apt-get autopurge --yes g++-12 gcc-12",
    )
    cluster.make("uninstall", LIMIT="node1").says(
        "other packages now need", "gcc-12", "loaded until the next reboot", ok=True
    )
    left = "\n".join(cluster.state("node1"))
    assert [
        word for word in ("mlnx", "ofed", "openibd", "shorttail", "dkms", " hold ") if word in left
    ] == []
    assert "g++-12" in left
    assert list(cluster.events("node1"))[-1].startswith("mstconfig ATS_ENABLED=0")


def test_refusals_and_check_mode_change_nothing(cluster, bare):
    run = cluster.make_on(NODE, "mlnx-ofed", check=1)
    run.says("+ mlnx-ofed-kernel-dkms", "+ linux-headers-6.1.", "reboot pending", ok=True)
    run = cluster.make_on(NODE, "mlnx-ofed", **{**tarball(cluster), "mlnx_ofed_sha256": "0" * 64})
    run.says(f"but {'0' * 64} is pinned", ok=False)
    run = cluster.make_on(NODE, "mlnx-ofed", mlnx_ofed_version="24.10-9.9.9.9")
    run.says(
        "Nothing was changed",
        "The repository cannot be used",
        "does not know MLNX_OFED 24.10-9.9.9.9",
        ok=False,
    )

    fitting.plug_in(cluster.lab, NODE, connectx=fitting.CONNECTX_6, kernel="6.14.0-1-amd64")
    run = cluster.make_on(NODE, "mlnx-ofed", mlnx_ofed_stack="mlnx_ofed")
    run.says("is too old for kernel 6.14.0-1-amd64", "This works: mlnx_ofed_stack: doca", ok=False)
    cluster.undo.callback(cluster.as_root, NODE, "rm /boot/*-6.14.*")
    run = cluster.make_on(NODE, "mlnx-ofed")
    run.says("Nothing was changed", "No repository has linux-headers-6.14.0-1-amd64", ok=False)
    assert cluster.state(NODE) == bare


def test_a_lock_is_waited_for_but_not_for_ever(cluster, bare):
    hold = "import fcntl, time; f = open('/var/lib/dpkg/lock-frontend', 'w'); fcntl.lockf(f, fcntl.LOCK_EX); time.sleep({})"
    cluster.as_root(NODE, f'systemd-run --quiet --unit=lock python3 -c "{hold.format(600)}"')
    cluster.make_on(NODE, "mlnx-ofed", shorttail_lock_timeout=3).says(
        "has held its lock for 3 s", ok=False
    )
    assert cluster.state(NODE) == bare
    cluster.as_root(
        NODE,
        "systemd-run --quiet --on-active=30 --timer-property=AccuracySec=1s systemctl stop lock",
    )
    cluster.make_on(NODE, "mlnx-ofed", mlnx_ofed_stack="inbox").says(ok=True)
    assert cluster.as_root(NODE, "systemctl is-active lock || which ibv_devinfo").split() == [
        "inactive",
        "/usr/bin/ibv_devinfo",
    ]


def test_a_failed_install_gives_the_distributions_stack_back(cluster):
    """After the test above, which left the real rdma-core."""
    cluster.make_on(NODE, "mlnx-ofed", mlnx_ofed_stack="inbox").says(ok=True)
    before = cluster.state(NODE)
    run = cluster.make_on(
        NODE, "mlnx-ofed", mlnx_ofed_version=vendors.MLNX_OFED_THAT_DOES_NOT_BUILD
    )
    run.says("The node is as it was", "this kernel is too new", ok=False)
    assert cluster.state(NODE) == before
    cluster.as_root(NODE, f"touch {MACHINE}/installer-fails", undo=f"rm {MACHINE}/installer-fails")
    cluster.make_on(NODE, "mlnx-ofed", **tarball(cluster)).says(
        "exit code 28", "The node is as it was", ok=False
    )
    assert cluster.state(NODE) == before


def test_the_tarball_waits_for_consent_a_job_and_a_module_in_use(cluster, bare):
    settings = tarball(cluster)
    job = "systemd-run --quiet --unit=job bash -c 'exec -a torchrun sleep 900'"
    cluster.as_root(NODE, job)
    cluster.make_on(NODE, "mlnx-ofed", "reboot", **settings).says(
        "not done: installing MLNX_OFED", "ALLOW=busy_nodes", ok=False
    )
    assert cluster.state(NODE) == bare
    cluster.as_root(NODE, f"systemctl stop job; mkdir -p {MACHINE}/module/ib_core/holders/rpcrdma")

    run = cluster.make_on(NODE, "mlnx-ofed", "link_flap", **settings)
    run.says("reboot pending: the RDMA driver", "while rpcrdma uses it", ok=False)
    assert list(cluster.events(NODE)) == [f"installed mlnx-ofed-kernel {vendors.MLNX_OFED}"]
    cluster.as_root(NODE, f"rm -r {MACHINE}/module/ib_core; {job}")
    cluster.make_on(NODE, "mlnx-ofed", "reboot,link_flap", **settings).says(
        "reboot pending", "It is running sleep", ok=False
    )
    cluster.as_root(NODE, "systemctl stop job")
    cluster.make_on(NODE, "mlnx-ofed", "link_flap", **settings).says("already installed", ok=True)
    assert list(cluster.events(NODE)) == ["reloaded"]

    cluster.make("uninstall", LIMIT=NODE).says(ok=True)
    assert cluster.state(NODE) == bare


def test_a_node_that_comes_back_without_its_address_stops_the_reboots(cluster):
    strip(cluster, "node2", NODE)
    cluster.as_root("node2", f"touch {MACHINE}/address-is-volatile")
    run = cluster.make("mlnx-ofed", "-e", "mlnx_ofed_update_firmware=true", LIMIT=f"node2,{NODE}")
    run.says("no port with a link has 198.19.0.2/24, so no other node was restarted", ok=False)
    events = cluster.events(NODE)
    assert ("flashed" in events, "down" in events) == (True, False)
