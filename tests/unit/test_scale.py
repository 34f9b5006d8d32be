"""The controller's work must grow no faster than the number of nodes."""

import re

import yaml

from tests.unit.readings import PROJECT

BLOCKS = ("block", "rescue", "always", "tasks", "post_tasks")
FILES = [*PROJECT.glob("roles/*/[tv]*/*.yml"), *PROJECT.glob("playbooks/*.yml")]
SWEEPING = {
    f"shorttail.cluster.{path.stem}"
    for path in PROJECT.glob("plugins/action/*.py")
    if re.search(r"of_hosts|self\.(nodes|switches|group)\(", path.read_text())
}


def sweeping_on_each_host(tasks):
    for task in (task for task in tasks if not task.get("run_once")):
        # Only choosing the builders reads every host.
        name = "shorttail.cluster.build_cache"
        if SWEEPING & set(task) and task.get(name, {"state": "elected"})["state"] == "elected":
            yield task["name"]
        for key in BLOCKS:
            yield from sweeping_on_each_host(task.get(key, []))


def test_an_action_that_reads_every_host_runs_once():
    tasks = [
        task
        for path in FILES
        if "vars" not in path.parts
        for task in yaml.safe_load(path.read_text())
    ]
    assert list(sweeping_on_each_host(tasks)) == []
    staged = {"name": "block", "block": [{"name": "each", "shorttail.cluster.cluster_plan": None}]}
    assert list(sweeping_on_each_host([staged])) == ["each"]


def test_no_task_reads_other_hosts_or_is_a_program_in_jinja():
    assert [path for path in FILES if re.search(r"hostvars|\{%", path.read_text())] == []


def test_no_role_reads_anothers_private_variables():
    for path in PROJECT.glob("roles/*/*/*.yml"):
        own = f"__{path.parts[-3]}"
        assert [
            name for name in re.findall(r"\b__\w+", path.read_text()) if not name.startswith(own)
        ] == []
