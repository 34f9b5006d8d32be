"""The collection, as a site gets it: with no checkout and no ansible.cfg of ours."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

PROJECT = Path(__file__).resolve().parents[2]
pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
ROLES = sorted({each.name for each in (PROJECT / "roles").iterdir()} - {"role_plan"})
MODULES = [f"shorttail.cluster.{path.stem}" for path in (PROJECT / "library").glob("[!_]*.py")]
PAIR = "node1,node2,switch"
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
        subprocess.check_call(
            [self.home / "venv/bin/pip", "install", "--quiet", core, "netmiko[par4]"]
        )
        self.run("ansible-galaxy", "collection", "install", source).says(ok=True)

    def run(self, *words):
        settings = [
            f"HOME={self.home}",
            f"PATH={self.home}/venv/bin:/usr/bin:/bin",
            "LC_ALL=C.UTF-8",
            "PYTHONFAULTHANDLER=1",
        ]
        return self.cluster.run(["env", "-i", f"--chdir={self.home}", *settings, *words])

    def play(self, playbook, limit):
        return self.run(
            "ansible-playbook",
            "-i",
            self.cluster.lab.inventory,
            "--limit",
            limit,
            playbook,
        )

    def described(self, *words):
        quiet = 'ansible-doc --json "$@" 2>/dev/null'
        return json.loads(self.run("sh", "-c", quiet, "sh", *words).output)

    def files(self):
        """But for the bytecode that Python keeps beside any collection's plugins."""
        paths = (path for path in self.collection.rglob("*") if "__pycache__" not in path.parts)
        return {path: path.is_dir() or path.lstat().st_mtime_ns for path in paths}


def run_the_modules_examples(site):
    """In one play, on nodes that have been deployed, proven and benchmarked."""
    shown = site.described(*MODULES).values()
    play = {"hosts": "gpu_nodes", "become": True, "gather_facts": False}
    play["tasks"] = [task for each in shown for task in yaml.safe_load(each["examples"] or "[]")]
    (site.home / "mine.yml").write_text(yaml.safe_dump([play]))
    site.play("mine.yml", PAIR).says(ok=True)


def test_the_tarball_does_the_main_job_with_the_oldest_ansible(cluster):
    cluster.make("dist").says(ok=True)
    site = Site(
        cluster,
        f"ansible-core=={OLDEST}",
        next((PROJECT / "dist").glob("shorttail-cluster-*.tar.gz")),
    )
    before = site.files()
    cluster.as_root("node2", "rm -r /opt/shorttail/store/runtime-*")
    site.play("shorttail.cluster.site", PAIR).says("Verdict: pass", ok=True)
    assert json.loads((site.home / "build/report/report.json").read_text())["verdict"] == "pass"
    assert site.files() == before


def test_an_ansible_that_can_hang_is_refused_before_any_node_is_touched(cluster):
    run = Site(cluster, "ansible-core==2.19.3", f"git+file://{PROJECT}").play(
        "shorttail.cluster.site", PAIR
    )
    run.says("can hang for ever", "Upgrade it to 2.19.4", ok=False)
    assert "Discover" not in run.output


def test_from_git_with_the_newest_ansible_every_example_runs(cluster):
    site = Site(cluster, f"ansible-core<{BEYOND}", f"git+file://{PROJECT}")
    for kind, names in (
        ("module", MODULES),
        ("role", [f"shorttail.cluster.{name}" for name in ROLES]),
    ):
        site.run("ansible-doc", "--type", kind, *names).says(*names, ok=True)

    (site.home / "train.py").write_text("print('hello')")
    cluster.make("uninstall", LIMIT="node2").says(ok=True)
    cluster.undo.callback(lambda: cluster.make("deploy").says(ok=True))
    for node in ("node1", "node2"):
        cluster.undo.callback(cluster.as_root, node, "rm -rf /var/cache/shorttail/jobs")
    # The first stands on a bare node. The proof shows that the rest have left it whole.
    last = ["verify", "benchmark", "uninstall"]
    for name in ["hadamard", *sorted(set(ROLES) - {"hadamard", *last}), *last]:
        if name == "uninstall":
            run_the_modules_examples(site)
        (described,) = site.described("--type", "role", f"shorttail.cluster.{name}").values()
        (site.home / "mine.yml").write_text(described["entry_points"]["main"]["examples"])
        site.play("mine.yml", PAIR if name in last[:2] else "node2").says(ok=True)
        if name == "hadamard":
            assert "runtime" in cluster.as_root(
                "node2", "cat /opt/shorttail/store/.generations.json"
            )
