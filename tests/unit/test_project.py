"""Facts that have to stand in two places agree."""

import ipaddress
import json
import re
import subprocess
import sys
from pathlib import Path

import ansible.module_utils
import pytest
import yaml

from module_utils.node import port_settings, vfio
from module_utils.qos import apply
from module_utils.system import units
from module_utils.system.ledger import Ledger
from tests.unit.readings import DEFAULTS, PROJECT, node, plan, port
from tools.variables import is_internal


@pytest.mark.parametrize("role", sorted((PROJECT / "roles").iterdir()), ids=lambda role: role.name)
def test_a_roles_defaults_are_in_its_argument_spec_and_the_manual(role):
    options = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"][
        "main"
    ]["options"]
    path = role / "defaults/main.yml"
    defaults = yaml.safe_load(path.read_text()) if path.exists() else {}
    manual = "".join(path.read_text() for path in (PROJECT / "docs").glob("*.md"))
    for name, default in defaults.items():
        assert options[name].get("default", default) == default
        assert f"`{name}`" in manual or name.startswith("preflight_")


def test_our_module_utils_do_not_shadow_ansibles():
    def names(directory):
        return {path.stem for path in Path(directory).glob("[!_]*")}

    assert names(PROJECT / "module_utils") & names(ansible.module_utils.__path__[0]) == set()


def test_every_module_has_documentation_that_ansible_can_read():
    names = sorted(path.stem for path in (PROJECT / "library").glob("[!_]*.py"))
    shown = subprocess.check_output(
        ["ansible-doc", "--json", "--type", "module", *names], cwd=PROJECT, stdin=subprocess.DEVNULL
    )
    assert sorted(json.loads(shown)) == names
    public = {
        name: each for name, each in json.loads(shown).items() if not is_internal(each["doc"])
    }
    assert set(public) == {"fabric_diagnose", "nic_qos", "switch_qos"}
    for name, each in public.items():
        assert any(f"shorttail.cluster.{name}" in task for task in yaml.safe_load(each["examples"]))


def test_help_lists_every_target():
    phony = re.search(r"\.PHONY:((?:.*\\\n)*.*)", (PROJECT / "Makefile").read_text())[1]
    shown = set(
        subprocess.check_output(["make", "help"], cwd=PROJECT, text=True).replace(",", " ").split()
    )
    assert set(phony.replace("\\", "").split()) - shown == {"controller", "lab-possible"}


def test_the_table_agrees_with_the_lock_file_and_the_runtime(table):
    assert f"/python-{table['python']}." in (PROJECT / "files/conda/linux-64.lock").read_text()
    source = (PROJECT / "runtime/src/optireduce/dpdk/port_choice.cc").read_text()
    assert re.findall(r"0x([0-9a-f]{4})\b", source) == table["dpdk"]["mlx5_devices"]


@pytest.mark.parametrize(
    "example", sorted((PROJECT / "inventories").iterdir()), ids=lambda path: path.name
)
def test_an_example_inventory_can_be_planned(example):
    """Only read, never run: its hosts are made up to match it."""
    listed = json.loads(
        subprocess.check_output(
            ["ansible-inventory", "-i", example, "--list"], cwd=PROJECT, stdin=subprocess.DEVNULL
        )
    )
    nodes = []
    for number, name in enumerate(listed["gpu_nodes"]["hosts"], 1):
        settings = listed["_meta"]["hostvars"][name]
        assert set(settings) - {"ansible_host", "ansible_user"} <= set(DEFAULTS)
        rails = [
            f"{ipaddress.ip_network(rail)[number]}/{rail.partition('/')[2]}"
            for rail in settings.get("fabric_rails", [])
        ]
        ports = [port(f"rail{index}", address, number) for index, address in enumerate(rails)]
        ports += (
            [port(settings["optireduce_device"], None)] if "optireduce_device" in settings else []
        )
        nodes.append(
            node(
                number,
                fabric={"addresses": []} if rails else None,
                extra_ports=ports,
                settings=settings,
            )
        )
    result = plan(*nodes)
    assert result["problems"] == []
    assert len(result["hosts"]) >= 2


@pytest.mark.parametrize("program", [apply, port_settings, vfio], ids=lambda each: each.__name__)
def test_a_boot_program_is_copied_with_all_that_it_imports(program, tmp_path):
    lines = dict(
        line.split("=", 1)
        for line in units.boot_program(
            Ledger(check_mode=False, root=tmp_path), program
        ).splitlines()
    )
    module = lines["ExecStart"].split()[-1]
    subprocess.check_call(
        [sys.executable, "-BES", "-c", f"import {module}"],
        cwd=f"{tmp_path}{lines['WorkingDirectory']}",
    )


def test_test_all_leaves_no_scenario_and_no_slow_lab_test_out():
    recipes = subprocess.check_output(["make", "--dry-run", "test-all"], cwd=PROJECT, text=True)
    scenarios = {
        path.parent.name: path.read_text() for path in PROJECT.glob("molecule/*/molecule.yml")
    }
    assert set(re.findall(r"--scenario-name (\w+)", recipes)) == set(scenarios)
    chosen = recipes + "".join(text for name, text in scenarios.items() if name != "default")
    slow = [
        path.stem
        for path in PROJECT.glob("molecule/tests/test_*.py")
        if "mark.slow" in path.read_text()
    ]
    keywords = tuple(re.findall(r"(?<!not )\btest_\w+", chosen))  # pytest matches a part of a name
    assert [name for name in slow if not name.startswith(keywords)] == []


def test_a_whole_deploy_spends_no_task_on_the_roles_own_planning():
    tasks = yaml.safe_load((PROJECT / "playbooks/deploy.yml").read_text())[1]["tasks"]
    imports = list(filter(None, (task.get("ansible.builtin.import_role") for task in tasks)))
    assert len(imports) > 10
    for each in imports:
        role = PROJECT / "roles" / each["name"].removeprefix("shorttail.cluster.")
        entry = role / "tasks" / f"{each.get('tasks_from', 'main')}.yml"
        assert "role_plan" not in entry.read_text() + (role / "meta/main.yml").read_text()
