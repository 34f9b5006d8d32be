"""The files of a report: their limits, and text that stays text in each."""

import csv
import io
import json
import subprocess
import tracemalloc
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from module_utils.benchmark import render as benchmark
from module_utils.core import saved
from module_utils.core.refusal import Refusal
from module_utils.rdma import diagnose, probes
from module_utils.report import judge, render
from tests.unit import fabrics
from tests.unit.test_benchmark import figures

AWKWARD = "é\ufffe\udc80\x00\x1b[31m\r<b>"
ANY_TEXT = st.text(st.characters(exclude_categories=()))


def probe(source="a/x", target="b/x", **changes):
    return {"from": source, "to": target, "rail": 0, "bytes": 64, "ok": True, **changes}


@settings(max_examples=30)
@given(ANY_TEXT)
@example(AWKWARD)
def test_any_text_stays_text_in_every_file_of_a_report(tmp_path_factory, text):
    directory, port = tmp_path_factory.mktemp("report"), f"{text}/x"
    report = judge.refused([{"hosts": [f"n{text}"], "cause": text, "remedy": "Mend it"}])
    render.write(report, directory, [probe(port, ok=False)], cabling={port: text})
    case = ElementTree.parse(directory / "junit.xml").find("testcase")
    assert saved.printable(case.get("name")) == saved.printable(f"n{text}")
    page = (directory / "report.html").read_text("utf-8")
    assert page == saved.printable(page) and "<b>" not in page
    assert saved.read_json(directory / "report.json", "") == json.loads(json.dumps(report))
    [finding] = diagnose.findings(probes.read_file(directory / "probes.jsonl"))
    assert "\n".join([finding["cause"], *render.summary(report, "")]).encode()


def test_only_what_cannot_be_shown_is_escaped():
    assert saved.printable(f"{AWKWARD}\t\n") == r"é\ufffe\udc80\x00\x1b[31m\r<b>" + "\t\n"


@pytest.mark.parametrize("text", ["=cmd|x", "+1", "-2+3", "@SUM(A1)", "\tx", " =1", "\n=1"])
def test_a_cell_is_never_a_formula(text):
    written = benchmark.as_csv([{"scheme": text, "gain": -2.5, "proof": AWKWARD}])
    assert list(csv.reader(io.StringIO(written)))[1] == [
        f"'{text}",
        "-2.5",
        saved.printable(AWKWARD),
    ]


def test_the_benchmarks_page_takes_any_text(tmp_path):
    found = figures((5, 6, 7))
    found["cluster"]["notes"] = [AWKWARD]
    (tmp_path / render.BENCHMARK).write_text(json.dumps(found))
    render.write_page_again(tmp_path)
    assert r"\ufffe\udc80\x00\x1b[31m\r&lt;b&gt;" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("levels", [65, 2000, 200_000])
@pytest.mark.parametrize("name", ["report.json", "fabric.json", render.BENCHMARK])
def test_json_that_is_nested_too_deep_is_named(tmp_path, name, levels):
    render.write(judge.unfinished(), tmp_path)
    (tmp_path / name).write_text("[" * levels + "]" * levels)
    with pytest.raises(Refusal, match="nested more than 64 levels"):
        saved.read_json(tmp_path / name, "Remove it")
    render.write_page_again(tmp_path)
    assert f"{name} is nested more than 64 levels" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("text", ["", "[]", '{"findings": 3}', "[" * 64 + "]" * 64])
def test_a_damaged_report_costs_no_benchmark(tmp_path, text):
    (tmp_path / render.BENCHMARK).write_text(json.dumps(figures((5, 6, 7))))
    (tmp_path / "report.json").write_text(text)
    render.write_page_again(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "report.json cannot be read" in page and "<h2>Benchmark" in page


def test_the_page_is_the_same_when_it_is_written_again(tmp_path):
    listed = fabrics.probes(20, 2, [fabrics.Fault("node", ("node3",), "slow")])
    render.write(judge.unfinished(), tmp_path, listed)
    first = (tmp_path / "report.html").read_text()
    render.write_page_again(tmp_path)
    assert "38 of 380 pairs" in first and (tmp_path / "report.html").read_text() == first


def test_many_lines_that_cannot_be_read_are_one_short_finding():
    deep, huge = "[" * 20_000 + "]" * 20_000, json.dumps(probe(line_gbps=10**400))
    [finding] = diagnose.findings(probes.read([deep, huge, *["x"] * 998]))
    assert finding["cause"].endswith("line 1, 2, 3, 4, 5 and 995 more")


@pytest.mark.parametrize(
    ("limit", "words", "make"),
    [
        ("MOST_PROBES", "lines", lambda _: probe()),
        ("MOST_PORTS", "ports", lambda at: probe(f"{at}/x", "0/x")),
        ("MOST_RAILS", "rails", lambda at: probe(f"{at}/x", rail=at)),
        ("MOST_SIZES", "sizes", lambda at: probe(bytes=at + 1, gbps=9)),
    ],
)
def test_each_limit_is_taken_and_one_more_is_refused(tmp_path, monkeypatch, limit, words, make):
    path = tmp_path / "probes.jsonl"
    monkeypatch.setattr(probes, limit, 10)
    probes.write(path, map(make, range(10)))
    assert probes.read_file(path).unreadable == []
    probes.write(path, map(make, range(11)))
    with pytest.raises(Refusal, match=f"probes.jsonl: The probes have more than 10 {words}"):
        probes.read_file(path)


def test_a_file_that_is_one_long_line_or_too_large_is_refused(tmp_path):
    path = tmp_path / "probes.json"
    path.write_text(json.dumps([probe()] * 2000))
    with pytest.raises(Refusal, match="Line 1 is longer than 65,536"):
        probes.read_file(path)
    with path.open("w") as sparse:
        sparse.truncate(9 << 30)
    with pytest.raises(Refusal, match="more than 8 GiB"):
        probes.read_file(path)
    path.unlink()


def test_a_pair_costs_under_200_bytes_so_that_5_million_fit_in_a_gigabyte(tmp_path):
    path, ports = tmp_path / "probes.jsonl", [f"node{each}/eth0" for each in range(200)]
    tracemalloc.start()
    listed = (probe(a, b, ok=a < b, gbps=90.5) for a in ports for b in ports if a != b)
    render.write(judge.unfinished(), tmp_path, listed)
    found = diagnose.findings(probes.read_file(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Counting the lines takes two blocks of 1 MiB, whatever the file's size.
    assert found and peak < 200 * len(ports) ** 2 + (2 << 20)


def test_the_module_returns_a_name_that_is_no_unicode(tmp_path, project):
    path = tmp_path / "probes.jsonl"
    probes.write(path, [probe("\udc80\ud800/x", ok=False)])
    command = ["env", "ANSIBLE_STDOUT_CALLBACK=minimal", "ansible", "localhost", "-m"]
    said = subprocess.check_output(
        [*command, "fabric_diagnose", "-a", f"probes={path}"],
        cwd=project,
        stdin=subprocess.DEVNULL,
        text=True,
    )
    assert r"\udc80\ud800/x" in json.loads(said.partition("=>")[2])["findings"][0]["where"]
