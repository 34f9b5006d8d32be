"""Going back to an earlier runtime, and two runs at once."""

import shutil
from concurrent.futures import ProcessPoolExecutor

import pytest

from module_utils.builds import generations
from module_utils.builds.releases import Store
from module_utils.core.refusal import Refusal
from module_utils.system.ledger import Ledger
from tests.unit import readings


def install(store, settle=True, **keys):
    for name, key in keys.items():
        with store.creating(name, key) as fresh:
            fresh[0].mkdir()
        store.activate(name, key, False)
    if settle:
        generations.settle(store, False)


def test_each_rollback_undoes_one_upgrade(tmp_path):
    store = Store(tmp_path)
    install(store, dpdk="1", runtime="1", conda="1")
    install(store, runtime="2", hadamard="2")
    install(store)  # a deploy that changed nothing is no upgrade
    install(store, dpdk="3", runtime="3")
    assert (
        generations.roll_back(store, True)
        == generations.roll_back(store, False)
        == ["dpdk 3 -> 1", "runtime 3 -> 2"]
    )
    generations.roll_back(store, False)
    assert store.active() == {"dpdk": "1", "runtime": "1", "conda": "1"}
    with pytest.raises(Refusal, match="no earlier runtime"):
        generations.roll_back(store, False)


def test_an_upgrade_that_broke_off_goes_back_to_the_last_whole_set(tmp_path):
    store = Store(tmp_path)
    install(store, dpdk="1", runtime="1")
    install(store, settle=False, dpdk="2")
    assert generations.roll_back(store, False) == ["dpdk 2 -> 1"]


def test_a_release_that_was_deleted_stops_the_rollback_before_any_change(tmp_path):
    store = Store(tmp_path)
    install(store, dpdk="1", runtime="1")
    install(store, dpdk="2", runtime="2")
    shutil.rmtree(store.directory("runtime", "1"))
    with pytest.raises(Refusal, match="runtime-1 has been removed"):
        generations.roll_back(store, False)
    assert store.active() == {"dpdk": "2", "runtime": "2"}


def test_two_runs_keep_each_others_entries(tmp_path):
    with ProcessPoolExecutor(2) as pool:
        ledgers = [Ledger(root=tmp_path) for _ in range(8)]
        list(
            pool.map(
                Ledger.remember, ledgers, ["packages"] * 8, [{str(each): None} for each in range(8)]
            )
        )
    assert len(Ledger(root=tmp_path).section("packages")) == 8


def test_peers_outside_the_limit_learn_of_a_new_node():
    old = [readings.node(number, selected=False, releases={"runtime": "1"}) for number in (1, 3)]
    result = readings.plan(old[0], readings.node(2), old[1], readings.node(4, selected=False))
    assert list(result["hosts"]) == ["node2"] and list(result["peers"]) == ["node1", "node3"]
    assert result["peers"]["node3"] == {
        "OPTIREDUCE_NNODES": "4",
        "OPTIREDUCE_NODE_RANK": "2",
        "MASTER_ADDR": "198.51.100.1",
    }
