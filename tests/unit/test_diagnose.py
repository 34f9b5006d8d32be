import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from module_utils.core.refusal import Refusal
from module_utils.rdma import diagnose, probes
from tests.unit import fabrics
from tests.unit.fabrics import Fault

NODES, RAILS = 12, 4
CABLING = fabrics.cabling(NODES, RAILS, 4)
KINDS = st.sampled_from(["down", "mtu", "slow"])


def found(listed, cabling=None):
    return diagnose.findings(probes.of(listed), cabling)


def places(findings):
    return sorted((each["scope"], tuple(each["where"]), each["fault"]) for each in findings)


@st.composite
def fault_on(draw, rail, node):
    scope, port = (
        draw(st.sampled_from(["port", "node", "switch", "link", "rail", "pair"])),
        f"node{node}/eth{rail}",
    )
    where = {
        "port": [port],
        "node": [f"node{node}"],
        "rail": [f"rail{rail}"],
        "pair": sorted([port, f"node{(node + 1) % NODES}/eth{rail}"]),
    }
    way = draw(st.sampled_from(["", "from", "to"])) if scope == "port" else ""
    return Fault(scope, tuple(where.get(scope, [CABLING[port]])), draw(KINDS), way)


@st.composite
def faults_apart(draw):
    """On different rails and leaves, so that none can hide another."""
    rails, count = draw(st.permutations(range(RAILS))), draw(st.integers(0, 3))
    return [
        draw(fault_on(rails[each], 4 * each + draw(st.integers(0, 2)))) for each in range(count)
    ]


@settings(max_examples=150)
@given(faults_apart(), st.integers(0, 9))
def test_up_to_three_faults_are_each_found_in_their_place(faults, seed):
    findings = found(fabrics.probes(NODES, RAILS, faults, seed=seed), CABLING)
    assert len(findings) == len(faults), findings
    for fault in faults:
        place = {"scope": fault.scope, "where": list(fault.where)}
        (match,) = [
            each
            for each in findings
            if each["fault"] == fault.kind
            and place in each.get("candidates", [{name: each[name] for name in place}])
        ]
        assert match.get("one_way", bool(fault.way)) == bool(fault.way)
        assert "candidates" not in match or len(faults) > 1


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(st.integers(0, 1), st.integers(0, NODES - 1)).flatmap(lambda at: fault_on(*at)),
        min_size=1,
        max_size=3,
    )
)
def test_faults_that_overlap_never_take_more_findings_than_there_are_faults(faults):
    assert 1 <= len(found(fabrics.probes(NODES, RAILS, faults), CABLING)) <= len(faults)


@pytest.mark.parametrize("kind", ["down", "mtu", "slow"])
def test_three_nodes_are_enough_for_one_port(kind):
    assert places(found(fabrics.probes(3, 2, [Fault("port", ("node1/eth1",), kind)]))) == [
        ("port", ("node1/eth1",), kind)
    ]


def test_where_the_evidence_cannot_choose_it_says_so_and_lists_the_candidates():
    (two_nodes,) = found(fabrics.probes(2, 2, [Fault("port", ("node1/eth1",))]))
    assert two_nodes["cause"].startswith("the evidence cannot choose") and two_nodes["where"][
        :2
    ] == [
        "node0/eth1",
        "node1/eth1",
    ]
    (two_leaves,) = found(
        fabrics.probes(8, 2, [Fault("link", ("leaf0-1",))]), fabrics.cabling(8, 2, 4)
    )
    assert two_leaves["candidates"] == [
        {"scope": "link", "where": [each]} for each in ("leaf0-0", "leaf0-1")
    ]


def test_a_rail_on_one_switch_is_that_switch_if_the_cabling_is_known():
    listed = list(fabrics.probes(4, 2, [Fault("rail", ("rail1",))]))
    assert places(found(listed)) == [("rail", ("rail1",), "down")]
    assert places(found(listed, fabrics.cabling(4, 2, 4))) == [("switch", ("leaf1-0",), "down")]


def test_scattered_pairs_are_one_finding():
    faults = [Fault("pair", (f"node{each}/eth0", f"node{each + 16}/eth0")) for each in range(16)]
    (finding,) = found(fabrics.probes(32, 1, faults))
    assert (finding["scope"], "16 pairs" in finding["cause"]) == ("fabric", True)


@pytest.mark.parametrize(
    "bad",
    [
        {"gbps": float("nan")},
        {"gbps": -1},
        {"gbps": 0},
        {"gbps": 1e6},
        {"gbps": "96"},
        {"line_gbps": 25},
        {"ok": "true"},
        {"ok": None},
        {"bytes": 0},
    ],
)
def test_an_impossible_measurement_is_never_healthy_and_slows_no_one_else(bad):
    listed = list(fabrics.probes(4, 1))
    listed[1].update(bad)
    assert places(found(listed)) == [("pair", ("node0/eth0", "node1/eth0"), "impossible")]


def test_missing_measurements_are_never_healthy_but_a_sample_is_not_missing_any():
    listed = list(fabrics.probes(6, 2))
    assert places(found(each for each in listed if not each["from"].startswith("node2/"))) == [
        ("node", ("node2",), "missing")
    ]
    assert places(found(listed[2:])) == [("pair", ("node0/eth0", "node1/eth0"), "missing")]
    assert places(found(listed, {"node9/eth0": "leaf"})) == [("port", ("node9/eth0",), "missing")]
    assert places(found([])) == [("fabric", (), "missing")]
    assert (
        found(each for each in listed if (int(each["from"][4]) - int(each["to"][4])) % 6 in (1, 5))
        == []
    )


@given(
    st.one_of(
        st.text().filter(str.strip),
        st.sampled_from(
            [
                "[]",
                "7",
                "{}",
                '{"from": "a/b"}',
                '{"from": 1, "to": 2, "bytes": 1, "ok": true}',
                '{"from": "a/b", "to":',
            ]
        ),
    )
)
def test_a_line_that_cannot_be_read_is_a_finding(line):
    lines = [*fabrics.text(fabrics.probes(3, 1)).splitlines(), line]
    (finding,) = diagnose.findings(probes.read(lines))
    assert "cannot be read" in finding["cause"] and "line 14" in finding["cause"]


def test_a_later_format_is_refused():
    with pytest.raises(Refusal, match="later Shorttail"):
        probes.read(['{"schema": 2}'])


def test_the_module_reads_a_saved_run_from_windows_and_compares_it_with_an_earlier_one(
    tmp_path, project
):
    earlier, now = tmp_path / "earlier.jsonl", tmp_path / "a run.jsonl"
    earlier.write_text(fabrics.text(fabrics.probes(4, 2, [Fault("port", ("node1/eth0",))])))
    lines = fabrics.text(fabrics.probes(4, 2, [Fault("node", ("node3",), "mtu")])).partition("\n")[
        2
    ]
    now.write_text(lines + "\n", encoding="utf-8-sig", newline="\r\n")
    command = [
        "env",
        "ANSIBLE_STDOUT_CALLBACK=minimal",
        "ansible",
        "localhost",
        "-m",
        "fabric_diagnose",
        "-a",
        json.dumps({"probes": str(now), "earlier": str(earlier)}),
    ]
    result = json.loads(
        subprocess.check_output(
            command, cwd=project, stdin=subprocess.DEVNULL, text=True
        ).partition("=>")[2]
    )
    assert places(result["findings"]) == places(result["new"]) == [("node", ("node3",), "mtu")]
    assert places(result["mended"]) == [("port", ("node1/eth0",), "down")]


def test_probes_that_went_through_a_spreadsheet_read_the_same():
    line = '{{"from": "a/x", "to": "b/x", "rail": {0}, "bytes": 64, "ok": true}}'
    found = probes.read(
        ['{"schema": "1"}', line.format("0.0"), '{"schema": null}', line.format("0.5")]
    )
    assert (list(map(repr, found.rails)), found.unreadable) == (["0"], [3, 4])
