"""Real PyTorch jobs on loopback, over kernel sockets. The molecule scenario covers DPDK."""

import json

import pytest

from tests.runtime.jobs import STARVED, job

pytestmark = pytest.mark.alone

ANY_SUM = {"OPTIREDUCE_APPROXIMATE": "all"}


def test_only_large_floating_point_sums_leave_gloo():
    ours = [
        "torch.float32",
        "torch.float64",
        "torch.float16",
        "torch.bfloat16",
        "just enough",
        "strided",
        "parameter",
        "inference",
    ]
    wanted = {name: [6, True] for name in ours}
    wanted |= {
        "average": [2, True],
        "max": [3, False],
        "torch.int32": [6, False],
        "just under": [6, False],
    }
    for outcome in job("routing"):
        assert outcome["result"] == wanted
        assert (outcome["stats"]["datapath"], outcome["stats"]["bytes_lost"]) == ("udp", 0)


@pytest.mark.parametrize(
    ("algorithm", "counter"),
    [
        ("optireduce", "operations"),
        ("Transpose", "transpose_operations"),
        ("BCUBE", "bcube_operations"),
    ],
)
def test_many_buckets_in_flight(algorithm, counter):
    for outcome in job("many_buckets", ranks=4, GLOO_ALGO=algorithm):
        assert (outcome["result"], outcome["stats"][counter]) == (True, 40)


def test_other_collectives_work_as_on_stock_gloo():
    for outcome in job("other_collectives"):
        assert outcome["result"] == [2, [1, 2, 3], [0, 1, 2], 6, "gloo"]


def test_stock_collectives_do_not_deadlock_on_the_gil():
    for outcome in job("collectives_back_to_back", ranks=2):
        assert outcome["result"] == [3, True]


@pytest.mark.parametrize("algorithm", ["optireduce", "ring"])
def test_a_group_may_be_destroyed_straight_after_a_collective(algorithm):
    """It is the oldest PyTorch that deadlocks there by itself."""
    for outcome in job("groups_destroyed_at_once", ranks=2, GLOO_ALGO=algorithm):
        assert outcome["result"] == [39, 39]


def test_no_collective_is_inherited():
    from optireduce.process_group import OptiReduceGroup
    from torch.distributed import ProcessGroup

    for name in ("allgather", "allreduce_coalesced", "alltoall_base", "broadcast", "recv", "send"):
        assert getattr(OptiReduceGroup, name) != getattr(ProcessGroup, name)


def test_subgroups_share_the_datapath():
    results = [outcome["result"] for outcome in job("subgroups")]
    assert results == [[[3, True], [1, False], [6, True]], [[3, True], [6, True]], [[6, True]]]


def test_ddp_trains_the_same_model_as_on_ring():
    ours, stock = job("training"), job("training", GLOO_ALGO="")
    assert ours[0]["result"] == ours[1]["result"] == ours[2]["result"]
    assert ours[0]["result"] == pytest.approx(stock[0]["result"], abs=1e-6)
    assert ours[0]["stats"]["operations"] > 20
    assert (stock[0]["stats"]["operations"], stock[0]["stats"]["datapath"]) == (0, None)


def test_a_forked_child_gets_an_error_not_a_hang():
    for outcome in job("forked_child", ranks=2):
        assert outcome["result"] == [7, 3, True]


def test_a_late_rank_is_waited_for_beyond_the_deadline():
    for outcome in job("late_rank", GLOO_DPDK_TIMEOUT="500", **ANY_SUM):
        assert outcome["result"] == [6, True]


def test_a_checkpoint_neither_stops_training_nor_parts_the_replicas():
    outcomes = job("checkpoint_while_training", OPTIREDUCE_TUNING="deadline_floor_ms=400")
    assert len({outcome["result"] for outcome in outcomes}) == 1
    for outcome in outcomes:
        assert 0 < outcome["stats"]["bound_ms"] < 2000
        assert outcome["stats"]["operations_inexact"] == 0


@pytest.mark.parametrize("groups", ["1", "2"])
def test_a_frozen_rank_is_left_out_and_still_gets_the_same_result(groups):
    settings = {**ANY_SUM, "GLOO_DPDK_TIMEOUT": "600", "OPTIREDUCE_MAX_LOSS": "100"}
    outcomes = job("frozen_rank", ranks=4, OPTIREDUCE_GROUPS=groups, **settings)
    for outcome in outcomes:
        assert outcome["result"] == [outcomes[0]["result"][0], 1, [10, True]]
        assert outcome["stats"]["groups"] == int(groups)


def test_too_much_loss_skips_the_whole_update_on_every_rank():
    first, second = job("starved_training", ranks=2, **STARVED)
    assert first["result"] == second["result"]
    assert first["result"][0] == [True, False, True]
    assert first["stats"]["operations_skipped"] == second["stats"]["operations_skipped"] == 1


@pytest.mark.slow
def test_a_rank_that_freezes_in_shared_memory_makes_every_rank_skip_the_update():
    first, second = job(
        "frozen_training", ranks=2, GLOO_DPDK_TIMEOUT="600", OPTIREDUCE_MAX_LOSS="1"
    )
    assert first["result"] == second["result"]
    assert first["result"][0] == [True, False, True]
    assert first["stats"]["packets_through_memory"] > first["stats"]["packets_sent"] / 2


def test_too_much_loss_can_stop_every_rank():
    for outcome in job("starved_training", 2, **STARVED, OPTIREDUCE_ON_LOSS="stop"):
        assert "stopped on every rank: an all-reduce lost over 25%" in outcome["error"]


def test_an_infinity_reaches_every_rank_whatever_the_deadline():
    for outcome in job("starved_infinity", **STARVED, **ANY_SUM):
        assert outcome["result"] == ["6.0", "inf"]


@pytest.mark.parametrize(("mode", "last"), [("auto", 1), ("off", 0)])
def test_loss_turns_the_transform_on_at_the_same_operation(mode, last):
    settings = {**ANY_SUM, **STARVED, "OPTIREDUCE_HADAMARD": mode}
    first, second = (each["result"] for each in job("starved_then_encoded", 2, **settings))
    assert first == second
    assert (first[0], first[2] - first[1]) == (0, last)


def test_the_transform_changes_a_sum_only_by_rounding():
    settings = {**ANY_SUM, "GLOO_DPDK_TIMEOUT": "20000", "OPTIREDUCE_HADAMARD": "on"}
    for outcome in job("encoded_sums", **settings):
        errors, infinite = outcome["result"]
        assert max(errors) < 20
        assert (infinite, outcome["stats"]["operations_encoded"]) == ([5], 4)


def test_memory_is_flat_over_ten_thousand_operations():
    for outcome in job("ten_thousand_sums", ranks=2):
        assert outcome["stats"]["operations"] == 10_000
        sizes = outcome["result"]
        *others, largest = sorted(sizes[at] - sizes[at - 1] for at in range(1, len(sizes)))
        # A leak goes on growing, whereas the process may take a megabyte once.
        assert largest < 2048, sizes
        assert sum(each for each in others if each > 0) < 448, sizes  # KiB: 64 bytes an operation


def test_a_dead_rank_raises_in_ddp_long_before_the_groups_timeout():
    survivor, dead = job("dead_rank", ranks=2)
    assert dead is None
    assert "rank 1 closed its connection" in survivor["error"]


def test_a_rank_that_never_comes_is_named():
    assert job("absent_rank", ranks=2)[0]["error"] == "timed out after 3000 ms waiting for rank 1"


def test_ranks_that_differ_on_size_or_type_all_raise_and_name_both():
    wanted = {
        "large, larger": ("262144 float32", "262145 float32"),
        "large, small": ("262144 float32", "1000 float32"),
        "small, large": ("1000 float32", "262144 float32"),
        "small, smaller": ("1000 float32", "999 float32"),
        "large, int32": ("262144 float32", "262144 int32"),
        "small, int32": ("1000 float32", "1000 int32"),
        "large, empty": ("262144 float32", "of 0 float32"),
        "float16, bfloat16": ("262144 float16", "262144 bfloat16"),
        "large, small, in the background": ("262144 float32", "1000 float32"),
        "small, int32, in the background": ("1000 float32", "1000 int32"),
    }
    for outcome in job("mismatches"):
        for name, error in outcome["result"].items():
            assert all(call in str(error) for call in wanted[name]), name


def test_a_small_sum_may_be_waited_for_behind_hundreds_of_others():
    for outcome in job("small_sums_among_hundreds_in_the_background", ranks=2):
        assert outcome["result"] == [3, [3]]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"GLOO_ALGO": "Optiredcue"}, "GLOO_ALGO is 'Optiredcue'"),
        (
            {"only_on_rank_1": {"OPTIREDUCE_DATAPATH": "dpdk"}},
            "rank 1: this copy of the runtime was built without DPDK",
        ),
        (
            {"OPTIREDUCE_DATAPATH": "dpdk", "OPTIREDUCE_SHARED_MEMORY": "off"},
            "rank 1: ranks 1 and 0 share a host but no memory",
        ),
        ({"OPTIREDUCE_THREADS": "2", "OPTIREDUCE_LATE": "carry"}, "a rank has one; unset it"),
        (
            {"only_on_rank_1": {"OPTIREDUCE_MIN_BYTES": "1"}},
            "OPTIREDUCE_MIN_BYTES is 65536 here but 1 on rank 1",
        ),
        (
            {"only_on_rank_1": {"OPTIREDUCE_REPAIR": "no"}},
            "OPTIREDUCE_REPAIR is on here but off on rank 1",
        ),
        (
            {"only_on_rank_1": ANY_SUM},
            "OPTIREDUCE_APPROXIMATE is gradients here but all on rank 1",
        ),
    ],
)
def test_a_bad_setting_raises_on_every_rank(settings, words):
    for outcome in job("one_sum", ranks=2, **settings):
        assert words in outcome["error"]


def test_auto_says_why_it_took_kernel_sockets_and_the_log_has_every_rank(tmp_path):
    job("one_sum", ranks=2, OPTIREDUCE_DATAPATH="auto", GLOO_DPDK_FILE_PREFIX=str(tmp_path / "run"))
    lines = [json.loads(line) for line in (tmp_path / "run_out.log").read_text().splitlines()]
    assert sorted((line["schema"], line["rank"], line["datapath"]) for line in lines) == [
        (1, 0, "udp"),
        (1, 1, "udp"),
    ]
    assert all("all ranks are on one host" in line["fallback_reason"] for line in lines)
    assert sum(sum(line["bytes_expected_by_stage"]) for line in lines) == 2 * 100_003 * 4


@pytest.mark.parametrize("on_rank_1", ["on", "off"])
def test_ranks_of_one_host_share_memory_unless_one_declines(tmp_path, on_rank_1):
    settings = {"GLOO_DPDK_FILE_PREFIX": str(tmp_path / "run")}
    job("one_sum", only_on_rank_1={"OPTIREDUCE_SHARED_MEMORY": on_rank_1}, **settings)
    lines = [json.loads(line) for line in (tmp_path / "run_out.log").read_text().splitlines()]
    assert [line["operations"] for line in lines] == [1] * 3
    for line in lines:
        assert line["packets_through_memory"] == (line["packets_sent"] if on_rank_1 == "on" else 0)
