"""`shorttail-check`: its limits on time, its lines, its metrics, and what it tells Slurm."""

import json
import os
import re
import shutil
import threading
import time
from pathlib import Path

import pytest

from module_utils.checks import gathering
from module_utils.checks.definition import Definition, Judgement
from module_utils.core import commands
from module_utils.core.refusal import Refusal
from module_utils.monitor import command, drift, metrics, slurm
from module_utils.node import gpus
from module_utils.plan import cluster as planner
from module_utils.qos import apply, stored, verdict
from module_utils.qos.host import Request
from tests.unit import readings
from tests.unit.connectx import ConnectX
from tests.unit.readings import PROJECT
from tests.unit.servers import Server
from tests.unit.test_report import cluster

FREEZER = Path("/sys/fs/cgroup/freezer")
DATED = " [root@2026-01-05T10:00:00]"


def checks(**statuses):
    judged = {name: Judgement(status, "it is\nbad", "Mend it") for name, status in statuses.items()}
    return [Definition(name, "").named(each.at("a")) for name, each in judged.items()]


def test_a_reader_that_hangs_crashes_or_refuses_costs_no_other():
    def refuse():
        raise Refusal("no", "Ask again")

    jobs = {"a": threading.Event().wait, "b": lambda: [1], "c": lambda: 1 / 0, "d": refuse}
    found = gathering.gather(jobs, 3)
    assert found["readings"] == {"b": [1]}
    assert {name: each["cause"][:12] for name, each in found["unread"].items()} == {
        "a": "there was no",
        "c": "ZeroDivision",
        "d": "no",
    }


def test_a_time_limit_reaches_the_readers_programs_and_then_ends():
    with commands.time_limit(0.2):
        found = gathering.gather({"a": lambda: commands.system("sleep", "60").status}, 30)
    assert found["readings"] == {"a": None}
    assert commands.system("sleep", "0.4").status == 0


@pytest.mark.skipif(
    not os.access(FREEZER, os.W_OK), reason="it takes root, and cgroup v1's freezer"
)
def test_a_tool_that_cannot_be_killed_is_left_behind_and_not_started_again(tmp_path, monkeypatch):
    """A frozen process is in state D and outlives SIGKILL, as one on a wedged GPU does."""
    group, program = FREEZER / f"shorttail-test-{os.getpid()}", tmp_path / "nvidia-smi"
    program.write_text(
        f"#!/bin/sh\necho >> {tmp_path}/starts\necho $$ > {group}/tasks\nwhile :; do :; done\n"
    )
    program.chmod(0o755)
    monkeypatch.setattr(commands, "SYSTEM_PATH", str(tmp_path))
    group.mkdir()
    try:
        (group / "freezer.state").write_text("FROZEN")
        with commands.time_limit(3):
            assert [gpus.survey(), gpus.survey()] == [{"error": gpus.HANGS}] * 2
        assert (tmp_path / "starts").read_text() == "\n"
    finally:
        (group / "freezer.state").write_text("THAWED")
        while (group / "tasks").read_text():
            time.sleep(0.1)
        group.rmdir()


def test_a_line_for_each_fault_the_gravest_first():
    found = checks(a="pass", b="warn", c="fail", d="not_applicable", e="fail")
    found[1]["port"] = "eth\x1b1"
    assert command.lines(found) == [
        "fail c, e: it is bad. Mend it.",
        r"warn b eth\x1b1: it is bad. Mend it.",
    ]


@pytest.mark.parametrize(
    ("state", "reason", "statuses", "told"),
    [
        ("IDLE", "", {"a": "pass", "b": "warn", "c": "untested"}, ""),
        ("ALLOCATED", "", {"a": "fail", "b": "fail"}, "State=DRAIN Reason=shorttail: a,b: it is bad"),
        ("IDLE+DRAIN", "shorttail: a: at 91 C", {"a": "fail"}, ""),
        ("IDLE+DRAIN", "shorttail: a: x", {"b": "fail"}, "State=DRAIN Reason=shorttail: b: it is bad"),
        ("MIXED+DRAIN", "shorttail: a: x", {"a": "warn", "b": "untested"}, "State=UNDRAIN"),
        ("DOWN*+DRAIN", "shorttail: a: x", {"a": "pass"}, "State=UNDRAIN"),
        ("IDLE+DRAIN", "shorttail: a,b: x", {"a": "pass", "b": "untested"}, ""),
        ("IDLE+DRAIN", "shorttail: site.x: y", {"site.scripts": "untested"}, ""),
        ("IDLE+DRAIN", "new fans", {"a": "pass"}, ""),
        ("IDLE+DRAIN", "NHC: not shorttail: a", {"a": "fail"}, ""),
        ("DOWN", "Not responding", {"a": "fail"}, ""),
        ("IDLE+DRAIN+REBOOT_REQUESTED", "shorttail: a: x : Reboot ASAP", {"a": "pass"}, ""),
    ],
)  # fmt: skip
def test_slurm_hears_of_failures_and_only_our_own_drain_is_undone(state, reason, statuses, told):
    shown = f"NodeName=a Arch=x86_64\n   State={state} ThreadsPerCore=1\n"
    shown += f"   Reason={reason}{DATED}\n" * bool(reason)
    assert " ".join(slurm.update(shown, checks(**statuses))) == told


def test_the_metrics_of_a_connectx(tmp_path, monkeypatch):
    server = Server(tmp_path)
    port = server.add_hca(0, layer="Ethernet")
    server.put({f"{port}/gid_attrs/ndevs/0": "ens1", "sys/class/net/ens1/carrier_down_count": 2})
    counts = {"np_cnp_sent": 3, "rp_cnp_handled": 4, "np_ecn_marked_roce_packets": 5}
    server.put({f"{port}/hw_counters/{name}": count for name, count in counts.items()})
    listed = "rx_prio3_pause: 696\nrx_prio3_pause_duration: 2500000\nrx_prio3_pause_transition: 9\n"
    server.answers["ethtool"] = (
        f"{listed}tx_prio4_pause: 26\nrx_discards_phy: 7\nrx_prio3_discards: 7"
    )
    node = server.read_into(cluster(1)[0])
    monkeypatch.setattr(commands, "system", server.system)
    node["readings"]["traffic ens1"] = metrics.traffic("ens1", tmp_path)
    text = metrics.text(node, checks(**{'site."a\\': "fail", "b": "not_applicable"}), 0.5, 60)
    assert [each[10:] for each in text.splitlines() if "{" in each] == [
        r'check_status{check="site.\"a\\",port=""} 2',
        'port_pauses_total{port="ens1",direction="rx"} 696',
        'port_pauses_total{port="ens1",direction="tx"} 26',
        'port_paused_seconds_total{port="ens1",direction="rx"} 2.5',
        'port_ecn_marks_total{port="ens1"} 5',
        'port_cnps_total{port="ens1"} 7',
        'port_drops_total{port="ens1"} 7',
        'port_errors_total{port="ens1"} 0',
        'port_link_downs_total{port="ens1"} 2',
    ]
    users = (*PROJECT.glob("files/monitoring/*"), PROJECT / "docs/monitor.md")
    for each in users:
        used = set(re.findall(r"shorttail_(?:check|port)_\w+", each.read_text()))
        assert used <= set(re.findall(r"# TYPE (\w+)", text)), each


@pytest.mark.parametrize("is_ours", [True, False])
def test_drift_from_the_stored_intent_or_from_what_the_nic_had(tmp_path, monkeypatch, is_ours):
    card = ConnectX(tmp_path)
    monkeypatch.setattr(commands, "system", card.system)
    monkeypatch.setattr(commands, "has", ["ethtool", "mlnx_qos"].__contains__)
    monkeypatch.setattr(drift, "_nics", lambda names: apply.nics_of(names, tmp_path))
    [port] = apply.nics_of(["ens1"], tmp_path)
    apply.converge(port, Request([], {}, True, True, 0).intent, (), port.read())
    kept = {"intent": {}, "interfaces": {"ens1": {"skipped": []}}}
    monkeypatch.setattr(stored, "read", lambda: kept if is_ours else None)
    had = {} if is_ours else json.loads(json.dumps(drift.as_they_are(["ens1"])))
    assert verdict.judge(drift.ports(["ens1"], had)["ens1"])[0] == "pass"
    card.pfc = [0] * 8
    assert verdict.judge(drift.ports(["ens1"], had)["ens1"])[:2] == (
        "fail",
        "drift: pfc off -> pfc 3",
    )


def test_two_readers_of_rdma_cm_take_turns(tmp_path):
    ConnectX(tmp_path)
    [port] = apply.nics_of(["ens1"], tmp_path)
    shutil.rmtree(tmp_path / "sys/kernel/config/rdma_cm/mlx5_0")
    seen = []

    def second():
        with port._rdma_cm() as directory:
            time.sleep(0.2)
            seen.append(directory.parents[1].exists())

    with port._rdma_cm():
        (thread := threading.Thread(target=second)).start()
        time.sleep(0.1)
    thread.join()
    assert seen == [True]


def test_any_cluster_can_be_watched_whatever_an_install_would_need():
    nodes = [readings.node(1, system="sles 15"), readings.node(2, {"up": False}, cpu_flags=[])]
    given = [{"error": "", "dry_runs": {}, **each} for each in nodes]
    result = planner.plan(given, readings.TABLE, readings.DIGESTS, [], set(), only_watches=True)
    assert [each["rails"] for each in result["hosts"].values()] == [["ens1"]] * 2
