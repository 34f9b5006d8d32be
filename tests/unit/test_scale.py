"""The controller's work must grow no faster than the number of nodes."""

import re

import pytest
import yaml

from tests.unit.readings import PROJECT

SWEEP = re.compile(r"'extract', hostvars|\{%-? for .*hostvars\[", re.DOTALL)
BLOCKS = ("block", "rescue", "always", "tasks", "post_tasks")
FOR_LOCALHOST = {
    f"roles/switch_qos/tasks/{each}.yml" for each in ("check", "last_run", "roll_back")
}


def read(path):
    return yaml.safe_load(path.read_text())


def sweeps(value, variables):
    """Whether it reads every host's variables, itself or through other variables."""
    if isinstance(value, (dict, list)):
        parts = value.values() if isinstance(value, dict) else value
        return any(sweeps(each, variables) for each in parts)
    return bool(SWEEP.search(str(value))) or any(
        sweeps(variables[name], {key: each for key, each in variables.items() if key != name})
        for name in set(re.findall(r"\w+", str(value))) & set(variables)
    )


def sweeping_on_each_host(tasks, variables):
    for task in tasks:
        if task.get("run_once") or task.get("hosts") == "localhost":
            continue
        known = {**variables, **task.get("vars", {})}
        if sweeps([value for key, value in task.items() if key not in ("vars", *BLOCKS)], known):
            yield task["name"]
        for key in BLOCKS:
            yield from sweeping_on_each_host(task.get(key, []), known)


def test_no_task_reads_every_hosts_variables_on_every_host():
    variables = {
        name: value
        for path in PROJECT.glob("roles/*/vars/main.yml")
        for name, value in read(path).items()
    }
    found = [
        f"{path.relative_to(PROJECT)}: {name}"
        for path in (*PROJECT.glob("roles/*/tasks/*.yml"), *PROJECT.glob("playbooks/*.yml"))
        if str(path.relative_to(PROJECT)) not in FOR_LOCALHOST
        for name in sweeping_on_each_host(read(path), variables)
    ]
    assert found == []


@pytest.mark.parametrize(
    "sweep",
    [
        "{{ ansible_play_hosts | map('extract', hostvars) }}",
        "{%- for name in groups.all -%}\n{{ hostvars[name].port }}{%- endfor -%}",
    ],
)
def test_a_sweep_is_found_behind_a_variable_and_inside_a_block(sweep):
    tasks = [
        {"name": "each", "when": "outer"},
        {"name": "once", "when": "outer", "run_once": True},
        {"name": "one host", "when": "hostvars[builder].failed"},
    ]
    block = {"name": "block", "vars": {"outer": "{{ inner }}"}, "block": tasks}
    assert list(sweeping_on_each_host([block], {"inner": sweep})) == ["each"]
