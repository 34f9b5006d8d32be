"""A reading that could not be had is never a pass; hardware that has no such thing draws no alarm."""

import json
import shutil
import subprocess
import sys

import pytest

from module_utils.checks import catalog
from module_utils.checks import rdma_load as load
from module_utils.core import commands
from module_utils.core.commands import Outcome
from module_utils.node import proofs, rdma_drivers
from module_utils.qos import apply, host, verdict
from module_utils.rdma import counters
from module_utils.report import render
from module_utils.system import firewall
from tests.unit.connectx import ConnectX
from tests.unit.test_health import LIGHT, function, plug, warnings
from tests.unit.test_load import GOOD, NCCL, RAIL, ROCE
from tests.unit.test_rdma import endpoint, probed, report_of, statuses
from tests.unit.test_report import COUNTERS, cluster, proven

HANGS, MISSING = Outcome(None, ""), None
DENIED = Outcome(1, "netlink error: Operation not permitted")
UNSUPPORTED = Outcome(1, "netlink error: Operation not supported")
NO_EEPROM = Outcome(1, "Cannot get module EEPROM information: Input/output error")
DRIVER, FEC = "ethtool --driver ens1", "ethtool --include-statistics --show-fec ens1"
MODULE, KIND, STATISTICS = "ethtool --module-info ens1", "ethtool ens1", "ethtool --statistics ens1"
CLOCK = "sys/devices/system/clocksource/clocksource0/current_clocksource"
PORT = "sys/class/net/ens1"


class Machine:
    """A made-up /sys, and what each program answers."""

    def __init__(self, root):
        self.root = root
        self.answers = {
            DRIVER: Outcome(0, "firmware-version: 22.39.1002"),
            FEC: Outcome(0, "Statistics:\n  uncorrectable_blocks: 0"),
            MODULE: Outcome(0, LIGHT.replace("-13.01", "-1.01")),
            KIND: Outcome(0, "\tPort: FIBRE"),
            STATISTICS: Outcome(0, "tx_prio3_bytes: 5"),
            "nft --json list ruleset": Outcome(0, ""),
            "ldconfig --print-cache": Outcome(0, "libibverbs.so.1 (libc6,x86-64)"),
            "setpriv": Outcome(0, "-- shorttail --\n" * 4),
            "ldd": Outcome(0, "libc.so.6 => /lib/libc.so.6"),
        }
        counts = ("carrier_down_count", "statistics/rx_crc_errors", "statistics/rx_frame_errors")
        self.put({f"{PORT}/{name}": 0 for name in counts})
        self.put({f"{PORT}/type": 1, f"{PORT}/speed": 100000, CLOCK: "tsc"})
        self.put({"runtime/python/optireduce/native.so": ""})
        self.put({"proc/cpuinfo": "", "proc/meminfo": "MemTotal: 134217728 kB"})
        function(root, "bridge", "nic")
        (root / PORT / "device").symlink_to(root / "bridge/nic")

    def put(self, files):
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(str(text))

    def has(self, program):
        return any(name.split()[0] == program and each for name, each in self.answers.items())

    def system(self, *words, seconds=60):
        answer = self.answers.get(" ".join(words), self.answers.get(words[0]))
        return answer or Outcome(127, f"error: {words[0]} is not installed")

    def unsettled(self, *cpu_flags):
        """As node2 among healthy peers."""
        nodes = cluster()
        nodes[1]["facts"]["cpu_flags"] += cpu_flags
        plan = {**nodes[1]["plan"], "libraries": ["libibverbs.so.1"], "prefix": str(self.root)}
        plan["users"] = ["root"]
        nodes[1].update(catalog.read(plan, self.root))
        return {
            each["id"]: f"{each['status']}: {each['found']}"
            for each in proven(nodes)["checks"]
            if each["status"] in ("untested", "fail")
        }


@pytest.fixture
def machine(tmp_path, monkeypatch):
    made = Machine(tmp_path)
    monkeypatch.setattr(commands, "system", made.system)
    monkeypatch.setattr(commands, "has", made.has)
    return made


@pytest.mark.parametrize(
    ("answers", "files"),
    [
        ({}, {}),
        ({FEC: UNSUPPORTED, MODULE: UNSUPPORTED}, {}),
        ({FEC: Outcome(1, "ethtool: bad command line argument(s)")}, {}),
        ({MODULE: NO_EEPROM, KIND: Outcome(0, "\tPort: Twisted Pair")}, {}),
        ({MODULE: Outcome(0, "\tIdentifier : 0x11 (QSFP28)\n\tConnector : 0x23")}, {}),
        ({MODULE: NO_EEPROM}, {"bridge/nic/physfn": "", "bridge/nic/current_link_width": 0}),
        ({"nft --json list ruleset": Outcome(1, "Error: Protocol not supported")}, {}),
    ],
)
def test_hardware_that_has_no_such_thing_draws_no_alarm(machine, answers, files):
    machine.answers.update(answers)
    machine.put(files)
    assert machine.unsettled() == {}


def test_a_guest_need_not_see_the_optics(machine):
    machine.answers[MODULE] = NO_EEPROM
    assert machine.unsettled("hypervisor") == {}


@pytest.mark.parametrize(
    ("program", "answer", "check", "words"),
    [
        (FEC, HANGS, "host.wire", "did not finish in time"),
        (FEC, DENIED, "host.wire", "not permitted"),
        (FEC, MISSING, "host.wire", "ethtool is not installed"),
        (MODULE, NO_EEPROM, "host.wire", "Input/output error"),
        (MODULE, Outcome(0, "Offset\t\tValues\n0x0000:\t\t19 52"), "host.wire", "not known"),
        (MODULE, Outcome(0, "Identifier : 0x19\nRx : 1 mW / 0 dBm"), "host.wire", "not known"),
        (DRIVER, HANGS, "host.versions", "its firmware could not be read"),
        ("nft --json list ruleset", HANGS, "host.firewall", "did not finish in time"),
        ("nft --json list ruleset", DENIED, "host.firewall", "not permitted"),
        ("ldconfig --print-cache", HANGS, "host.libraries", "ldconfig"),
        ("ldd", MISSING, "host.libraries", "ldd is not installed"),
    ],
)
def test_a_tool_that_gives_no_answer(machine, program, answer, check, words):
    machine.answers[program] = answer
    [(name, found)] = machine.unsettled().items()
    assert name == check and found.startswith("untested") and words in found


@pytest.mark.parametrize(
    ("path", "text", "check"),
    [
        (f"{PORT}/carrier_down_count", "", "host.wire"),
        (f"{PORT}/statistics/rx_crc_errors", "n/a", "host.wire"),
        (f"{PORT}/speed", "-1", "host.pcie"),
        ("bridge/nic/current_link_width", "63", "host.pcie"),
        ("bridge/current_link_speed", "Unknown", "host.pcie"),
        ("bridge/nic/aer_dev_fatal", "", "host.pcie"),
        (CLOCK, "", "host.clock"),
        ("proc/net/ip_tables_names", "filter", "host.firewall"),
    ],
)
def test_a_file_that_gives_no_answer(machine, path, text, check):
    machine.put({path: text})
    [(name, found)] = machine.unsettled().items()
    assert name == check and found.startswith("untested")


def test_a_warning_hides_nothing_that_was_not_read(machine):
    machine.put({f"{PORT}/carrier_down_count": 40})
    machine.answers[FEC] = HANGS
    found = machine.unsettled()["host.wire"]
    assert found.startswith("untested") and "its link has gone down 40 times" in found


def test_a_library_of_too_old_a_version_is_missing(machine):
    machine.answers["ldd"] = Outcome(1, "x.so: /lib/libc.so.6: version `GLIBC_2.38' not found")
    assert machine.unsettled() == {"host.libraries": "fail: the loader does not find GLIBC_2.38"}


@pytest.mark.parametrize("has_chains", [False, True])
def test_without_nft_the_kernel_says_whether_there_are_rules(machine, monkeypatch, has_chains):
    del machine.answers["nft --json list ruleset"]
    monkeypatch.setattr(firewall, "_input_chains", lambda: ["inet site input"] * has_chains)
    assert list(machine.unsettled()) == ["host.firewall"] * has_chains


def test_the_real_kernel_tells_of_a_chain(project):
    if not shutil.which("nft") or subprocess.call(["unshare", "-Urn", "nft", "list", "ruleset"]):
        pytest.skip("it takes nft, and a network namespace of our own")
    ask = f"{sys.executable} -c 'from module_utils.system import firewall as f; print(f._input_chains())'"
    # Enough of them for the answer to come in several parts.
    chains = "".join(f"chain c{number} {{ }}; " for number in range(1000))
    chains += "chain out { type filter hook output priority 0; }; "
    chains += "chain way_in { type filter hook input priority 0; }; "
    script = f'{ask}; nft "table inet t {{ $0 }}; table ip6 u {{ $1 }}"; {ask}'
    command = ["unshare", "-Urn", "sh", "-ec", script, chains, chains[chains.index("chain way") :]]
    said = subprocess.check_output(command, cwd=project, text=True)
    assert said.splitlines() == ["[]", "['inet t way_in']"]


OLD_IPTABLES = "# Generated by iptables-save v1.8.7 on Thu\n*filter\n:INPUT ACCEPT [0:0]\nCOMMIT\n"


@pytest.mark.parametrize("others", [[], ["inet firewalld filter_INPUT"]])
def test_iptables_does_not_answer_for_tables_that_it_cannot_list(machine, monkeypatch, others):
    del machine.answers["nft --json list ruleset"]
    machine.answers["iptables-save"] = Outcome(0, OLD_IPTABLES)
    monkeypatch.setattr(firewall, "_input_chains", lambda: ["ip filter INPUT", *others])
    assert list(machine.unsettled()) == ["host.firewall"] * len(others)


def test_an_old_iptables_rules_are_not_judged_again_from_nfts_poorer_listing(machine):
    rules = "-A INPUT -p tcp -m multiport --dports 23,25 -j DROP\nCOMMIT"
    place = {"family": "ip", "table": "filter"}
    listed = [
        {"chain": {**place, "name": "INPUT", "hook": "input", "policy": "accept"}},
        {"rule": {**place, "chain": "INPUT", "expr": [{"xt": None}, {"drop": None}]}},
    ]
    machine.answers["iptables-save"] = Outcome(0, OLD_IPTABLES.replace("COMMIT", rules))
    machine.answers["nft --json list ruleset"] = Outcome(0, json.dumps({"nftables": listed}))
    assert [each["manager"] for each in firewall.filters(machine.root)] == ["iptables"]


@pytest.mark.parametrize(
    ("changes", "numa", "words"),
    [({"switch": {"config": "x" * 64}}, 0, "ACS on switch"), ({}, -1, "on which socket")],
)
def test_a_gpus_path_that_cannot_be_seen(tmp_path, changes, numa, words):
    nodes = cluster()
    nodes[0]["plan"]["drivers"]["driver"]["action"] = "keep"
    plug(nodes[0], function(tmp_path, "a", "nic", numa=numa))
    gpu = function(tmp_path, "b", "switch", "gpu", numa=numa, **changes)
    nodes[0]["readings"]["pcie.gpus"] = [gpu]
    assert words in warnings(nodes, "host.gpu_paths")["node1"]
    assert statuses(proven(nodes), "host.gpu_paths")[0] == "untested"


def test_an_ofed_with_no_version_and_a_limit_that_was_not_read():
    nodes = cluster()
    for node in nodes:
        node["facts"]["rdma"].update(version="unknown", devices=["mlx5_0"])
        node["readings"]["memory.locked"] = {}
    report = proven(nodes)
    assert statuses(report, "host.versions") == statuses(report, "host.memlock") == ["untested"] * 3


@pytest.mark.parametrize(
    ("later", "moved", "words"),
    [
        (Outcome(0, "tx_prio3_bytes: 9"), {"tx_prio3_bytes": 4}, ""),
        (Outcome(0, "tx_prio3_bytes: 1"), {}, "the counters of ens1 were reset meanwhile"),
        (HANGS, {}, "`ethtool --statistics ens1` did not finish in time: it printed nothing"),
    ],
)
def test_counters_are_watched_or_say_why_not(machine, later, moved, words):
    watch = counters.Watch("ens1", machine.root)
    machine.answers[STATISTICS] = later
    assert (watch.moved(), watch.unread) == (moved, words)


@pytest.mark.parametrize(
    ("step", "is_ethernet", "status"),
    [
        ({"counters": {}}, True, "untested"),
        ({"counters": {}}, False, "untested"),
        ({"counters": GOOD, "unread": "ethtool hung"}, True, "untested"),
        ({"counters": dict.fromkeys(GOOD, 0)}, True, "untested"),
        ({"counters": {"tx_prio3_bytes": 9, "rx_prio3_pause": 9}}, True, "untested"),
        ({"counters": {"rx_dropped.nic": 7, "rx_priority_3_xoff.nic": 1}}, True, "fail"),  # E810
        ({"counters": {"completer_retry_err": 7}}, True, "warn"),  # Soft-RoCE
        ({"counters": {"packet_seq_err": 0}}, False, "pass"),
    ],
)
def test_an_incast_needs_counters(step, is_ethernet, status):
    assert load.incast(step, ROCE, is_ethernet)[0] == status


@pytest.mark.parametrize(
    ("change", "line", "status"),
    [
        ({"rails": {"a": {}, "b": {}}, "transports": []}, 100, "untested"),
        ({"rails": {}}, 100, "untested"),
        ({"unread": "ethtool hung"}, 100, "untested"),
        ({"bucket_bytes": 0}, 100, "untested"),
        ({}, None, "untested"),
        ({"rails": {"a": RAIL, "b": {"port_xmit_bytes": 10**10}}}, 100, "warn"),
    ],
)
def test_nccl_needs_counters_and_a_line_rate(change, line, status):
    ports = [endpoint(name, line_gbps=line) for name in "ab"]
    assert load.nccl({**NCCL, **change}, ports, 3)[0][0] == status


@pytest.mark.parametrize(
    ("change", "check", "words"),
    [
        ({"ports": []}, "rdma.reachability", "no probe was sent"),
        ({"sent": {"eth1": {"error": "no memory"}}}, "rdma.reachability", "not send: no memory"),
        (
            {"heard": {"eth9": {"received": [], "dscps": []}}},
            "rdma.reachability",
            "its listener ended too soon",
        ),
        ({"ports": [endpoint("eth1", line_gbps=None)]}, "rdma.bandwidth", "line rate could not"),
    ],
)
def test_a_port_with_no_account_of_its_probes(change, check, words):
    nodes = probed()
    nodes[2]["plan"]["rdma_ports"] = [{"name": "eth1", "rail": 0, "ib_port": None}]
    nodes[2]["rdma"].update(change)
    report = report_of(nodes)
    [found] = [each for each in report["checks"] if (each["id"], each["host"]) == (check, "node3")]
    assert (report["verdict"], found["status"]) == ("incomplete", "untested")
    assert words in found["found"]


@pytest.mark.parametrize(
    ("proof", "change"),
    [
        ("bifurcation", {"sent": 0, "chosen_in_dpdk": 0, "other_in_kernel": 0}),
        ("bifurcation", {"queues": 0, "queues_reached": 0}),
        ("allreduce", {"buckets": 0}),
        ("allreduce", {"counters": {"datapath": COUNTERS["datapath"]}}),
        ("training", {"losses": []}),
        ("hadamard", {"cpu": [{"name": "portable", "agreed": 0}]}),
    ],
)
def test_a_proof_that_did_no_work(proof, change):
    nodes = cluster()
    nodes[1][proof].update(change)
    assert proven(nodes)["verdict"] == "incomplete"


@pytest.mark.parametrize("proof", ["bifurcation", "allreduce", "training"])
def test_a_proof_that_prints_something_else(proof):
    nodes = cluster()
    nodes[1][proof] = {"hello": 1}
    assert proven(nodes)["verdict"] == "incomplete"


@pytest.mark.parametrize(
    ("port", "status"),
    [
        (endpoint("a"), "pass"),
        (endpoint("b"), "warn"),
        (endpoint("a", gpu_options=["x"]), "untested"),
    ],
)
def test_nccl_speaks_only_for_the_rails_that_it_used_and_perftest_could_not_try(port, status):
    job = {**NCCL, "used_gpudirect": True, "rails": {"a": RAIL, "b": {"port_xmit_bytes": 9}}}
    assert load.gpu_memory(port, [], {"nccl": job})[0] == status


def test_verbs_that_hang_are_not_taken_for_a_missing_provider(machine, monkeypatch):
    monkeypatch.setattr(rdma_drivers, "devices", lambda: ["mlx5_0"])
    machine.answers["ibv_devices"] = Outcome(None, "mlx5_0")
    nodes = cluster()
    nodes[0]["facts"]["rdma"] = rdma_drivers.survey()
    assert statuses(proven(nodes), "rdma.stack")[0] == "untested"


def test_a_result_that_is_cut_short_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(proofs, "LAUNCHER", "/bin/sh")
    monkeypatch.setattr(proofs.lease, "held", lambda: tmp_path.joinpath("lease").open("w"))
    monkeypatch.setattr(commands, "LOG_DIRECTORY", tmp_path)
    monkeypatch.setattr(commands, "run", lambda *_: Outcome(0, '{"cpu": ['))
    assert "its result cannot be read" in proofs.hadamard(False, 5)["error"]


def test_training_that_ends_in_nan_still_gets_its_report(tmp_path):
    nodes = cluster()
    nodes[0]["training"].update(losses=[float("nan")] * 30, norm=float("nan"))
    render.write(proven(nodes), tmp_path)
    assert json.loads((tmp_path / "report.json").read_text())["verdict"] == "fail"


@pytest.mark.parametrize(
    ("tools", "answers", "files", "words"),
    [
        (["ethtool"], {}, {}, "neither dcb nor mlnx_qos is installed"),
        (["mlnx_qos"], {}, {}, "ethtool is not installed"),
        (None, {"ethtool": HANGS}, {}, "did not finish in time"),
        (None, {"ethtool": Outcome(0, "Pause: maybe")}, {}, "cannot be read: 'Pause: maybe'"),
        (None, {"mlnx_qos": DENIED}, {}, "not permitted"),
        (None, {}, {f"{PORT}/ecn/roce_np/cnp_dscp": ""}, "cnp_dscp cannot be read"),
        (None, {}, {"sys/module/rdma_cm": ""}, "configfs is not mounted"),
        (None, {"ethtool": UNSUPPORTED}, {}, None),
    ],
)
def test_a_nic_that_was_not_read_in_full(tmp_path, monkeypatch, tools, answers, files, words):
    card, request = ConnectX(tmp_path), host.Request(["ens1"], {}, True, True, 120)
    monkeypatch.setattr(commands, "system", card.system)
    monkeypatch.setattr(commands, "has", ["ethtool", "mlnx_qos"].__contains__)
    [port] = apply.nics_of(["ens1"], tmp_path)
    apply.converge(port, request.intent, (), port.read())
    monkeypatch.setattr(commands, "has", (tools or ["ethtool", "mlnx_qos"]).__contains__)
    monkeypatch.setattr(
        commands, "system", lambda *words, **_: answers.get(words[0]) or card.system(*words)
    )
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    if "sys/module/rdma_cm" in files:
        shutil.rmtree(tmp_path / "sys/kernel/config/rdma_cm")
    status, found, _ = verdict.judge(host.audit(request, [port])["ens1"])
    assert status == ("untested" if words else "pass") and (words or "as intended") in found
