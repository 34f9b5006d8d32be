"""A check is one file: Ansible reads and judges it with no other edit, and so does a bare Python."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from module_utils.checks import catalog
from module_utils.core.refusal import Refusal
from module_utils.monitor.settings import LASTING
from tests.unit.readings import PROJECT, health
from tests.unit.test_report import cluster, proven

# It imports a file that no module of ours does, so Ansible alone would not pack that either.
NEW_CHECK = """
from __future__ import annotations

from ..core.motd import PATH
from .definition import NodeCheck, failed, reads


@reads("message of the day")
def text(plan, root) -> str:
    return (root / PATH).read_text()


@NodeCheck("site.motd", "no notice", "port", names_port=True)
def motd(node):
    return failed(f"it says {text.of(node)}", "Heed it")
"""
PLAY = """
- hosts: gpu_nodes
  gather_facts: false
  tasks:
    - ansible.builtin.set_fact: {shorttail_plan: "{{ given.plan }}"}
    - shorttail.cluster.node_health: {plan: "{{ shorttail_plan }}"}
      check_mode: true  # so that it ends no proof on this machine
      register: health
    - ansible.builtin.set_fact:
        __verify_node: "{{ health.evidence | combine({'facts': given.facts | combine(health.node)}) }}"
    - shorttail.cluster.cluster_report: {fabric: [], stand_ins: []}
"""


@pytest.fixture
def tree(tmp_path):
    """A copy of the project as an installed collection, with the new check in it."""
    copy = tmp_path / "ansible_collections/shorttail/cluster"
    for name in ("module_utils", "library", "plugins", "roles", "meta", "files"):
        shutil.copytree(PROJECT / name, copy / name, symlinks=True)
    shutil.copy(PROJECT / "galaxy.yml", copy)
    (tmp_path / "motd").write_text("disk on fire")
    (copy / "module_utils/core/motd.py").write_text(f"PATH = {str(tmp_path / 'motd')!r}\n")
    (copy / "module_utils/checks/motd.py").write_text(NEW_CHECK)
    return copy


def test_a_new_file_is_read_and_judged_through_ansible(tree, tmp_path):
    [node] = cluster(1)
    variables = {
        "given": {"plan": {**node["plan"], "rail_ports": []}, "facts": node["facts"]},
        "shorttail_controller": {"dead": {}, "report_dir": str(tmp_path)},
        "verify_cluster_name": "",
        "verify_rdma_peers": 32,
        "verify_slow_below": 90,
        "fabric_rails_routed": False,
        "ansible_connection": "local",
        "ansible_remote_tmp": str(tmp_path),  # an account may have no home
        "ansible_python_interpreter": sys.executable,
    }
    hosts = {"gpu_nodes": {"hosts": {"localhost": variables}}}
    (tmp_path / "hosts.json").write_text(json.dumps(hosts))
    (tmp_path / "play.yml").write_text(PLAY)
    done = subprocess.run(
        ["ansible-playbook", "-i", "hosts.json", "play.yml"],
        cwd=tmp_path,
        env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(tmp_path)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["checks"][-1]["id"], report["verdict"]) == ("site.motd", "fail")
    assert report["findings"][-1] == {
        "scope": "port",
        "where": ["localhost/ens1"],
        "cause": "it says disk on fire",
        "remedy": "Heed it",
    }
    assert "it says disk on fire" in (tmp_path / "report.html").read_text()


ON_A_NODE = """
import json, sys
from module_utils.checks import history
from module_utils.monitor import look
history.look_back = lambda *_: {}  # so that nothing is noted on this machine
look.notes.write = lambda *_: None
print(json.dumps(look.judge(look.read(json.load(sys.stdin), "command", {}), ["host.fire*"])))
"""


@pytest.mark.parametrize(("is_there", "status"), [(True, "fail"), (False, "untested")])
def test_a_node_runs_its_own_checks_on_the_standard_library(tree, tmp_path, is_there, status):
    [node] = cluster(1)
    node["plan"]["drivers"]["driver"]["action"] = "keep"
    settings = {"name": "a", "plan": node["plan"], "timeout": 30, "shortfalls": None}
    settings.update(had_peermem=True, facts={name: node["facts"][name] for name in LASTING})
    if not is_there:
        (tmp_path / "motd").unlink()
    command = [sys.executable, "-E", "-S", "-c", ON_A_NODE]
    said = subprocess.check_output(command, input=json.dumps(settings), cwd=tree, text=True)
    found = {each["id"]: each["status"] for each in json.loads(said)}
    assert found["site.motd"] == status
    assert {"host.wire", "cuda.driver", "gpu.links", "host.inventory", "qos.nic"} <= set(found)
    assert not {"rdma.incast", "host.restart", "host.firewall"} & set(found)
    assert "a node alone does not read it" not in said and "fault in Shorttail" not in said


@pytest.mark.parametrize(
    "name",
    sorted(
        set(health()) - {"ib_fabric.scans", "memory.locked", "memory.free_pages", "rails.drift"}
    ),
)
def test_a_reading_that_never_came_is_untested_on_its_node_alone(name):
    nodes = cluster()
    del nodes[1]["readings"][name]
    assert {each["host"] for each in proven(nodes)["checks"] if each["status"] == "untested"} == {
        "node2"
    }


@pytest.mark.parametrize(
    ("evidence", "words"),
    [
        ({"readings": {"clock.source": 3}}, "of node1, in clock.source, has 3"),
        ({"rates": [{"gbps": "fast"}]}, "has 'fast' for rates.0.gbps"),
    ],
)
def test_evidence_of_the_wrong_type_is_named(evidence, words):
    with pytest.raises(Refusal, match=words):
        catalog.node_of("node1", {}, evidence)
