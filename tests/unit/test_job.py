"""The supervisors of one job, on loopback."""

import contextlib
import signal
import socket
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from module_utils.core import commands
from module_utils.jobs.supervisor import Job, Supervisor

NODES = {"a": "127.0.0.1", "b": "127.0.0.2", "c": "127.0.0.3"}


@pytest.fixture
def run(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (tmp_path / "lease").touch()

    def node(name, script, settings):
        usual = {"token": "t", "patience": 30, "limit": 0, **settings.get(name, {})}
        job = Job(
            name=name,
            nodes=NODES,
            port=port,
            command=["sh", "-c", script],
            log=tmp_path / name,
            lease=tmp_path / "lease",
            **usual,
        )
        with contextlib.ExitStack() as undo:
            return Supervisor(job, undo).run().get("reason")

    def all_nodes(scripts, **settings):
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(node, NODES, scripts, [settings] * 3))

    return all_nodes


def test_a_job_ends_well_when_its_last_node_does(run, tmp_path):
    assert run(["echo one", "sleep 1; echo two", "true"]) == [None] * 3
    assert (tmp_path / "b").read_text() == "two\n"


@pytest.mark.parametrize("failing", NODES)
def test_any_nodes_failure_ends_the_others_and_is_named_on_all(run, failing):
    start = time.monotonic()
    assert (
        run(["exit 3" if name == failing else "sleep 600" for name in NODES])
        == [f"{failing} failed"] * 3
    )
    assert time.monotonic() - start < 500


def test_nothing_starts_unless_every_node_comes_with_the_token(run, tmp_path):
    reasons = run(["echo started"] * 3, a={"patience": 2}, c={"token": "wrong"})
    assert reasons[0].startswith("c did not reach") and all(reasons)
    assert [each.name for each in tmp_path.iterdir()] == ["lease"]


@pytest.mark.parametrize(
    ("setting", "words"), [("limit", "had not finished"), ("lease_seconds", "stopped watching")]
)
def test_a_job_is_bounded(run, setting, words):
    assert all(words in each for each in run(["sleep 600"] * 3, a={setting: 1}))


def supervise_alone(job):
    signal.signal(signal.SIGTERM, commands.end)
    with contextlib.ExitStack() as undo:
        return Supervisor(job, undo).run()


def test_a_stop_that_comes_while_the_job_ends_leaves_its_reason(tmp_path):
    script = "trap 'kill $PPID; sleep 0.3; exit' TERM; sleep 600 & wait"
    job = Job(
        "a", "t", {"a": "127.0.0.1"}, 0, ["sh", "-c", script], tmp_path / "log", tmp_path, 9, 1
    )
    with ProcessPoolExecutor(1) as pool:
        assert "had not finished" in pool.submit(supervise_alone, job).result()["reason"]
