"""Only gradients may be estimated, and a skipped bucket skips just its own optimizer's step."""

import functools

import pytest

from tests.runtime import jobs

pytestmark = pytest.mark.alone

job = functools.partial(jobs.job, script="gradient_ranks.py")
# Each large bucket that has a deadline is skipped.
STARVED = {**jobs.STARVED, "ranks": 2, "OPTIREDUCE_HADAMARD": "off"}
GRADIENTS = [
    "no hook",
    "allreduce hook",
    "fp16 hook",
    "bf16 hook",
    "fp16 wrapper",
    "Hadamard hook",
    "built-in hook",
    "static graph",
    "unused parameters",
    "bucket views",
    "sparse as well",
    "subgroup",
    "no_sync",
    "two passes a step",
    "scaled and clipped",
    "Join",
    "compiled",
    "copied",
    "fused AdamW",
    "ZeRO",
]
IN_DOUBT = [
    "closure",
    "by hand",
    "in backward",
    "summed by hand",
    "unknown optimizer",
    "partly owned",
    "through the reducer",
    "own hook",
    "wrapper of own hook",
    "PowerSGD",
]


def agreed(outcomes):
    results = [each.get("result") for each in outcomes]
    assert results[0] is not None, outcomes
    assert results == [results[0]] * len(results)
    return results[0]


@pytest.fixture(scope="module")
def starved():
    return agreed(job("starved_cases", **STARVED))


@pytest.mark.parametrize("case", GRADIENTS)
def test_a_bucket_has_a_deadline_and_its_skip_skips_one_step(starved, case):
    assert starved[case]["skipped"] == (2 if case == "two passes a step" else 1)
    assert starved[case]["moved"] == [True, True, False, True]


@pytest.mark.parametrize("case", IN_DOUBT)
def test_a_sum_whose_step_could_not_be_skipped_is_exact(starved, case):
    assert (starved[case]["carried"], starved[case]["inexact"]) == (1, 0)
    assert starved[case]["moved"] == [True] * 4


def test_a_skip_reaches_only_the_optimizer_that_owns_the_bucket(starved):
    skipped, after, steps = starved["whose step is skipped"]
    assert skipped == [True, [False, True, True, True]]
    assert after == [True, [True] * 4]
    assert steps == [3, 4, 4, 4]


def test_gradients_that_stop_going_to_the_optimizer_are_exact_or_raise(starved):
    inspected, error = starved["optimizer put aside"]
    assert inspected == [1.5]
    assert "not by an optimizer's step()" in error


def test_sums_are_exact_once_a_rank_has_joined(starved):
    counts, _ = starved["one rank joins early"]
    assert (counts["carried"], counts["inexact"]) == (3, 0)  # Join ends with a broadcast


def test_with_all_a_skip_still_skips_the_step_or_raises():
    cases = agreed(job("starved_cases_in_doubt", **STARVED, OPTIREDUCE_APPROXIMATE="all"))
    for name in ("no hook", "closure", "summed by hand", "own hook"):
        assert (cases[name]["skipped"], cases[name]["moved"]) == (1, [True, True, False, True])
    for name in ("by hand", "in backward", "PowerSGD"):
        assert "was skipped, but" in cases[name]["error"]


def test_with_none_gradients_are_exact_too():
    case = agreed(job("starved_ddp", **STARVED, OPTIREDUCE_APPROXIMATE="none"))
    assert (case["carried"], case["inexact"], case["moved"]) == (1, 0, [True] * 4)


@pytest.fixture(scope="module")
def frozen():
    outcomes = job("frozen_cases", ranks=4, GLOO_DPDK_TIMEOUT="500", OPTIREDUCE_HADAMARD="on")
    return [each["result"] for each in outcomes]


@pytest.mark.parametrize(
    ("case", "value"), [("sum", 10), ("averaging", 2.5), ("forward", 16000), ("backward", 16000)]
)
def test_a_frozen_rank_is_waited_for_by_all_but_gradients(frozen, case, value):
    counts = {"carried": 1, "inexact": 0, "skipped": 0, "encoded": 0}
    for rank in frozen:
        assert rank[case] == {**counts, "result": [value, value], "waited": True}


def test_a_frozen_rank_is_waited_for_by_power_sgd(frozen):
    for case in (rank["PowerSGD"] for rank in frozen):
        assert (case["inexact"], case["encoded"], case["waited"]) == (0, 0, True)
        assert case["result"] == [True, pytest.approx([2.5, 2.5], rel=0.05)]
        assert case["weights"] == frozen[0]["PowerSGD"]["weights"]


def test_ddp_keeps_its_deadline_when_a_rank_is_frozen(frozen):
    for case in (rank["DDP"] for rank in frozen):
        assert (case["skipped"], case["encoded"], case["result"]) == (1, 1, [False, [0, 0]])
        assert case["weights"] == frozen[0]["DDP"]["weights"]
