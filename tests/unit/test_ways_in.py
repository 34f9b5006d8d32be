"""make, the command that it prints, and the installed collection: each does the same.

No node is reached. The inventory's ssh is a script that notes its arguments and fails.
"""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.unit.readings import PROJECT
from tools import command, operate

pytestmark = pytest.mark.playbooks
HOSTS = "[gpu_nodes]\nnode1\nnode2\n[all:vars]\nansible_ssh_executable={ssh}\n"
PASS = '{\n "schema": 1,\n "verdict": "pass"}'
ALL = ["make", "typed", "collection"]


@pytest.fixture(scope="module")
def collections(tmp_path_factory):
    path = tmp_path_factory.mktemp("collections")
    install = ["ansible-galaxy", "collection", "install", "--offline", "-p", path, PROJECT]
    subprocess.run(install, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return path


@dataclass
class Site:
    home: Path
    request: pytest.FixtureRequest

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def start(self, way, target, **variables):
        variables = {"OUT": str(self.home / "report"), **variables}
        inventory = str(self.home / "inventory/hosts")
        words = ["ansible-playbook", *command.arguments(target, inventory, variables)]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LC_ALL": "C.UTF-8"}
        if way == "make":
            words = [sys.executable, "-m", "tools.operate", target, "inventory"]
            environment.update(variables, INVENTORY=inventory)
        if way == "collection":
            words[3] = f"shorttail.cluster.{Path(words[3]).stem}"
            environment["ANSIBLE_COLLECTIONS_PATH"] = str(
                self.request.getfixturevalue("collections")
            )
        return subprocess.Popen(
            words,
            cwd=self.home if way == "collection" else PROJECT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def refuses(self, way, target, *phrases, **variables):
        with self.start(way, target, **variables) as process:
            output = process.communicate()[0]
        assert process.returncode != 0 and "Traceback" not in output, output
        for phrase in phrases:
            assert phrase in " ".join(output.split()), output
        return output

    @property
    def verdict(self):
        return json.loads((self.home / "report/report.json").read_text())["verdict"]

    @property
    def ssh_calls(self):
        path = self.home / "ssh.calls"
        return path.read_text() if path.exists() else ""


@pytest.fixture
def site(tmp_path, request):
    site = Site(tmp_path, request)
    ssh = site.write(
        "ssh", '#!/bin/sh\necho "$@" >>"$0.calls"\necho No route to host >&2\nexit 255\n'
    )
    ssh.chmod(0o755)
    site.write("inventory/hosts", HOSTS.format(ssh=ssh))
    site.write("report/report.json", PASS)
    return site


def test_make_prints_the_command_that_it_runs(site):
    given = {"LIMIT": "node1", "ALLOW": "reboot"}
    printed = site.refuses("make", "preflight", **given).split("$ ")[1].splitlines()[0]
    variables = {**given, "OUT": str(site.home / "report")}
    assert shlex.split(printed)[1:] == command.arguments(
        "preflight", str(site.home / "inventory/hosts"), variables
    )


@pytest.mark.parametrize("way", ALL)
def test_the_authors_variables_count_and_a_limit_keeps_no_old_pass(site, way):
    site.write("group_vars/all.yml", "ansible_user: theirs\nansible_port: 2201\n")
    site.write("inventory/group_vars/all.yml", "ansible_port: 2202\n")
    site.refuses(way, "verify", "node1: it could not be read", LIMIT="node1")
    assert site.verdict == "fail"
    assert "theirs" in site.ssh_calls and "Port=2202" in site.ssh_calls


@pytest.mark.parametrize("way", ["typed", "collection"])
def test_a_file_that_cannot_be_read_is_named_and_keeps_no_old_pass(site, way):
    path = site.write("inventory/group_vars/gpu_nodes.yml", "fabric_qos:\n\tpfc: true\n")
    site.refuses(way, "optireduce-full", f"{path}:2 cannot be read", LIMIT="node1")
    assert (site.verdict, site.ssh_calls) == ("incomplete", "")


@pytest.mark.parametrize("way", ["typed", "collection"])
def test_an_inventory_that_cannot_be_read_is_no_success_under_a_limit(site, way):
    site.write("inventory/hosts", "[gpu_nodes\nnode1\n")
    site.refuses(way, "verify", "could not be read", LIMIT="node1")
    assert site.verdict == "incomplete"


def test_a_limit_that_ansible_refuses_keeps_no_old_pass(site):
    site.refuses("make", "verify", LIMIT="node9")
    assert site.verdict == "incomplete"


def test_a_broken_deploy_keeps_no_old_pass_and_a_dry_run_does(site):
    site.refuses("typed", "deploy", CHECK="1")
    assert site.verdict == "pass"
    site.refuses("typed", "deploy")
    assert site.verdict == "incomplete"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("group_vars/gpu-nodes.yml", "fabric_mtu: 9000", "named gpu_nodes.yml"),
        ("group_vars/gpu_nodes.yml.txt", "fabric_mtu: 9000", "named gpu_nodes.yml"),
        ("group-vars/gpu_nodes.yml", "fabric_mtu: 9000", "Name the folder group_vars"),
        ("host_vars/Node1.yml", "fabric_mtu: 9000", "named node1.yml"),
        ("group_vars/all.yml", "fabric_mtu: 9000".encode("utf-16"), "Save it as UTF-8"),
        ("group_vars/all.yml", "---\noptireduce_datapath: fast", "all.yml:2 cannot be used"),
        ("host_vars/node2.yml", "verify_timeout: soon", "node2.yml:1 cannot be used"),
        ("hosts", "[gpu_nodes]\nnode1".encode("utf-16"), "Save it as UTF-8"),
        ("hosts", "# nodes\n[gpu_nodes]\nnode1".encode("utf-8-sig"), "byte-order mark"),
    ],
)
def test_a_mistake_names_its_file(site, name, text, words):
    path = site.write(f"inventory/{name}", text)
    site.refuses("typed", "preflight", str(path.parent if "folder" in words else path), words)


def test_files_that_are_not_ours_to_judge_are_left_alone(site):
    site.write("inventory/group_vars/web.yml", "nginx_port: 80")
    site.write("inventory/group_vars/gpu_nodes.yml.bak", "fabric_mtu: 9000")
    site.write("inventory/group_vars/switches.yml", "switch_qos_mtu: 9000")
    site.write("inventory/host_vars/node9.yml", "fabric_mtu: 9000")
    site.refuses("typed", "preflight", "node9.yml sets fabric_mtu", "it could not be read")


@pytest.mark.parametrize("name", ["hosts", "hosts.yml"])
def test_a_file_from_windows_reads_as_a_clean_one(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (
        "[gpu_nodes]\nnode[01:02]\n"
        if name == "hosts"
        else "gpu_nodes:\n  hosts:\n    node[01:02]:\n"
    )
    (tmp_path / "my inventory/group_vars").mkdir(parents=True)
    (tmp_path / "my inventory/group_vars/all.yml").write_bytes(b"\xef\xbb\xbffabric_mtu: 9000\r\n")
    (tmp_path / "my inventory" / name).write_text(text, "utf-8-sig", newline="\r\n")
    given = operate.readable("my inventory" if name == "hosts.yml" else f"my inventory/{name}")
    listed = subprocess.check_output(
        ["ansible-inventory", "-i", given, "--list"], stdin=subprocess.DEVNULL
    )
    assert json.loads(listed)["_meta"]["hostvars"] == {
        each: {"fabric_mtu": 9000} for each in ("node01", "node02")
    }


@pytest.mark.parametrize(
    ("way", "number"), [("typed", signal.SIGINT), ("collection", signal.SIGTERM)]
)
def test_an_interrupted_proof_goes_back_to_end_what_it_started(site, way, number):
    site.write(
        "ssh", '#!/bin/sh\n[ -e "$0.calls" ] && exit 255\necho "$@" >"$0.calls"\nexec sleep 60\n'
    )
    with site.start(way, "verify", LIMIT="node1") as process:
        while not site.ssh_calls and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(number)
        output = process.communicate()[0]
    assert process.returncode != 0 and site.verdict == "incomplete"
    assert "End the probes and proofs" in output.partition("Interrupted.")[2], output
