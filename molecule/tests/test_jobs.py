"""`make run`, `make benchmark`, Slurm, and the OptiReduce authors' command lines."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

PAIR = "node1,node2"
SUITE = "/opt/shorttail/benchmark"
SCRIPT = """\
import os, sys, time, torch, optireduce
import torch.distributed as dist
dist.init_process_group("gloo")
total = torch.ones(99999)
dist.all_reduce(total)
print("sum", int(total[0]), "over", optireduce.stats()["datapath"], sys.argv[1:], sorted(os.listdir()), flush=True)
if sys.argv[1] == "fail" and dist.get_rank() == 1:
    raise ValueError("rank 1 gave up")
if sys.argv[1] in ("fail", "wait"):
    time.sleep(900)
"""
RUNNING = "grep -l 'optireduce[.]torchru[n]' /proc/[0-9]*/cmdline 2>/dev/null || true; ss -Hltn 'sport = 29501 or sport = 11200'"


@pytest.fixture
def script(cluster):
    (cluster.scratch / "my train.py").write_text(SCRIPT)
    for node in cluster.nodes:
        cluster.undo.callback(cluster.as_root, node, "rm -rf /var/cache/shorttail/jobs")
    return f"'{cluster.scratch}/my train.py'"


def test_one_ranks_failure_stops_all_and_the_logs_are_gathered(cluster, script):
    (cluster.scratch / "data").mkdir()
    run = cluster.make(
        "run",
        "--forks",
        "1",
        LIMIT=PAIR,
        SCRIPT=f"{script} fail '{{{{ 6*7 }}}}; x'",
        FILES=cluster.scratch / "data",
    )
    run.says("FAILED on node2: rank 1 gave up. The other nodes were stopped", ok=False)
    run.says("node1: sum 2", "node2: sum 2", 'raise ValueError("rank 1 gave up")', ok=False)
    first = (cluster.scratch / "report/logs/node1.log").read_text()
    assert "sum 2 over udp ['fail', '{{ 6*7 }}; x'] ['data', 'my train.py']" in first
    assert [cluster.as_root(node, RUNNING) for node in PAIR.split(",")] == ["", ""]


@pytest.mark.slow
def test_a_job_ends_well_on_all_nodes(cluster, script):
    cluster.make("run", SCRIPT=f"{script} end").says("sum 4 over udp", "has ended well", ok=True)


@pytest.mark.slow
@pytest.mark.parametrize(("how", "seconds"), [(signal.SIGINT, 0), (signal.SIGKILL, 100)])
def test_a_job_ends_with_its_controller(cluster, script, how, seconds):
    command = cluster.make_command("run", LIMIT=PAIR, SCRIPT=f"{script} wait")
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
    ) as make:
        cluster.as_root(
            "node2", "until grep -qs sum /var/cache/shorttail/jobs/*/log; do sleep 0.5; done"
        )
        os.killpg(make.pid, how)
        make.communicate()
    waiting = (
        f'for second in $(seq {seconds}); do [ -z "$({RUNNING})" ] || sleep 1; done; {RUNNING}'
    )
    assert [cluster.as_root(node, waiting) for node in PAIR.split(",")] == ["", ""]


@pytest.mark.slow
def test_a_job_is_listed_stopped_fetched_and_removed(cluster, script):
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(cluster.make, "run", LIMIT=PAIR, SCRIPT=f"{script} wait")
        cluster.as_root(
            "node2", "until grep -qs sum /var/cache/shorttail/jobs/*/log; do sleep 0.5; done"
        )
        name = cluster.as_root("node2", "ls /var/cache/shorttail/jobs").strip()
        cluster.make("jobs").says(name, "my train.py", "running", ok=True)
        cluster.make("jobs", REMOVE=name).says("nothing was removed", ok=False)
        cluster.make("stop").says(f"{name} was stopped", ok=True)
        run.result().says("the job was stopped", ok=False)
    cluster.make("fetch", JOB=name).says(ok=True)
    assert (cluster.scratch / f"report/jobs/{name}/node2/files/my train.py").read_text() == SCRIPT
    cluster.make("jobs", REMOVE=name).says("There is no job", ok=True)


@pytest.mark.slow
def test_the_users_packages_come_and_go(cluster):
    listed = "--tags", "conda", "-e", json.dumps({"optireduce_packages": ["einops<0.8"]})
    look = "/opt/shorttail/conda/envs/optireduce/bin/pip freeze | grep einops || true"
    cluster.make("deploy", *listed, LIMIT=PAIR).says(ok=True)
    assert {cluster.as_root(node, look).strip() for node in PAIR.split(",")} == {"einops==0.7.0"}
    cluster.make("deploy", *listed, LIMIT=PAIR).says("changed=0", ok=True)
    cluster.make("deploy", "--tags", "conda", LIMIT=PAIR).says(ok=True)
    assert cluster.as_root("node2", look) == ""


@pytest.mark.slow
def test_a_benchmark_gives_figures_that_prove_what_ran(cluster):
    settings = {
        "benchmark_sizes": "1MB",
        "benchmark_schemes": "gloo-ring,optireduce",
        "benchmark_tails": "none",
        "benchmark_repeats": 1,
        "benchmark_steps": 9,
    }
    before = cluster.as_root("node1", "ls -l /opt/shorttail/conda/envs/")
    cluster.make("benchmark", "-e", json.dumps(settings), LIMIT=PAIR).says(
        "no verdict from one run", "run 1 of 1", ok=True
    )
    found = json.loads((cluster.scratch / "report/benchmark.json").read_text())
    assert [row["datapath"] for row in (*found["sweep"], *found["training"])] == [None, "udp"] * 2
    assert "<polyline" in (cluster.scratch / "report/report.html").read_text()
    assert (
        cluster.as_root("node1", "ls -l /opt/shorttail/conda/envs/; ls /var/cache/shorttail/jobs")
        == before
    )


@pytest.mark.slow
def test_what_cannot_run_starts_no_rank(cluster):
    cluster.make("benchmark", MODEL="vgg91").says("Use vgg19", ok=False)
    cluster.make("benchmark", LIMIT=PAIR, MODEL="vgg19", DATA="/srv/none").says(
        "does not have the data set", "No rank was started", ok=False
    )
    assert cluster.as_root("node1", RUNNING) == ""


@pytest.mark.slow
def test_a_pretrained_model_is_fine_tuned(cluster):
    hub = {name: value for name, value in os.environ.items() if name.startswith("HF_HUB")}
    cluster.make("benchmark", LIMIT=PAIR, PRESET="distilgpt2", **hub).says(
        "81,912,576 parameters", ok=True
    )
    rows = json.loads((cluster.scratch / "report/benchmark.json").read_text())["training"]
    assert [row["curves"][0][-1][2] < row["curves"][0][0][2] < 6 for row in rows] == [True] * 3


@pytest.mark.slow
def test_the_authors_command_lines_work(cluster):
    cluster.make("benchmark-only", LIMIT=PAIR).says(ok=True)

    def node(rank):
        return cluster.ssh(
            f"node{rank + 1}",
            f"""cd "$(mktemp -d)"; {SUITE}/run_background.sh -s 4 -r {rank} -t 3 -H 198.19.0.1 -p 6199 -d eth1 </dev/null
            OMP_NUM_THREADS=1 {SUITE}/run_training.sh 198.19.0.1 {rank} 2 eth1 mini-gpt2 --steps 6 </dev/null; cat * || true""",
        )

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(node, (0, 1))
    first.says("rank 2: ", "optireduce, run 1 of 1: 6 steps", "step,seconds,loss,accuracy", ok=True)
    second.says("rank 3: ", ok=True)


@pytest.mark.slow
def test_the_slurm_script_on_a_real_slurm(cluster):
    cluster.make("benchmark-only", LIMIT="node2").says(ok=True)
    settings = "ClusterName=lab SlurmctldHost=node2 SlurmUser=root ProctrackType=proctrack/linuxproc TaskPlugin=task/none MpiDefault=none StateSaveLocation=/var/tmp/slurm SlurmdSpoolDir=/var/tmp/slurm"
    cluster.undo.callback(
        cluster.lab.container("node2").shell,
        "systemctl stop slurmd slurmctld; apt-get autopurge --yes slurmd slurmctld slurm-client munge; rm -rf /etc/slurm /var/tmp/slurm",
        600,
    )
    cluster.lab.container("node2").shell(
        f"""apt-get install --yes --no-install-recommends slurmd slurmctld slurm-client munge </dev/null; mkdir -p /var/tmp/slurm
        printf '%s\\n' {settings} 'NodeName=node2' 'PartitionName=all Nodes=node2 Default=YES' > /etc/slurm/slurm.conf
        systemctl restart munge slurmctld slurmd""",
        600,
    )
    run = cluster.ssh(
        "node2",
        f'cd "$(mktemp -d)"; timeout 300 sbatch --wait {SUITE}/train.sbatch --nproc-per-node=2 -m optireduce.proof.allreduce; cat slurm-*',
    )
    run.says('"ranks": 2', '"wrong_elements": 0', ok=True)
