"""Real jobs whose ranks have several threads each."""

import pytest

from tests.runtime.jobs import STARVED, job

pytestmark = pytest.mark.alone

THREE = {"OPTIREDUCE_THREADS": "3"}
ANY_SUM = {**THREE, "OPTIREDUCE_APPROXIMATE": "all"}


@pytest.mark.parametrize(("memory", "groups"), [("on", "2"), ("off", "1")])
def test_stripes_give_the_bits_that_one_thread_does(memory, groups):
    common = {"OPTIREDUCE_SHARED_MEMORY": memory, "OPTIREDUCE_GROUPS": groups}
    fewest = {"OPTIREDUCE_THREADS": "2"}
    plain = job("long_collectives", 4, script="collective_ranks.py", **common)
    striped = job("long_collectives", 4, fewest, "collective_ranks.py", **common, **THREE)
    for one, two in zip(plain, striped, strict=True):
        assert two["result"] == [[bits, 2 * threads] for bits, threads in one["result"]]
        assert (two["stats"]["operations"], two["stats"]["packets_rejected"]) == (4, 0)
    expected = [sum(each["stats"]["bytes_expected"] for each in run) for run in (plain, striped)]
    assert expected[0] == pytest.approx(expected[1], rel=0.001)  # the root's shard is rounded


def test_a_frozen_rank_is_left_out_of_every_stripe_and_gets_the_same_result():
    outcomes = job("frozen_rank", 4, GLOO_DPDK_TIMEOUT="600", OPTIREDUCE_MAX_LOSS="100", **ANY_SUM)
    for outcome in outcomes:
        assert outcome["result"] == [outcomes[0]["result"][0], 1, [10, True]]


def test_too_much_loss_skips_one_step():
    first, second = job("starved_training", ranks=2, **STARVED, **THREE)
    assert first["result"] == second["result"]
    assert first["result"][0] == [True, False, True]
    assert first["stats"]["operations_skipped"] == second["stats"]["operations_skipped"] == 1
