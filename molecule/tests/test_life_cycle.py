"""From first contact to an upgrade, with bad luck on the way."""

import json
import os
import signal
import socket
import subprocess
import tarfile
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.slow
# All that SSH started, at once, as a loss of power would end it.
POWER_OFF = (
    "kill -9 $(grep -ls '/user.slice\\|/ssh.service' /proc/[0-9]*/cgroup | cut -d/ -f3) || true"
)
# Who is killed, and what the node shows at that moment.
POINTS = [
    ("controller", "grep -qs unfinished /var/lib/shorttail/ledger.json"),
    ("node", "ls /var/lib/dpkg/info/libibverbs1*"),
    ("controller", "grep -qs ethtool /var/lib/shorttail/ledger.json"),
    ("node", "ls -d /opt/shorttail/store/dpdk-*"),
    ("controller", "getent group optireduce"),
    ("node", "ls -d /var/cache/shorttail/conda/pkgs"),
    ("controller", "ls -d /opt/shorttail/store/conda-*/lib"),
    ("node", "ls -d /opt/shorttail/store/conda-*/bin/python"),
    ("controller", "ls -d /opt/shorttail/store/runtime-*"),
    ("node", "ls /etc/optireduce/dpdk.cfg"),
]


def state(cluster, node):
    listed = cluster.as_root(
        node,
        "cat /etc/optireduce/*; find /opt/shorttail -maxdepth 3 -type l -printf '%p %l\\n' | sort; ls -A /var/cache/shorttail",
    )
    return [
        *(line for line in cluster.state(node) if "__pycache__" not in line),
        *listed.splitlines(),
    ]


@pytest.fixture(scope="module")
def clean():
    return {}


@pytest.fixture
def clean_state(cluster, clean):
    """What node3 has after an undisturbed install. It is bare as the test starts."""
    if not clean:
        cluster.make("uninstall", LIMIT="node3").says(ok=True)
        cluster.make("deploy", LIMIT="node3").says(ok=True)
        clean["state"] = state(cluster, "node3")
    cluster.make("uninstall", LIMIT="node3").says(ok=True)
    return clean["state"]


@pytest.mark.parametrize(("victim", "sign"), POINTS)
def test_a_rerun_after_a_kill_ends_as_a_clean_run_does(cluster, clean_state, victim, sign):
    command = cluster.make_command("deploy", LIMIT="node3")
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True
    ) as make:
        cluster.lab.container("node3").shell(
            f"until {sign} >/dev/null 2>&1; do sleep 0.05; done; {POWER_OFF if victim == 'node' else ''}",
            600,
        )
        if victim == "controller":
            assert make.poll() is None
            os.killpg(make.pid, signal.SIGKILL)
        make.wait(600)  # without its node, a run ends by itself
    cluster.make("deploy", LIMIT="node3").says(ok=True)
    assert state(cluster, "node3") == clean_state


def test_two_runs_at_once_leave_a_node_whole(cluster, clean_state):
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: cluster.make("deploy", LIMIT="node3"), range(2)))
    assert 0 in [run.status for run in runs], runs[0].output
    assert state(cluster, "node3") == clean_state
    cluster.make("deploy", LIMIT="node3").says("changed=0 ", ok=True)


def test_an_upgrade_is_undone(cluster, project_copy):
    where = "readlink /opt/shorttail/runtime; optireduce-run --exec python -c 'import optireduce; print(hasattr(optireduce, \"NEW\"))'"
    before = cluster.ssh("node1", where).output
    with (project_copy / "runtime/python/optireduce/__init__.py").open("a") as source:
        source.write("NEW = 1\n")
    cluster.run(
        cluster.ansible_command(
            project_copy / "playbooks/deploy.yml", "--limit", "node1", cwd=project_copy
        )
    ).says(ok=True)
    assert cluster.ssh("node1", where).output.endswith("True\n")
    cluster.make("rollback", WHAT="runtime", LIMIT="node1").says("node1: runtime ", ok=True)
    assert cluster.ssh("node1", where).output == before


def test_a_new_node_is_installed_alone_and_all_learn_of_it(cluster):
    forget = "sed -i /198.19.0.4/d /etc/optireduce/dpdk.cfg; sed -i s/NNODES=4/NNODES=3/ /etc/optireduce/env"
    before = cluster.as_root("node1", f"cat /etc/optireduce/*; {forget}")
    cluster.make("deploy", LIMIT="node4").says(ok=True)
    assert cluster.as_root("node1", "cat /etc/optireduce/*") == before


def test_a_dead_node_stops_no_other_and_the_verdict_names_it(cluster):
    cluster.as_root("node2", "rm /opt/shorttail/runtime")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (cluster.scratch / "more.yml").write_text(
            f"gpu_nodes: {{hosts: {{node0: {{ansible_host: 127.0.0.1, ansible_port: {closed.getsockname()[1]}}}}}}}"
        )
        run = cluster.make(
            "optireduce-full",
            "-i",
            str(cluster.scratch / "more.yml"),
            "-e",
            "fabric_rail=eth1",
            LIMIT="node0,node1,node2",
        )
    run.says("If you meant fabric_rails", ok=False)
    assert [each["where"] for each in run.report["findings"]] == [["node0"]], run.output
    assert run.checks("optireduce.training")["node2"]["status"] == "pass"


def test_a_builder_that_dies_in_its_compile_is_replaced_and_the_verdict_names_it(
    cluster, project_copy
):
    cluster.undo.callback(lambda: cluster.make("deploy").says(ok=True))
    cluster.undo.callback(cluster.as_root, "node1", "systemctl start ssh")
    with (project_copy / "runtime/python/optireduce/__init__.py").open("a") as source:
        source.write(f"# Never built before: {uuid.uuid4()}\n")
    command = cluster.ansible_command(
        project_copy / "playbooks/site.yml",
        *("--limit", "node1,node2,node3,switch"),
        *("-e", f"shorttail_report_dir={cluster.scratch}"),
        cwd=project_copy,
    )
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(cluster.run, command)
        cluster.lab.container("node1").shell(
            f"""until grep -qs cc1plus /proc/[0-9]*/comm; do sleep 0.2; done
            systemctl stop ssh; {POWER_OFF}""",
            600,
        )
    run = running.result()
    run.says("FAILED on node1", "Verdict: fail", ok=False)
    run.report = json.loads((cluster.scratch / "report.json").read_text())
    assert [each["where"] for each in run.report["findings"]] == [["node1"]], run.output
    statuses = {name: each["status"] for name, each in run.checks("optireduce.training").items()}
    assert statuses == {"node2": "pass", "node3": "pass"}


def test_a_compile_that_fails_is_not_tried_on_every_node(cluster, project_copy):
    (project_copy / "runtime/src/optireduce/dpdk/port_choice.cc").write_text("#error on purpose\n")
    run = cluster.run(
        cluster.ansible_command(project_copy / "playbooks/deploy.yml", cwd=project_copy)
    )
    run.says("on purpose", "node2, node3, node4: It needs the runtime that node1 failed", ok=False)
    assert run.output.count("- Compile") == 1
    cluster.as_root("node1", "rm -r /var/cache/shorttail/runtime")


def test_first_contact_through_a_jump_host_and_with_a_vault(cluster):
    """Only node1 is reached directly. Its neighbours' keys are not known yet."""
    lab, path = cluster.lab.directory, cluster.scratch / "site/hosts"
    (cluster.scratch / "config").write_text(
        f'Host 198.18.0.*\n  ProxyCommand ssh -F "{lab}/ssh_config" -W %h:%p node1\n'
        f'  IdentityFile "{lab}/id_ed25519"\n  UserKnownHostsFile {cluster.scratch}/known\n'
    )
    given = {
        "HOSTS": "trainer@198.18.0.[2-3]",
        "SSH_ARGS": f"-F {cluster.scratch}/config",
        "INVENTORY": path,
    }
    cluster.make("init", **given).says("198.18.0.2: 256 SHA256:", "were not approved", ok=False)
    assert not (cluster.scratch / "known").exists()
    (cluster.scratch / "password").write_text("secret")
    variables = path.parent / "group_vars/gpu_nodes.yml"
    variables.write_text(
        'cuda_gpus: "off"\r\nmlnx_ofed_stack: inbox\r\nfabric_switches_ready: "true"\r\nstand_in: yes\r\n'
    )
    vault = ("--vault-password-file", str(cluster.scratch / "password"))
    cluster.run(["ansible-vault", "encrypt", *vault, variables]).says(ok=True)
    cluster.make("init", *vault, YES=1, **given).says(
        "198.18.0.3: it answers", "eth1 198.19.0.3", ok=True
    )
    cluster.make("init", **{**given, "HOSTS": "198.18.0.4"}).says(
        "exists, and is left as it is", ok=False
    )


def test_a_support_archive_has_each_node_and_no_secret(cluster):
    cluster.as_root(
        "node1",
        "echo 'export HF_TOKEN=hunter2' >> /etc/optireduce/env",
        undo="sed -i /hunter2/d /etc/optireduce/env",
    )
    cluster.make("support").says("support.tar", ok=True)
    with tarfile.open(cluster.scratch / "report/support.tar") as archive:
        assert archive.getnames() == [f"{node}.txt" for node in cluster.nodes]
        notes = archive.extractfile("node1.txt").read().decode()
    assert "198.19.0.1" in notes and "HF_TOKEN=***" in notes and "hunter2" not in notes
