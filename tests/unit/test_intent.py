"""The intent: its notations, its refusals, and the numbers that follow from it."""

import contextlib
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from module_utils.core.refusal import Refusal
from module_utils.model import applications, headroom, intent, quantities
from plugins.module_utils.core.refusal import Refusal as PluginRefusal
from plugins.plugin_utils import octals
from tests.unit.readings import connectx, node, plan, port, reasons, warnings


def test_the_default_is_the_documented_one():
    in_full = {
        "roce": {"dscp": 26, "priority": 3, "lossless": True, "ecn": True, "share": 50},
        "cnp": {"dscp": 48, "priority": 6, "strict": True},
        "optireduce": {"dscp": 16, "priority": 2, "lossless": False, "share": 30},
        "default": {"priority": 0, "share": 20},
    }
    by_name = {
        "roce": {"dscp": " AF31", "share": "50%", "ecn": "yes"},
        "cnp": {"dscp": "cs6"},
        "optireduce": {"dscp": "16", "share": 30.0},
    }
    assert intent.parse(None) == intent.parse(in_full) == intent.parse(by_name)
    assert (intent.parse({}).tos, intent.parse({}).lossless_priorities) == (106, [3])


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (quantities.dscp, "EF", 46),
        (quantities.dscp, "0x1a", 26),
        (quantities.dscp, "08", 8),
        (quantities.percent, "50 %", 50),
        (quantities.percent, "100", 100),
        (quantities.size, "150KB", 150_000),
        (quantities.size, "1.5 MB", 1_500_000),
        (quantities.size, "128KiB", 131_072),
        (quantities.size, "300 kbytes", 300_000),
        (quantities.speed, "100G", 100_000),
        (quantities.speed, "25GbE", 25_000),
        (quantities.speed, "400", 400_000),
        (quantities.speed, "100000Mb/s", 100_000),
        (quantities.metres, "2.5m", 2.5),
    ],
)
def test_ordinary_notations_mean_what_people_expect(read, text, value):
    assert read(text) == value


@pytest.mark.parametrize(
    ("given_intent", "words"),
    [
        ({"optireduce": {"dscp": "AF31"}}, "roce and optireduce on the same DSCP, 26"),
        ({"cnp": {"priority": 3}}, "roce and cnp on the same priority, 3"),
        (
            {"roce": {"share": 60}},
            r"shares total 110, not 100 \(roce 60, optireduce 30, default 20\)",
        ),
        ({"cnp": {"lossless": True}}, "class cnp is lossless"),
        ({"roce": {"losless": True}}, "unknown key 'losless'. Use lossless"),
        ({"rocee": {}}, "unknown key 'rocee'. Use roce"),
        (
            {"ecn": {"min": "2MB", "max": "150KB"}},
            "minimum, 2000000 bytes, is above its maximum, 150000",
        ),
        (
            {"ecn": {"by_speed": {"25G": {"min": "1MB"}}}},
            "minimum at 25G, 1000000 bytes, is above its maximum, 375000",
        ),
        ({"ecn": {"min": "1MB"}}, "only one of min and max"),
        ({"ecn": {"by_speed": {"1600G": {}}}}, "1G to 800G"),
        ({"roce": {"dscp": 106}}, "roce.dscp is 106. Use 0 to 63"),
        ({"roce": {"dscp": True}}, "roce.dscp is True"),
        ({"roce": {"share": 0.5}}, "roce.share is 0.5"),
        ({"roce": 26}, "Make it a mapping"),
        ({"roce": {"strict": True, "share": 50}}, "both strict and has a share"),
        ({"profile": "lossy", "roce": {"lossless": True}}, "but the profile is lossy"),
        ({"profile": "lossy", "roce": {"ecn": False}}, "neither PFC nor ECN"),
        ({"default": {"dscp": 0}}, "takes every DSCP"),
        ({"classes": {"storage": {"share": 10}}}, "lacks its dscp or its priority"),
        ({"dcqcn": {"rpg_ai_rat": 5}}, "Use rpg_ai_rate"),
    ],
)
def test_a_fault_is_refused_by_name(given_intent, words):
    with pytest.raises(Refusal, match=words):
        intent.parse(given_intent)


@pytest.mark.parametrize(
    ("given_intent", "words"),
    [
        ({"ecn": {"min": 150, "max": 1500}}, "ecn.min is 150, which is 150 bytes, less than one"),
        ({"ecn": {"min": 0, "max": 0}}, "ecn.max is 0"),
        ({"ecn": {"min": "150MB", "max": "1500MB"}}, "150,000,000 bytes, more than a switch"),
        ({"ecn": {"by_speed": {"400G": {"min": 1.5}}}}, "by_speed.400G.min is 1.5"),
        ({"ecn": {"probability": 1.0}}, "Write 100% or 1%"),
        ({"ecn": {"by_speed": {"100G": {}, 100000: {}}}}, "the second for 100G"),
        ({"ecn": {"by_speed": {"4000": {}}}}, "4G, which no port has"),
        ({"roce": {"ecn": False}, "ecn": {"probability": 5}}, "no class has ECN"),
        ({"dcqcn": {"rpg_ai_rate": 50_000_000}}, "1 to 800000, in Mbit/s"),
        ({"dcqcn": {"rpg_min_rate": 0}}, "rpg_min_rate is 0"),
        ({"dcqcn": {"rate_reduce_monitor_period": 10**9}}, "in microseconds"),
        ({"cable_length": 0.005}, "shorter than any cable"),
        ({"cnp": {"dscp": 0}}, "all unmarked traffic would go first"),
    ],
)
def test_what_no_one_could_mean_is_refused_unless_a_node_has_it_stored(given_intent, words):
    with pytest.raises(Refusal, match=words):
        intent.parse(given_intent)
    assert intent.parse_stored(given_intent).lossless_priorities == [3]


@pytest.mark.parametrize(("least", "most", "share"), [("5KB", "200KB", 1), ("3MB", "12MB", "100%")])
def test_thresholds_that_are_in_use_are_taken(least, most, share):
    marking = intent.parse({"ecn": {"min": least, "max": most, "probability": share}}).marking(0)
    assert (marking.minimum, marking.maximum) == (quantities.size(least), quantities.size(most))


def test_a_number_too_long_for_a_float_is_refused():
    with pytest.raises(Refusal, match="Use a size"):
        intent.parse({"ecn": {"min": "9" * 400, "max": "1MB"}})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "\nfabric_qos:\n  roce:\n    dscp: 026\n",
            ":4: fabric_qos.roce.dscp is 026.*Write 26, or 22",
        ),
        ("all:\n  vars: {fabric_qos: {cable_length: 030}}", ":2: fabric_qos.cable_length is 030"),
        ("ours: &ours {share: 050}\nfabric_qos: {roce: *ours}", ":1: fabric_qos.roce.share"),
        ("[all:vars]\nfabric_qos={'cnp': {'dscp': 046}}", ":2: fabric_qos.cnp.dscp is 046"),
        ("fabric_qos: {roce: {dscp: '026', priority: 03}, cnp: {dscp: 048}}\nmode: 0644", None),
        ("fabric_qos: &loop {roce: *loop}\n# fabric_qos={roce: {dscp: 026}}", None),
    ],
)
def test_a_number_that_yaml_reads_as_octal_is_refused_with_its_line(tmp_path, text, words):
    (tmp_path / "hosts").write_text(text)
    with pytest.raises(PluginRefusal, match=words) if words else contextlib.nullcontext():
        octals.check_inventory(tmp_path)


def test_so_is_one_among_the_extra_variables(tmp_path):
    (tmp_path / "extra.yml").write_text("fabric_qos: {roce: {dscp: 026}}")
    for text in (f"@{tmp_path}/extra.yml", "{fabric_qos: {roce: {dscp: 026}}}"):
        with pytest.raises(PluginRefusal, match="is 026"):
            octals.check_extra_variables(text)
    octals.check_extra_variables("job_arguments=026")


def test_a_playbook_refuses_an_octal_dscp_before_it_reaches_a_node(tmp_path, project):
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "hosts").write_text("[gpu_nodes]\nnode1 ansible_host=127.0.0.1 ansible_port=1\n")
    (tmp_path / "group_vars/all.yml").write_text("fabric_qos:\n  roce: {dscp: 026}\n")
    run = subprocess.run(
        ["ansible-playbook", "-i", tmp_path / "hosts", "playbooks/preflight.yml"],
        cwd=project,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode and "all.yml:2: fabric_qos.roce.dscp is 026" in run.stdout + run.stderr


KEYS = st.sampled_from(
    [
        "roce",
        "cnp",
        "default",
        "classes",
        "ecn",
        "dcqcn",
        "by_speed",
        "dscp",
        "priority",
        "share",
        "strict",
        "min",
        "max",
        "profile",
        "100G",
        7,
    ]
)
VALUES = (
    st.none()
    | st.booleans()
    | st.integers(-1, 110)
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from(["lossy", "5KB", "٢٦"])
)


@given(
    st.recursive(
        VALUES, lambda inner: st.dictionaries(KEYS, inner, max_size=3) | st.lists(inner, max_size=2)
    )
)
def test_any_input_is_refused_or_gives_a_consistent_intent(anything):
    try:
        parsed = intent.parse(anything)
    except Refusal as refusal:
        assert "fabric_qos" in refusal.cause
    else:
        assert sum(each.share for each in parsed.classes) == 100
        assert len({each.priority for each in parsed.classes}) == len(parsed.classes)


def test_the_lossy_profile_marks_and_never_pauses():
    lossy = intent.parse({"profile": "lossy"})
    assert (lossy.lossless_priorities, lossy.tos) == ([], 106)


def test_ecn_thresholds_grow_with_the_port_and_can_be_set():
    usual = intent.parse({})
    assert [usual.marking(speed).minimum for speed in (1000, 25_000, 100_000, 800_000)] == [
        15_000,
        37_500,
        150_000,
        1_200_000,
    ]
    own = intent.parse(
        {"ecn": {"probability": "20%", "by_speed": {"400G": {"min": "3MB", "max": "3MB"}}}}
    )
    assert own.marking(400_000) == intent.Marking(3_000_000, 3_000_000, 20)
    assert own.marking(100_000) == intent.Marking(150_000, 1_500_000, 20)


@pytest.mark.parametrize(
    ("chip", "gigabits", "mtu", "published"),
    [
        (headroom.SPECTRUM_4, 100, 9216, [113664, 126976, 225280]),
        (headroom.SPECTRUM_4, 400, 9216, [231424, 283648, 677888]),
        (headroom.SPECTRUM, 25, 9100, [29696, 31744, 48128]),
        (headroom.SPECTRUM, 100, 9100, [30720, 38912, 104448]),
    ],
)
def test_headroom_is_what_sonic_publishes_for_the_sn5600_and_sn2700(chip, gigabits, mtu, published):
    assert [
        headroom.headroom(gigabits * 1000, mtu, metres, chip) for metres in (5, 40, 300)
    ] == published


def test_applications_get_the_same_numbers():
    moved = {"roce": {"dscp": "cs3", "priority": 4}, "optireduce": {"dscp": 10}}
    told = applications.for_host(intent.parse(moved), ["ens1", "ens2"], ["mlx5_1", "mlx5_10"])
    assert told == {
        "NCCL_IB_TC": "98",
        "NCCL_IB_SL": "4",
        "NCCL_IB_HCA": "=mlx5_1:1,mlx5_10:1",
        "NCCL_SOCKET_IFNAME": "=ens1",
        "UCX_IB_TRAFFIC_CLASS": "98",
        "UCX_IB_SL": "4",
        "UCX_NET_DEVICES": "mlx5_1:1,mlx5_10:1",
        "GLOO_SOCKET_IFNAME": "ens1",
        "OPTIREDUCE_DSCP": "10",
    }
    launched = plan(node(1, fabric=connectx(), settings={"fabric_qos": moved}))["hosts"]["node1"][
        "environment"
    ]
    assert applications.numbers(intent.parse(moved)).items() <= launched.items()


def test_the_plan_names_every_fault_once_and_hosts_that_disagree():
    wrong = {"fabric_qos": {"cnp": {"lossless": True}, "roce": {"share": 1}}}
    assert [
        each["hosts"] for each in plan(node(1, settings=wrong), node(2, settings=wrong))["problems"]
    ] == [["node1", "node2"]] * 2
    assert "node2: its fabric_qos has other classes than node1's" in reasons(
        plan(node(1), node(2, settings={"fabric_qos": {"roce": {"dscp": 24}}}))
    )
    assert reasons(plan(node(1), node(2, settings={"fabric_qos": {"cable_length": "30m"}}))) == ""


def test_qos_goes_where_there_is_rdma_and_waits_for_switches_and_jobs():
    def qos(**facts):
        return plan(node(1, **facts))["hosts"]["node1"]

    assert not qos()["qos"]["applies"]
    assert qos(
        fabric={"kind": "bond"}, extra_ports=[port("ens2", None, master="ens1", **connectx())]
    )["qos"]["applies"]
    assert "flow control is left alone" in warnings(plan(node(1, fabric=connectx())))
    assert "setting QoS on the NICs" in " ".join(
        qos(fabric=connectx(), jobs=["python (7)"])["drivers"]["pending"]
    )
