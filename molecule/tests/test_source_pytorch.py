"""`optireduce_pytorch: source`, and any PyTorch that is linked to the patched Gloo. In order."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

JOB = (Path(__file__).parent.parent / "pytorch/job.py").read_text()
ENVIRONMENT = "/opt/shorttail/conda/envs/optireduce"
DEBIAN_PYTHON = "env USE_LIBUV=0 /usr/bin/python3"  # its PyTorch is built without libuv
SYSTEM_GLOO = "/usr/lib/libgloo.so.0"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
# Twelve buckets, and five steps of DDP, with more than one bucket in some.
OPERATIONS = 12 + 5


def job(cluster, python, arguments=""):
    # Without our Python nothing is known to be a gradient, so this deadline must never apply.
    settings = "TORCH_DEVICE_BACKEND_AUTOLOAD=0 WORLD_SIZE=2 GLOO_DPDK_TIMEOUT=1"

    def rank(node):
        return cluster.ssh(
            node,
            f"""export {settings} RANK={cluster.nodes.index(node)} PYTHONPATH=/opt/shorttail/runtime/python
            timeout 200 optireduce-run --exec {python} -c {shlex.quote(JOB)} {arguments} </dev/null""",
        ).printed_json()

    with ThreadPoolExecutor() as pool:
        return list(pool.map(rank, cluster.nodes))


def assert_ran_optireduce_with_no_shim(ranks):
    assert ranks[0]["weights"] == ranks[1]["weights"]
    for rank in ranks:
        assert (rank["exact"], rank["own_group"], rank["modules"]) == (True, True, [])
        assert (rank["stats"]["datapath"], rank["stats"]["bytes_lost"]) == ("udp", 0)
        assert rank["stats"]["operations"] > OPERATIONS
        assert rank["stats"]["bound_ms"] == 0
        for words in ("a sum of 300007 float32", "300007 values of 4 bytes"):
            assert words in rank["mismatch"]
        [library] = rank["libraries"]
        assert library.startswith("/opt/shorttail/store/runtime-")


def test_debians_pytorch_runs_optireduce_once_our_library_is_its_gloo(cluster):
    stock = job(cluster, DEBIAN_PYTHON)
    assert [rank["stats"]["operations"] for rank in stock] == [0, 0]
    for node in cluster.nodes:
        cluster.as_root(
            node,
            f"mv {SYSTEM_GLOO} /root/gloo && ln -s /opt/shorttail/runtime/lib/libgloo.so.0 {SYSTEM_GLOO}",
            undo=f"mv /root/gloo {SYSTEM_GLOO}",
        )
    ours = job(cluster, DEBIAN_PYTHON)
    assert_ran_optireduce_with_no_shim(ours)
    assert ours[0]["weights"] == stock[0]["weights"]  # with two ranks, a sum has only one order


def test_the_installed_pytorch_runs_optireduce_and_our_patches(cluster):
    ranks = job(cluster, "python", "--patched")
    assert_ran_optireduce_with_no_shim(ranks)
    for number, rank in enumerate(ranks):
        assert rank["torch"] == "2.6.0+shorttail"
        wanted = {"average": [1.5], "inferred": [1.5], "strided": [3], "gaps": [number + 1]}
        assert rank["cases"] == wanted


def test_the_proof_passes(cluster):
    run = cluster.make("verify")
    assert run.status == 0, run.output
    for check in run.checks("optireduce.allreduce").values():
        # Under the shim as well, there would be two copies of each operation or of the runtime.
        assert (check["figures"]["datapath"], check["figures"]["operations"]) == ("dpdk", 12)


def test_a_patch_that_does_not_apply_is_named_and_the_nodes_keep_their_pytorch(cluster, tmp_path):
    patch = tmp_path / "mine $(x).patch"
    patch.write_text("--- a/version.txt\n+++ b/version.txt\n@@ -1 +1 @@\n-1.0\n+3.0\n")
    cluster.undo.callback(cluster.as_root, "node1", "rm -rf /var/cache/shorttail/pytorch")
    before = cluster.as_root("node1", "readlink /opt/shorttail/pytorch")
    run = cluster.make(
        "deploy", "-e", json.dumps({"optireduce_pytorch_patches": [str(patch)]}).replace("$", "$$")
    )
    assert run.status != 0
    assert "warning    node1: it will compile PyTorch" in run.output
    assert "the patch mine $(x).patch does not apply" in run.output
    assert cluster.as_root("node1", "readlink /opt/shorttail/pytorch") == before


def fingerprint(cluster):
    script = "import torch; print(torch.__version__, torch.__file__)"
    return cluster.as_root(
        "node2",
        f"""shown=$({ENVIRONMENT}/bin/python -c '{script}'); echo "$shown"
        stat -L -c '%i %Y %n' "${{shown##* }}" "$(dirname "${{shown##* }}")"/lib/libtorch_cpu.so""",
    )


@pytest.mark.parametrize(
    ("pytorch", "torchvision"), [("source", "0.21.0"), ("stock", "0.28.0")], ids=["source", "stock"]
)
def test_torchvision_replaces_neither_pytorch(cluster, pytorch, torchvision):
    if pytorch == "stock":
        variables = {"optireduce_pytorch": "stock", "optireduce_pytorch_patches": []}
        run = cluster.make("deploy", "-e", json.dumps(variables))
        assert run.status == 0, run.output
    before = fingerprint(cluster)
    assert ("+shorttail" in before) == (pytorch == "source")

    def as_root(command):
        return cluster.lab.container("node2").shell(command, seconds=600)

    pip = f"{ENVIRONMENT}/bin/pip --cert {CERTIFICATES} --no-cache-dir"
    as_root(f"{pip} install torchvision")
    assert f"Version: {torchvision}\n" in as_root(f"{pip} show torchvision")
    assert fingerprint(cluster) == before
    as_root(f"{pip} uninstall --yes torchvision pillow")

    as_root(
        f"/opt/shorttail/conda/bin/micromamba install --yes --prefix {ENVIRONMENT} --channel conda-forge torchvision </dev/null"
    )
    assert fingerprint(cluster) == before
    use = "import torch, torchvision as v; print(v.__version__, v.ops.nms(torch.tensor([[0., 0, 1, 1]] * 2), torch.tensor([1., 2]), 0.5))"
    shown = as_root(f"{ENVIRONMENT}/bin/python -c '{use}'")
    assert shown.startswith(torchvision)
    assert shown.endswith(" tensor([1])\n")
