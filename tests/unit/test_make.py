"""The Makefile and what it runs, without any cluster."""

import json
import os
import shutil
import subprocess

import pytest

from module_utils.core.refusal import Refusal
from tools import command

MAKE_VARIABLES = (
    "INVENTORY",
    "LIMIT",
    "CHECK",
    "OUT",
    "ARGS",
    "ALLOW",
    "LAB",
    "NODES",
    "YES",
    "MAKEFLAGS",
    "MAKELEVEL",
)


@pytest.fixture
def checkout(project, tmp_path):
    """A copy that has never been used, at a path with a space."""
    copy = tmp_path / "my checkout"
    shutil.copytree(
        project, copy, symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "inventory")
    )
    return copy


def make(directory, *words, **programs):
    shims = directory.parent / "shims"
    shims.mkdir(exist_ok=True)
    for name, body in programs.items():
        (shims / name).write_text(f"#!/bin/sh\n{body}\n")
        (shims / name).chmod(0o755)
    environment = {name: value for name, value in os.environ.items() if name not in MAKE_VARIABLES}
    environment["PATH"] = f"{shims}:{environment['PATH']}"
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(
        ["make", *words], cwd=directory, env=environment, text=True, check=False, **options
    )


@pytest.mark.parametrize(
    ("programs", "variable", "words"),
    [
        ({"uname": "echo Darwin"}, "OUT=", "it needs Linux, and this is Darwin"),
        ({"id": "echo 1000", "sudo": 'touch "$0.used"'}, "OUT=", "Add YES=1 to let it use sudo"),
        ({"id": "echo 1000", "sudo": "exit 1"}, "YES=1", "sudo refused"),
        ({}, "NODES=many", "NODES is 'many'"),
    ],
)
def test_an_impossible_lab_is_refused_before_any_download(checkout, programs, variable, words):
    result = make(checkout, "optireduce-full", variable, **programs)
    assert result.returncode != 0
    assert words in result.stdout
    assert "INVENTORY=" in result.stdout
    assert not (checkout / ".tools").exists()
    assert not (checkout.parent / "shims/sudo.used").exists()


@pytest.mark.parametrize(
    ("words", "own_inventory", "where"),
    [
        (["deploy"], False, "lab"),
        (["deploy"], True, "inventory"),
        (["deploy", "INVENTORY=x"], False, "inventory"),
        (["deploy", "INVENTORY=x", "LAB=containers"], True, "lab"),
        (["install"], False, "local"),
        (["install", "LAB=containers"], False, "lab"),
    ],
)
def test_which_inventory_is_used(checkout, words, own_inventory, where):
    if own_inventory:
        (checkout / "inventory").mkdir()
        (checkout / "inventory/hosts").touch()
    recipe = make(checkout, "--dry-run", *words).stdout
    assert recipe.split()[-1] == where
    assert ("-m lab up" in recipe) == (where == "lab")


@pytest.mark.playbooks
def test_an_old_python_and_no_lab_still_serve_a_real_inventory(checkout):
    too_old = dict.fromkeys(["python3", "python3.11", "python3.12", "python3.13"], "exit 1")
    (checkout / "my hosts").write_text("[gpu_node]\nnode1.invalid\n")
    result = make(
        checkout,
        "optireduce-full",
        "INVENTORY=my hosts",
        "OUT=my report",
        id="echo 1000",
        **too_old,
    )
    assert (checkout / ".tools/python/bin/python").exists(), result.stdout
    assert result.returncode != 0
    assert (
        "FAILED: The inventory has node1.invalid in a group named 'gpu_node'. Name the group 'gpu_nodes'."
        in result.stdout
    )
    assert json.loads((checkout / "my report/report.json").read_text())["verdict"] == "incomplete"

    assert (
        "The inventory nowhere does not exist"
        in make(checkout, "deploy", "INVENTORY=nowhere").stdout
    )
    assert "changes this machine, as root. Add YES=1" in make(checkout, "install").stdout
    assert "the lab is not up" in make(checkout, "status").stdout
    assert "INSTALL_ANACONDA=false" in make(checkout, "check", "INSTALL_ANACONDA=no").stdout


def test_variables_become_arguments_and_stay_text():
    variables = {
        "LIMIT": "a;b",
        "CHECK": "1",
        "OUT": "x y",
        "ALLOW": "a,b",
        "ARGS": "-e 'k=1 2'",
        "INSTALL_MELLANOX": "False",
    }
    assert command.arguments("deploy", "hosts", variables) == [
        *(
            "-i",
            "hosts",
            "playbooks/deploy.yml",
            "--skip-tags",
            "rdma",
            "--limit",
            "a;b",
        ),
        *(
            "--extra-vars",
            '{"shorttail_report_dir": "x y", "shorttail_also_allow": "a,b"}',
            "--check",
            "--diff",
            "-e",
            "k=1 2",
        ),
    ]
    assert "--check" not in command.arguments("deploy", "hosts", {"CHECK": "0"})


@pytest.mark.parametrize(
    "variables", [{"CHECK": "perhaps"}, {"ARGS": "'"}, {"INSTALL_BENCHMARK": "both"}]
)
def test_a_variable_that_cannot_be_honoured_is_named(variables):
    with pytest.raises(Refusal, match=next(iter(variables))):
        command.arguments("deploy", "hosts", variables)


@pytest.mark.parametrize(
    "target", ["optireduce-full", "deploy", "install", "preflight", "bundle", "hadamard"]
)
def test_a_flag_is_honoured_by_every_target_that_plans_an_install(target):
    words = command.arguments(target, "hosts", {"INSTALL_CUDA": "false"})
    assert words[words.index("--skip-tags") + 1] == "cuda"


@pytest.mark.parametrize(
    ("target", "name", "value"),
    [
        ("cuda-only", "INSTALL_CUDA", "false"),
        ("dpdk", "INSTALL_CUDA", "true"),
        ("uninstall", "INSTALL_MELLANOX", "false"),
        ("verify", "INSTALL_BENCHMARK", "true"),
        ("benchmark", "INSTALL_BENCHMARK", "false"),
        ("benchmark", "GLOO_ALGO", "ring"),
        ("run", "OPTIREDUCE_NODE_RANK", "0"),
    ],
)
def test_a_setting_that_a_target_cannot_honour_is_refused(target, name, value):
    with pytest.raises(Refusal, match=name):
        command.arguments(target, "hosts", {name: value})


def test_the_runtimes_variables_reach_the_job():
    words = command.arguments(
        "run", "hosts", {"GLOO_ALGO": "ring", "OPTIREDUCE_DSCP": "8", "HOME": "/"}
    )
    assert json.loads(words[-1]) == {
        "job_also_environment": {"GLOO_ALGO": "ring", "OPTIREDUCE_DSCP": "8"}
    }


@pytest.mark.parametrize("name", ["LIMT", "limit", "INSTALL_GPU", "SCRIPT", "GLOO_ALGO"])
def test_a_variable_that_was_typed_for_nothing_is_refused(name):
    with pytest.raises(Refusal, match=name):
        command.check_names("deploy", {"TYPED": name, name: "x"})
    command.check_names(
        "deploy", {"TYPED": "https_proxy LIMIT", "https_proxy": "x", "LIMIT": "x", name: "x"}
    )
