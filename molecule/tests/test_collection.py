"""The collection, as a site gets it: with no checkout and no ansible.cfg of ours."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

PROJECT = Path(__file__).resolve().parents[2]
pytestmark = pytest.mark.slow
ROLES = sorted(each.name for each in (PROJECT / "roles").iterdir())
OLDEST, BEYOND = re.findall(
    r"\d[\d.]+", yaml.safe_load((PROJECT / "meta/runtime.yml").read_text())["requires_ansible"]
)


class Site:
    def __init__(self, cluster, core, source):
        self.cluster, self.home = cluster, cluster.scratch / "home"
        self.collection = self.home / ".ansible/collections/ansible_collections/shorttail/cluster"
        (self.home / "build").mkdir(parents=True)
        (self.home / "build/cache").symlink_to(PROJECT / "build/cache")
        subprocess.check_call([sys.executable, "-m", "venv", self.home / "venv"])
        subprocess.check_call([self.home / "venv/bin/pip", "install", "--quiet", core])
        self.run("ansible-galaxy", "collection", "install", source).says(ok=True)

    def run(self, *words):
        settings = [
            f"HOME={self.home}",
            f"PATH={self.home}/venv/bin:/usr/bin:/bin",
            "LC_ALL=C.UTF-8",
        ]
        return self.cluster.run(["env", "-i", f"--chdir={self.home}", *settings, *words])

    def play(self, playbook, limit):
        return self.run(
            "ansible-playbook",
            "-i",
            self.cluster.lab.inventory,
            "--limit",
            f"{limit},localhost",
            playbook,
        )

    def files(self):
        return {path: path.lstat().st_mtime_ns for path in self.collection.rglob("*")}


def test_the_tarball_does_the_main_job_with_the_oldest_ansible(cluster):
    cluster.make("dist").says(ok=True)
    site = Site(
        cluster,
        f"ansible-core=={OLDEST}",
        next((PROJECT / "dist").glob("shorttail-cluster-*.tar.gz")),
    )
    before = site.files()
    cluster.as_root("node2", "rm -r /opt/shorttail/store/runtime-*")
    site.play("shorttail.cluster.site", "node1,node2,switch").says("Verdict: pass", ok=True)
    assert json.loads((site.home / "build/report/report.json").read_text())["verdict"] == "pass"
    assert site.files() == before


def test_from_git_with_the_newest_ansible_every_role_works_alone_and_is_documented(cluster):
    site = Site(cluster, f"ansible-core<{BEYOND}", f"git+file://{PROJECT}")
    modules = [f"shorttail.cluster.{path.stem}" for path in (PROJECT / "library").glob("[!_]*.py")]
    for kind, names in (
        ("module", modules),
        ("role", [f"shorttail.cluster.{name}" for name in ROLES]),
    ):
        site.run("ansible-doc", "--type", kind, *names).says(*names, ok=True)

    (site.home / "hello.py").write_text("print('hello')")
    settings = {"job": {"job_script": "hello.py"}, "release": {"release_name": "dpdk"}}
    cluster.make("uninstall", LIMIT="node2").says(ok=True)
    # The first stands on a bare node. The last one is the proof that the rest have left it whole.
    for name in [
        "hadamard",
        *(each for each in ROLES if each not in ("hadamard", "uninstall", "verify")),
        "verify",
    ]:
        role = {"role": f"shorttail.cluster.{name}", "vars": settings.get(name, {})}
        (site.home / "mine.yml").write_text(
            json.dumps(
                [{"hosts": "gpu_nodes", "become": True, "gather_facts": False, "roles": [role]}]
            )
        )
        site.play("mine.yml", "node1,node2,switch" if name == "verify" else "node2").says(ok=True)
