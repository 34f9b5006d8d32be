import subprocess
import sys

import pytest

from tests.runtime.jobs import forker, job


@pytest.mark.slow
def test_the_runtime_installs_by_itself(project, tmp_path):
    subprocess.check_call(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--target",
            tmp_path,
            project / "runtime",
        ]
    )
    where = "import optireduce; optireduce.stats(); print(optireduce.__file__)"
    assert subprocess.check_output(
        [sys.executable, "-c", where], env={"PYTHONPATH": tmp_path}, text=True
    ).startswith(str(tmp_path))
    assert "optireduce.autoload" in next(tmp_path.glob("optireduce-*/entry_points.txt")).read_text()
    with forker(PYTHONPATH=str(tmp_path)) as parent:
        ranks = job("routing", parent=parent)
    for rank in ranks:
        assert (rank["stats"]["datapath"], rank["result"]["torch.float32"]) == ("udp", [6, True])
