"""gpu.health and gpu.links: each sickness is named, and no healthy server draws a word."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab import gpu_listings
from module_utils.core.commands import Outcome
from module_utils.node import notes, nvidia_smi, xids
from tests.unit.servers import BOOT, H100, Server, look

XID = "[ 9100.500000] NVRM: Xid (PCI:0000:1b:00): "
SXID = "[ 9100.500000] nvidia-nvswitch2: SXid (PCI:0000:07:00.0): "
V100, VIRTUAL = "Tesla V100-SXM2-32GB", {"cpu_flags": ["hypervisor"]}


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path)


def says(found, status, words=""):
    assert found[0].startswith(status) and words in found[0], found


@pytest.mark.parametrize(
    ("form", "change", "status", "words"),
    [
        *((form, {}, "pass", "8 GPUs") for form in gpu_listings.FORMS),
        ("535", {"Aggregate/DRAM Uncorrectable": "4", "Uncorrectable Error": "2"}, "pass", ""),
        ("535", {"Volatile/DRAM Correctable": "912", "Correctable Error": "1"}, "pass", ""),
        ("470", {"Aggregate/Double Bit/Total": "3", "Double Bit ECC": "3"}, "pass", ""),
        ("580", {"Fan Speed": "Unknown Error", "GPU T.Limit Temp": "0 C"}, "pass", ""),
        ("580", {"Idle": "Active", "SW Thermal Slowdown": "Active"}, "pass", ""),
        ("535", {"GPU Slowdown Temp": "-2 C", "GPU Max Operating Temp": "0 C"}, "pass", ""),
        ("470", {"Volatile/Double Bit/Total": "2"}, "fail", "2 uncorrectable ECC errors"),
        ("470", {"Pending Page Blacklist": "Yes"}, "fail", "only a reset retires"),
        ("470", {"Single Bit ECC": "52", "Double Bit ECC": "9"}, "fail", "retired 61 pages"),
        ("470", {"HW Slowdown": "Active"}, "fail", "held down by its hardware"),
        ("535", {"Volatile/SRAM Uncorrectable": "1"}, "fail", "1 uncorrectable ECC error"),
        ("535", {"Remapped Rows/Pending": "Yes"}, "fail", "only a reset remaps"),
        ("535", {"Remapping Failure Occurred": "Yes"}, "fail", "could not remap"),
        ("535", {"Drain and Reset Recommended": "Yes"}, "fail", "needs a reset"),
        ("535", {"HW Power Brake Slowdown": "Active"}, "fail", "the power brake"),
        ("535", {"GPU Current Temp": "90 C"}, "fail", "is at 90 C, and its limit is 89 C"),
        ("535", {"GPU Current Temp": "86 C"}, "warn", "its limit is 85 C"),
        ("535", {"Memory Current Temp": "96 C"}, "warn", "has its memory at 96 C"),
        ("535", {"None": "1 bank(s)"}, "warn", "no spare row"),
        ("580", {"Volatile/SRAM Uncorrectable SEC-DED": "1"}, "fail", "uncorrectable"),
        ("580", {"SRAM Threshold Exceeded": "Yes"}, "fail", "too many SRAM errors"),
        ("580", {"TPC Repair Pending": "Yes"}, "fail", "a repair"),
        ("580", {"Channel Repair Pending": "GPU requires reset"}, "fail", "requires reset"),
        ("580", {"GPU Current Temp": "Unknown Error"}, "fail", "answers 'Unknown Error'"),
        ("580", {"GPU Recovery Action": "Drain and Reset"}, "fail", "'Drain and Reset'"),
        ("580", {"HW Slowdown/HW Thermal Slowdown": "Active"}, "fail", "held down by heat"),
        ("580", {"SW Thermal Slowdown": "Active"}, "warn", "lowered by the driver"),
        ("580", {"GPU T.Limit Temp": "-1 C"}, "warn", "1 C over"),
        ("580", {"GPU T.Limit Temp": "-3 C"}, "fail", "3 C over"),
    ],
)
def test_what_a_gpu_says_of_itself(server, form, change, status, words):
    server.show([{}, change, *[{}] * 6], form=form)
    found = look("gpu.health", server)
    says(found, status, words)
    assert status == "pass" or found[0].startswith(f"{status}: GPU 0000:1b:00.0 ")


def test_a_slowdown_between_two_looks_is_seen_once(server):
    for microseconds, status in ((9e6, "pass"), (21e6, "warn: each of the GPUs"), (21e6, "pass")):
        server.show([{"HW Power Braking": f"{microseconds:.0f} us"}] * 8)
        says(look("gpu.health", server), status, "for 12 s" * (status != "pass"))


@pytest.mark.parametrize(
    ("log", "status", "words"),
    [
        ([f"{XID}13, pid=7, name=python, Graphics Exception", f"{XID}43, pid=7"], "pass", "Xid 13, Xid 43"),
        ([f"{XID}31, pid=48, name=a79, Ch 00000008, MMU Fault", f"{XID}45, Ch 1"], "pass", "Xid 31"),
        ([f"{XID}145, RLW_SRC_TRACK Nonfatal XC0 i0 Link 04"], "pass", ""),
        ([f"{XID}48, pid='<unknown>', An uncorrectable double bit error"], "fail", "GPU 0000:1b:00 logged Xid 48"),
        ([f"{XID}119, Timeout after 6s"] * 3, "fail", "Xid 119 3 times"),
        (["NVRM: Xid (0000:1b:00): 74, NVLink: fatal error"], "fail", "Xid 74"),
        ([f"{XID}149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 00"], "fail", "fatal NVLink"),
        ([f"{XID}154, GPU recovery action changed from 0x0 (None) to 0x2 (OS Reboot)"], "fail", "OS Reboot"),
        ([f"{XID}95, Uncontained", f"{XID}154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"], "pass", ""),
        ([f"{XID}95, Uncontained", "[ 9200.0] NVRM: loading NVIDIA UNIX Open Kernel Module"], "pass", ""),
        ([f"{XID}79, GPU has fallen off the bus.", "NVRM: GPU 0000:1b:00.0: GPU has fallen off the bus."], "fail", "Xid 79 (it"),
        (["NVRM: The NVIDIA GPU 0000:1c:00.0", "   NVRM: (PCI ID: 10de:2330) installed in this system has", "   NVRM: fallen off the bus and is not responding to commands."], "fail", "0000:1c:00 logged Xid 79"),
        ([f"{XID}94, Contained: SM (0x1). RST: No"], "warn", "contained"),
        ([f"{XID}999, something new"], "warn", "catalogue"),
        ([f"{SXID}12028, Non-fatal, Link 32 egress", f"{SXID}12028, Severity 0 Engine instance 32", f"{SXID}12028, Data {{0x1}}"], "pass", ""),
        ([f"{SXID}20034, Fatal, Link 30 LTSSM Fault Up"], "fail", "NVSwitch 0000:07:00 logged SXid 20034"),
        ([f"{SXID}24007, Severity 1 Engine instance 12"], "fail", "SXid 24007"),
        ([f"{SXID}10004, Thermal Slowdown Engaged"], "warn", "too hot"),
        ([f"{SXID}10004, Thermal Slowdown Engaged", f"{SXID}10005, Thermal slowdown Disengaged"], "pass", ""),
    ],
)  # fmt: skip
def test_whose_fault_a_logged_event_is(server, log, status, words):
    server.answers["dmesg"] = BOOT + "\n".join(log)
    says(look("gpu.health", server), status, words)


def test_the_journal_has_what_the_kernel_has_forgotten_until_that_is_accepted(server):
    server.answers["dmesg"] = "[99000.1] eth0: something"
    server.answers["journalctl"] = XID.replace("] ", "] node1 kernel: ") + "64, Row remapping"
    says(look("gpu.health", server), "fail", "Xid 64")
    notes.write(server.root / notes.ACCEPTED, {"until": xids.end_of([server.answers["dmesg"]])})
    says(look("gpu.health", server), "pass")
    server.answers["dmesg"] += "\n[99000.2] NVRM: Xid (PCI:0000:1b:00): 62, again"
    says(look("gpu.health", server), "fail", "Xid 62")


@pytest.mark.parametrize(
    ("matches", "last_line", "status"),
    [
        (Outcome(1, ""), "[99000.1] node1 kernel: eth0: something", "pass"),
        (Outcome(1, ""), "", "untested"),
        (Outcome(1, "Data from the specified boot (+0) is not available"), "[9.1] x", "untested"),
        (Outcome(None, ""), "[9.1] x", "untested"),
    ],
)
def test_a_log_that_has_lost_its_start_passes_only_with_a_journal(
    server, matches, last_line, status
):
    last = "journalctl --no-pager --quiet --dmesg --boot --lines=1 --output=short-monotonic"
    server.answers.update({"journalctl": matches, last: last_line})
    server.answers["dmesg"] = "[99000.1] eth0: something"
    says(look("gpu.health", server), status)
    notes.write(server.root / notes.ACCEPTED, {"until": 99000.1})
    says(look("gpu.health", server), "pass")
    (server.root / notes.ACCEPTED).unlink()
    server.answers["dmesg"] += "\n[99000.2] NVRM: Xid (PCI:0000:1b:00): 62, halted"
    says(look("gpu.health", server), "fail", "Xid 62")


@pytest.mark.parametrize(
    ("program", "answer", "status", "words"),
    [
        ("nvidia-smi -q", Outcome(None, ""), "fail", "gives no answer"),
        ("nvidia-smi -q", Outcome(255, "Unable to determine the device handle for GPU0000:1B:00.0: Unknown Error"), "fail", "0000:1B:00.0"),
        ("nvidia-smi -q", Outcome(18, "Failed to initialize NVML: Driver/library version mismatch"), "fail", "mismatch"),
        ("nvidia-smi -q", Outcome(6, "No devices were found"), "fail", "No devices"),
        ("nvidia-smi -q", None, "untested", "not installed"),
        ("nvidia-smi -q", "hello", "untested", "known form"),
        ("nvidia-smi -q", "GPU 00000000:1B:00.0\n    Product Name : X", "untested", "not known"),
        ("dmesg", Outcome(1, "dmesg: read kernel buffer failed: Operation not permitted"), "untested", "not permitted"),
    ],
)  # fmt: skip
def test_a_tool_that_fails(server, program, answer, status, words):
    server.answers[program] = answer
    says(look("gpu.health", server), status, words)
    assert program == "dmesg" or "X" in str(answer) or "untested" in look("gpu.links", server)[0]


@pytest.mark.parametrize(
    ("code", "line", "status"),
    [
        (0, "Unable to determine the device handle for GPU7: 0000:21:00.0: Unknown Error", "fail"),
        (14, "WARNING: infoROM is corrupted at gpu 0000:21:00.0", "warn"),
    ],
)
def test_a_complaint_beside_the_listing(server, code, line, status):
    server.answers["nvidia-smi -q"] = Outcome(code, f"{line}\n{server.answers['nvidia-smi -q']}")
    says(look("gpu.health", server), status, line)


@pytest.mark.parametrize(
    ("name", "links", "facts", "status", "words"),
    [
        (H100, ["u" * 18] * 8, {}, "pass", "144 NVLinks"),
        ("NVIDIA B200", ["s" * 18, *["u" * 18] * 7], {}, "pass", ""),
        ("NVIDIA H800", ["u" * 8 + "d" * 10] * 8, {}, "pass", ""),
        ("NVIDIA H100 NVL", ["uuuudd" * 3] * 8, {}, "pass", ""),
        ("NVIDIA H200 NVL", ["d" * 18] * 4, {}, "pass", ""),
        ("NVIDIA A100 80GB PCIe", ["u" * 12, "u" * 12, "d" * 12], {}, "pass", ""),
        ("NVIDIA GeForce RTX 4090", [""] * 8, {}, "pass", "no NVLinks"),
        ("NVIDIA GH200 480GB", ["d" * 18], {}, "pass", ""),
        ("NVIDIA A100-SXM4-40GB", ["d" * 12], VIRTUAL, "pass", ""),
        (V100, ["uuuudd", "uuuudd", "uuuuud", "uuuuud"], VIRTUAL, "pass", ""),
        ("Tesla V100-DGXS-32GB", ["uuuudd"] * 4, {}, "pass", ""),
        (V100, [*["u" * 6] * 3, "uuudud", *["u" * 6] * 4], VIRTUAL, "fail", "GPU 3 has 4 of its 6 NVLinks (inactive: 3, 5)"),
        (V100, ["u" * 6, "u" * 6, "uuuuud", "uuuuud"], VIRTUAL, "fail", "GPUs 2, 3 has 5 of its 6"),
        (H100, ["d" * 18] * 8, VIRTUAL, "fail", "has 0 of its 18"),
        ("NVIDIA H200", ["u" * 16] * 4, {}, "fail", "has 16 of its 18"),
        ("NVIDIA GB200", ["u" * 17 + "d"] * 4, VIRTUAL, "fail", "has 17 of its 18"),
        ("NVIDIA A100 80GB PCIe", [*["u" * 12] * 2, *["u" * 8 + "dddd"] * 2], {}, "warn", "has 8 NVLinks"),
        (H100, ["uh" + "u" * 16, *["u" * 18] * 7], {}, "warn", "runs NVLink 1 under"),
    ],
)  # fmt: skip
def test_nvlinks_against_the_model(tmp_path, name, links, facts, status, words):
    server = Server(tmp_path, len(links), 0)
    server.facts = facts
    server.show([{"Product Name": name}] * len(links), links, name=name)
    says(look("gpu.links", server), status, words)


def test_no_link_is_active_and_no_gpu_is_named(server):
    server.answers["nvidia-smi nvlink -s"] = gpu_listings.nvlinks(H100, ["d"]).splitlines()[1]
    says(look("gpu.links", server), "fail", "has 0 of its 18")


def test_mig_turns_links_off_by_design(server):
    server.show([{"MIG Mode/Current": "Enabled"}, *[{}] * 7], ["d" * 18, *["u" * 18] * 7])
    says(look("gpu.links", server), "pass")


def test_bridged_cards_are_compared_with_their_peers_and_their_past(tmp_path):
    servers = [Server(tmp_path / name, 2, 0) for name in "abc"]
    for each, links in zip(servers, ("uuuu", "uuuu", "uuud"), strict=True):
        each.show(links=[links] * 2, name="NVIDIA RTX A6000")
    found = look("gpu.links", *servers)
    assert found[2] == "fail: it has 6 active NVLinks, and 2 nodes of its kind have 8"
    says(found, "pass")
    servers[0].show(links=["dddd"] * 2, name="NVIDIA RTX A6000")
    assert look("gpu.links", servers[0]) == ["fail: it has 0 active NVLinks, and had 8"]


@pytest.mark.parametrize(
    ("switches", "state", "version", "change", "status", "words"),
    [
        (4, "failed", "580.82.07", {}, "fail", "version 580.82.07, and the driver 580.95.05"),
        (4, "inactive", "580.95.05", {}, "fail", "not running"),
        (4, "active", "580.82.07", {}, "warn", "version 580.82.07"),
        (0, "failed", "580.82.07", {}, "pass", ""),
        (0, "inactive", "", {"Product Name": "NVIDIA GB200"}, "pass", ""),
        (0, "inactive", "", {"Product Name": "NVIDIA B200"}, "fail", "not running"),
        (0, "active", "", {"State": "In Progress", "Status": "N/A"}, "fail", "(In Progress)"),
        (0, "inactive", "", {"State": "Not Started", "Status": "Unknown Error"}, "pass", ""),
        (4, "active", "", {"State": "Not Started"}, "fail", "has not joined"),
        (0, "active", "", {"Status": "Insufficient Resources"}, "fail", "Insufficient"),
        (0, "active", "", {"Status": "NVML_SUCCESS"}, "pass", ""),
        (0, "active", "", {"Summary": "Unhealthy"}, "fail", "Unhealthy"),
        (0, "active", "", {"Bandwidth": "Degraded"}, "warn", "Degraded"),
    ],
)
def test_the_fabric_manager(tmp_path, switches, state, version, change, status, words):
    server = Server(tmp_path, switches=switches)
    server.show([change] * 8)
    server.answers.update({"systemctl": state, "nv-fabricmanager": f"version is : {version}"})
    says(look("gpu.links", server), status, words)


def test_a_fabric_manager_in_a_container_counts(server):
    server.answers["systemctl"] = Outcome(3, "inactive")
    server.put({"proc/77/comm": "nv-fabricmanage"})
    says(look("gpu.links", server), "pass")


@pytest.mark.parametrize(
    ("kind", "architecture", "status"),
    [("DMA-FQ", "x86_64", "warn"), ("identity", "x86_64", "pass"), ("DMA", "aarch64", "pass")],
)
def test_the_iommu(server, kind, architecture, status):
    server.add_hca(0)
    server.facts = {"architecture": architecture}
    server.put({"sys/bus/pci/devices/0000:80:00.0/iommu_group/type": kind})
    says(look("gpu.links", server), status)


PIECES = [
    "GPU 0: X (UUID: a)",
    "GPU 00000000:1B:00.0",
    "Link 1: ",
    XID,
    SXID,
    " : ",
    "\n",
    "  ",
    "79",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5)).map("".join))
def test_any_text_is_parsed(text):
    assert len(nvidia_smi.gpus(text)) + len(nvidia_smi.links(text)) <= text.count("GPU")
    assert all(each["count"] > 0 for each in xids.events(text.splitlines()))
