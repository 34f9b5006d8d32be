"""Finding GPUs, planning their kernel, and judging the check."""

import pytest

from module_utils.checks import hadamard
from module_utils.core.commands import Outcome
from module_utils.node import gpus
from module_utils.plan import tables
from tests.unit.readings import gpus as on_the_bus
from tests.unit.readings import node, plan

RIGHT = {"cpu": [{"name": "avx2", "agreed": 24}], "gpu": [{"name": "cuda:0", "agreed": 29}]}


def with_gpus(number, *architectures, version="570.86.15", **others):
    driver = {"version": version, "architectures": list(architectures)}
    return node(
        number, gpus=on_the_bus(*["20b0"] * len(architectures)), gpu_driver=driver, **others
    )


def test_nvidia_smi_is_read():
    outcome = Outcome(0, "WARNING: infoROM is corrupted\n8.6, 570.86.15\n12.0, 570.86.15\n")
    assert gpus.parse(outcome) == {"version": "570.86.15", "architectures": [86, 120]}


@pytest.mark.parametrize(
    ("outcome", "words"),
    [
        (Outcome(9, "NVIDIA-SMI has failed because it couldn't communicate"), "has failed"),
        (Outcome(0, "[N/A], 570.86.15"), "[N/A]"),
        (Outcome(15, "Unable to determine the device handle\n8.0, 570.86.15"), "Unable"),
        (Outcome(None, ""), "no answer"),
    ],
)
def test_an_unhappy_nvidia_smi_is_quoted(outcome, words):
    assert words in gpus.parse(outcome)["error"]


def test_nodes_with_the_same_kinds_of_gpu_share_one_build():
    nodes = [with_gpus(1, 80, 90), with_gpus(2, 90, 90, 80), with_gpus(3, 70), node(4)]
    hosts = plan(*nodes)["hosts"]
    first, second, third, none = (host["releases"].get("hadamard") for host in hosts.values())
    assert (first == second, first["key"] == third["key"], none) == (True, False, None)
    assert "code=sm_80" in first["script"]
    assert "code=sm_70" not in first["script"]
    assert [host["hadamard_gpu"] for host in hosts.values()] == ["required"] * 3 + ["absent"]
    assert [row.split()[6] for row in tables.status_table(nodes, hosts)[3:]] == ["missing", "-"]


def test_a_gpu_newer_than_nvcc_gets_ptx():
    script = plan(with_gpus(1, 130), node(2))["hosts"]["node1"]["releases"]["hadamard"]["script"]
    assert "code=compute_121" in script


@pytest.mark.parametrize(
    ("reading", "words"),
    [
        (
            node(1, gpus=on_the_bus("20b0")),
            "no driver for the Hadamard kernel (nvidia-smi is not installed)",
        ),
        (with_gpus(1, 80, version="515.65.01"), "driver 515.65.01 is too old"),
        (with_gpus(1, 80, 61), "compute capability 6.1, and the Hadamard kernel needs 7.0"),
    ],
)
def test_a_gpu_that_can_get_no_kernel_is_refused_unless_it_is_not_wanted(reading, words):
    without_cuda = ["dpdk", "conda", "runtime", "hadamard"]
    problem = plan(reading, node(2), parts=without_cuda)["problems"][0]
    assert (problem["hosts"], words in problem["cause"]) == (["node1"], True)
    assert "cuda_gpus: off" in problem["remedy"]
    # The proof alone is not refused: its check fails.
    assert plan(reading, node(2), parts=[])["hosts"]["node1"]["hadamard_gpu"] == "required"

    unwanted = {**reading, "settings": {**reading["settings"], "cuda_gpus": "off"}}
    planned = plan(unwanted, node(2))["hosts"]["node1"]
    assert (planned["hadamard_gpu"], "hadamard" in planned["releases"]) == ("off", False)


def test_only_the_node_that_compiles_needs_room_for_nvcc():
    nodes = [with_gpus(number, 80, has_compiler=True) for number in (1, 2)]
    for each in nodes:
        for disk in each["facts"]["disks"].values():
            disk["free_mib"] = 1000
    [problem] = plan(*nodes, parts=["hadamard"])["problems"]
    assert problem["hosts"] == ["node1"]


@pytest.mark.parametrize(
    ("evidence", "gpu", "statuses"),
    [
        (RIGHT, "required", ["pass", "pass"]),
        ({**RIGHT, "gpu": []}, "required", ["pass", "fail"]),
        ({**RIGHT, "gpu": []}, "absent", ["pass", "not_applicable"]),
        ({**RIGHT, "gpu": []}, "off", ["pass", "not_applicable"]),
        (
            {**RIGHT, "gpu": [*RIGHT["gpu"], {"name": "cuda:1", "error": "x"}]},
            "required",
            ["pass", "fail"],
        ),
        ({**RIGHT, "cpu": [{"name": "avx2", "error": "x"}]}, "required", ["fail", "pass"]),
        ({"error": "it crashed"}, "required", ["fail", "fail"]),
    ],
)
def test_only_agreement_passes(evidence, gpu, statuses):
    assert [hadamard.judge(evidence, kind, gpu).status for kind in ("cpu", "gpu")] == statuses
