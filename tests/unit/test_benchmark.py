import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from module_utils.benchmark import plan, render, results
from module_utils.core.refusal import Refusal
from module_utils.report.render import BENCHMARK, write_page_again
from tests.unit.readings import PROJECT
from tools import command

CATALOG = json.loads((PROJECT / "runtime/benchmark/optireduce_bench/catalog.json").read_text())


def planned(consents=("load_tests",), gpus=(False, False), **settings):
    nodes = {
        f"n{at}": {"address": f"127.0.0.{at + 1}", "consents": consents, "trains_on_gpus": each}
        for at, each in enumerate(gpus)
    }
    return plan.make(settings, nodes, CATALOG)


def test_background_traffic_needs_consent_and_nccl_needs_gpus():
    assert planned()["plan"]["tails"] == [1.5, 3]
    without = planned(consents=())
    assert (without["plan"]["tails"], "load_tests" in without["left_out"][0]) == ([], True)
    assert [
        "nccl-tree" in planned(gpus=[each] * 2)["plan"]["schemes"] for each in (True, False)
    ] == [True, False]


def test_settings_as_people_write_them(tmp_path):
    made = planned(
        model="VGG-19",
        data=str(tmp_path),
        sizes="64kb, 1.5MiB 1g",
        schemes="Gloo_Ring,OptiReduce",
        target_accuracy="60%",
        tails="none",
    )
    assert (made["plan"]["sizes"], made["plan"]["schemes"]) == (
        [65536, 1572864, 2**30],
        ["gloo-ring", "optireduce"],
    )
    assert [
        made["plan"]["training"][name]
        for name in ("batch_size", "epochs", "steps", "target_accuracy")
    ] == [128, 150, 0, 0.6]
    assert (made["copied"], made["plan"]["training"]["data"]) == ([str(tmp_path)], tmp_path.name)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": "gtp2"}, "Use gpt2"),
        ({"model": "bert"}, "no data set"),
        ({"data": "nowhere"}, "no folder on this machine"),
        ({"sizes": "1KB"}, "64KB to 8GB"),
        ({"batch_size": "many"}, "benchmark_batch_size"),
        ({"repeats": "nan"}, "benchmark_repeats"),
        ({"schemes": "nccl-ring"}, "needs GPUs"),
        ({"tails": 3, "consents": ()}, "ALLOW=load_tests"),
        ({"gpus": (True, False)}, "one kind"),
        ({"gpus": (False,)}, "two nodes"),
        ({"sizes": "none", "model": "none"}, "neither"),
    ],
)
def test_what_cannot_run_is_refused_by_name(settings, words):
    with pytest.raises(Refusal, match=words):
        planned(**settings)


@given(st.text())
def test_a_size_is_read_or_refused(text):
    try:
        assert plan.size(text) % 4 == 0
    except Refusal as refusal:
        assert text in refusal.cause


def figures(ours, theirs=(10, 11, 12), accuracy=0.5, **settings):
    """Each run takes so many seconds to its last accuracy."""
    common = {
        "tail": None,
        "lost": 0,
        "skipped": 0,
        "proof": "<b>",
        "datapath": None,
        "ms": [1, 2, 3, 40],
    }
    events = [{"event": "start", "ranks": 4, "pytorch": "2"}]
    for scheme, times, last in (("gloo-ring", theirs, 0.5), ("optireduce", ours, accuracy)):
        for seconds in times:
            curve = [[0, 0, 5, 0], [1, seconds, 1, 0.5], [2, 2 * seconds, 1, last]]
            events.append(
                {**common, "event": "training", "scheme": scheme, "parameters": 9, "curve": curve}
            )
            events.append(
                {**common, "event": "sweep", "scheme": scheme, "rows": [{"bytes": 10**6}]}
            )
    log = "".join(f"noise from a rank{json.dumps(each)}\n" for each in [*events, {"event": "end"}])
    cluster = {"line_gbps": 10, "date": "today", "nodes": ["a", "b"], "notes": []}
    return results.of(log, planned(tails="none", **settings)["plan"], cluster)


@pytest.mark.parametrize(
    ("ours", "accuracy", "words"),
    [
        (
            (5, 5.5, 6),
            0.5,
            "OptiReduce helps here: the time to the target is 5.5 s against 11 for gloo-ring (a speed-up of 2.00)",
        ),
        (
            (10, 10, 10.5),
            0.5,
            "does not help here: the time to the target is 10 s against 11 for gloo-ring (a speed-up of 1.10), which is within",
        ),
        ((20, 22, 24), 0.5, "does not help here"),
        ((5, 5.5, 6), 0.4, "but it ends at 40.0% accuracy"),
    ],
)
def test_the_verdict(ours, accuracy, words):
    assert words in figures(ours, accuracy=accuracy)["verdict"][0]


def test_a_target_is_met_between_evaluations_or_never():
    assert figures((4, 4, 4), target_loss=3)["training"][1]["seconds_to_target"] == 2
    assert "not all of its runs reached" in figures((4, 4, 4), target_accuracy=0.9)["verdict"][0]


def test_the_sweeps_figures_and_their_files(tmp_path):
    found = figures((5, 6, 7))
    row = next(csv.DictReader(render.as_csv(found["sweep"]).splitlines()))
    assert [row[name] for name in ("p50_ms", "p99_ms", "bus_gbps", "share_of_line_rate")] == [
        "2",
        "40",
        "6.0",
        "0.6",
    ]
    (tmp_path / BENCHMARK).write_text(json.dumps(found))
    write_page_again(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert page.count("<polyline") == 8 and "<b>" not in page


def test_a_run_that_broke_off_has_no_figures():
    with pytest.raises(Refusal, match="not whole"):
        results.of('{"event": "start"}\n', {}, {})


def test_a_scripts_arguments_stay_text():
    words = command.arguments("run", "hosts", {"SCRIPT": "'my train.py' --name '{{ 6*7 }}; x'"})
    assert json.loads(words[-1]) == {
        "job_script": "my train.py",
        "job_arguments": ["--name", {"__ansible_unsafe": "{{ 6*7 }}; x"}],
    }


def test_a_log_with_a_wrong_field_is_refused_by_its_name():
    events = [
        {"event": "start", "ranks": 2, "pytorch": "2"},
        {"event": "tail", "tail": None, "reached": "high"},
        {"event": "end"},
    ]
    with pytest.raises(Refusal, match="log has 'high' for reached"):
        results.of("\n".join(map(json.dumps, events)), planned()["plan"], {"line_gbps": None})
