"""What an Arm node gets. tests/runtime/test_arm.py compiles it."""

import pytest

from module_utils.builds import python_packages
from module_utils.bundle import needs
from module_utils.core.refusal import Refusal
from tests.unit import readings

GH200 = {
    **readings.GRACE,
    "system": "ubuntu 24.04",
    "gpus": readings.gpus("2342", driver="nvidia"),
    "gpu_driver": {"version": "570.86.15", "architectures": [90]},
}


def test_nothing_for_x86_reaches_a_grace_node():
    result = readings.plan(readings.node(1, **GH200), readings.node(2, **GH200))
    assert readings.reasons(result) == ""
    plan = result["hosts"]["node1"]
    releases = plan["releases"]
    assert "-Dmachine=default " in releases["dpdk"]["script"] and plan["trains_on_gpus"]
    assert (releases["hadamard"]["tools"], "models" in releases) == (None, False)
    wanted = repr([releases, needs.conda_packages([plan], readings.PROJECT)])
    assert "linux-aarch64/python-3.12" in wanted and "micromamba-linux-aarch64" in wanted
    assert not any(each in wanted for each in ("x86", "linux-64", "nehalem"))
    needs.check_maker([plan], "aarch64")
    with pytest.raises(Refusal, match="only be made on Arm"):
        needs.check_maker([plan], "x86_64")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"settings": {"names_pytorch": False}}, "optireduce_packages names none"),
        ({"settings": {"optireduce_pytorch": "source"}}, "not compiled for aarch64"),
        ({"settings": {"cuda_toolkit_source": "none"}}, "the node's own CUDA toolkit"),
        ({"cpu_flags": ["fp", "asimd"]}, "lacks crc32"),
    ],
)
def test_what_cannot_work_is_refused_before_any_change(changes, words):
    assert words in readings.reasons(readings.plan(readings.node(1, **{**GH200, **changes})))


def test_conda_forges_toolkit_is_neither_taken_nor_advised():
    asked = readings.node(1, settings={"cuda_toolkit_source": "conda-forge"}, **GH200)
    said = readings.reasons(readings.plan(asked))
    assert "pins only for x86_64, not for aarch64. This works: " in said
    assert "with cuda_toolkit_source: nvidia" in said
    failing = {"cuda-toolkit": {"cause": "No answer", "remedy": "Wait"}}
    said = readings.reasons(readings.plan({**readings.node(1, **GH200), "dry_runs": failing}))
    assert said.endswith(
        "Wait; cuda_toolkit_source: none with hadamard_gpu: false needs none of it."
    )
    advised = {"cuda_toolkit_source": "none", "hadamard_gpu": False}
    assert readings.reasons(readings.plan(readings.node(1, settings=advised, **GH200))) == ""


def test_drivers_and_dpdk_need_no_pytorch_and_a_job_needs_one_kind_of_processor():
    nodes = readings.node(1, settings={"names_pytorch": False}, **GH200), readings.node(2)
    assert readings.reasons(readings.plan(*nodes, parts=["rdma", "cuda", "dpdk"])) == ""
    assert "cannot share one PyTorch" in readings.reasons(readings.plan(*nodes))


@pytest.mark.parametrize(
    ("line", "names"),
    [("torch==2.9.0", True), ("Torch @ https://example.org/t.whl", True), ("torchvision", False)],
)
def test_pytorch_is_known_among_the_packages(line, names):
    assert python_packages.names_pytorch(["--index-url=https://example.org/torch", line]) == names
