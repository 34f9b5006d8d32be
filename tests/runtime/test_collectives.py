"""Reduce-scatter, all-gather and broadcast, and what PyTorch's own tools see of them."""

import functools

import pytest
import torch

from tests.runtime import jobs

pytestmark = pytest.mark.alone

job = functools.partial(jobs.job, script="collective_ranks.py")


@pytest.mark.parametrize(("ranks", "groups"), [(3, "1"), (4, "2")])
def test_every_form_is_right_and_the_large_ones_are_carried(ranks, groups):
    for outcome in job("forms", ranks, OPTIREDUCE_GROUPS=groups):
        results = outcome.get("result") or pytest.fail(outcome["error"])
        assert results == {name: [True, 0 if name.startswith("left") else 1] for name in results}


def test_ranks_that_differ_all_raise():
    for outcome in job("mismatches", ranks=2):
        sizes, roots, gathered, scattered = outcome["result"]
        assert "broadcast of 12 bytes" in sizes and "broadcast of 280004 bytes" in sizes
        assert "from rank 0" in roots and "from rank 1" in roots
        assert "all-gather of 12 bytes" in gathered
        assert "reduce-scatter of 6 float32" in scattered


def test_they_are_exact_whatever_the_settings_when_a_rank_freezes():
    settings = {"OPTIREDUCE_APPROXIMATE": "all", "OPTIREDUCE_REPAIR": "off"}
    for outcome in job("frozen_halves", GLOO_DPDK_TIMEOUT="1", **settings):
        assert outcome["result"] == [6, 6]
        assert (outcome["stats"]["operations"], outcome["stats"]["operations_inexact"]) == (2, 0)


@pytest.mark.skipif(torch.__version__ < "2.8", reason="FSDP2 needs a GPU before PyTorch 2.8")
def test_fsdp2_trains_the_same_model_as_on_stock_gloo():
    ours, stock = job("sharded_training", 2), job("sharded_training", 2, GLOO_ALGO="")
    # With two ranks, a sum has only one order.
    assert [each["result"] for each in ours] == [each["result"] for each in stock]
    losses = ours[0]["result"][0]
    assert losses[-1] < losses[0] / 2
    # In each step, each of two layers is gathered twice and scattered once.
    assert ours[0]["stats"]["operations"] >= 5 * 2 * 3


def test_each_collective_has_a_sequence_number_and_a_profiler_event():
    first = job("profiled", ranks=2)[0]["result"]
    assert first["numbers"] == [0, 1, 2, 3, 4]
    assert first["events"] == [
        ["gloo:all_reduce", [[100_003]]],
        ["gloo:all_reduce", [[3]]],
        ["gloo:broadcast", [[100_003]]],
        ["gloo:all_gather", [[100_003]]],
    ]
    assert first["seconds"] > 0.1  # it lasted until rank 1 came


@pytest.mark.skipif(torch.__version__ < "2.8", reason="Gloo has no flight recorder yet")
def test_the_flight_recorder_shows_where_a_job_hangs():
    first = job("recorded_hang", ranks=2)[0]["result"]
    assert first["entries"] == [
        [1, "gloo:all_reduce", [[100_003]], ["Float"], True],
        [2, "gloo:all_gather", [[70_001]], ["Float"], False],
    ]
    assert "recorded_hang" in first["callers"]
    assert (first["active"], first["completed"]) == ([2], 1)


def test_a_timeout_that_is_changed_later_applies():
    assert "timed out after 1000 ms" in job("shortened_timeout", ranks=2)[0]["error"]
