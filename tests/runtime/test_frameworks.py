"""What works on stock Gloo works on OptiReduce: PyTorch's own tests, Trainer and Lightning."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.runtime import jobs

pytestmark = [pytest.mark.slow, pytest.mark.alone]

UPSTREAM = "torch.testing._internal.distributed.distributed_test"
RANKS, RANKS_FOR_SUBGROUPS = 3, 8


@pytest.fixture(scope="module")
def packages(project, tmp_path_factory):
    target = tmp_path_factory.mktemp("frameworks")
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--require-hashes", "--no-compile"]
    subprocess.check_call([*pip, "--target", target, "-r", project / "requirements/frameworks.txt"])
    return {"PYTHONPATH": str(target), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}


@pytest.mark.parametrize(
    ("name", "module", "has_deadline"),
    [("trainer", "transformers.trainer", True), ("lightning", "lightning", False)],
)
def test_a_framework_trains_the_same_model_as_on_stock_gloo(packages, name, module, has_deadline):
    with jobs.forker(module, "transformers.models.gpt2.modeling_gpt2", **packages) as parent:
        ours, stock = (
            jobs.job(name, 2, script="framework_ranks.py", parent=parent, GLOO_ALGO=algorithm)
            for algorithm in ("Optireduce", "ring")
        )
    # With two ranks, a sum has only one order.
    assert [each["result"] for each in ours] == [each["result"] for each in stock]
    losses = ours[0]["result"][0]
    assert losses[-1] < 0.8 * losses[0]
    assert ours[0]["stats"]["operations"] >= len(losses) == 12
    assert (ours[0]["stats"]["bound_ms"] > 0) == has_deadline  # Lightning steps with a closure


def verdict(parent, name, ranks, **settings):
    with tempfile.TemporaryDirectory() as directory:
        for each in ("barrier", "test_dir", "init_dir"):
            Path(directory, each).mkdir()
        environment = {**jobs.SETTINGS, "TEMP_DIR": directory, **settings}
        command = [jobs.HERE / "upstream_ranks.py", name]
        statuses, outputs = jobs.run(command, [environment] * ranks, 240, parent)
    found = {"failed" if any(statuses) else each.split()[-1] for each in outputs}
    return next(each for each in ("failed", "skipped", "passed") if each in found)


@pytest.mark.timeout(3600)
def test_every_test_of_pytorchs_that_stock_gloo_passes(packages):
    place = {"BACKEND": "gloo", "WORLD_SIZE": str(RANKS)}
    with jobs.forker(UPSTREAM, "torch._dynamo", **packages, **place) as parent:
        _, [listed] = jobs.run([jobs.HERE / "upstream_ranks.py"], [{}], parent=parent)
        passed, broken = [], []
        for name in listed.split():
            for ranks in (RANKS, RANKS_FOR_SUBGROUPS):
                if (ours := verdict(parent, name, ranks, OPTIREDUCE_MIN_BYTES="1")) != "skipped":
                    break
            print(name, ours, flush=True)
            if ours == "passed":
                passed.append(name)
            elif ours == "failed" and verdict(parent, name, ranks, GLOO_ALGO="ring") == "passed":
                broken.append(name)
    assert broken == []
    assert len(passed) > 100
