"""Where journals are kept, how they get there, and a switch that has lost its own."""

import shutil
import stat

import pytest

from module_utils.core.refusal import Refusal
from module_utils.switches import operations, switch
from tests.switches.bench import APPLYING, options
from tests.switches.test_fabric import converge, fabric_of, nodes_of, plug

OTHER_INTENT = {"ecn": {"probability": 20}}
USUAL = {"backup_dir": None, "ssh_args": "-F /dev/null"}


@pytest.fixture
def root(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "state/shorttail/switches"


def test_the_way_back_does_not_depend_on_the_directory(bench, root, monkeypatch, tmp_path_factory):
    leaf = bench("eos")
    bare = leaf.config()
    leaf.act(**USUAL)
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    assert leaf.act("rolled_back", **USUAL)["changed"] and leaf.config() == bare
    assert stat.S_IMODE((root / "leaf").stat().st_mode) == 0o700


def test_two_clusters_with_a_leaf1_at_one_address_keep_apart(root):
    def folder(ssh_args="", **given):
        login = {"name": "leaf1", "host": "192.0.2.1", "ssh_args": f"-F /dev/null {ssh_args}"}
        return switch.from_options(options("eos", **{**login, **given})).journal.directory

    ways = ["-J one", "-J two", "-oHostKeyAlias=a", "-oHostName=192.0.2.2"]
    assert len({folder(), folder(port=2222), *map(folder, ways)}) == 6
    assert folder() == folder("-v", port=22, user="other") == root / "leaf1@192.0.2.1"


def test_two_checkouts_journals_are_moved_and_merged(bench, root, tmp_path):
    leaf = bench("nxos")
    states = [leaf.config()]
    for checkout, intent in (("other", None), ("build", OTHER_INTENT)):
        leaf.act(backup_dir=f"{checkout}/switches", intent=intent)
        states.append(leaf.config())
    backups = {each.name: each.read_bytes() for each in tmp_path.glob("*/switches/leaf/*.backup")}
    assert leaf.act("rolled_back", check=True, **USUAL)["changed"] and not root.exists()
    leaf.act("gathered", **USUAL)
    leaf.act("gathered", former_backup_dir="other/switches", **USUAL)
    assert not list(tmp_path.glob("*/switches"))
    assert {each.name: each.read_bytes() for each in root.glob("leaf/*.backup")} == backups
    assert {stat.S_IMODE(each.stat().st_mode) for each in root.glob("leaf/*.*")} == {0o600}
    for before in (states[1], states[0]):
        leaf.act("rolled_back", **USUAL)
        assert leaf.config() == before


def test_the_first_releases_journal_moves_whole_even_if_that_breaks_off(root, project):
    def journal(**given):
        return switch.from_options(options("linux", host="leaf", **{**USUAL, **given})).journal

    stored = project / "tests/released/0.1.0"
    for _ in range(2):  # the second time, it is in both places
        shutil.copytree(stored / "leaf", "build/switches/leaf")
        journal().migrate()
        assert journal(backup_dir=root).read() == journal(backup_dir=stored).read() != []


@pytest.mark.parametrize("platform", APPLYING)
def test_a_switch_with_our_objects_and_no_journal_is_reported(bench, platform, tmp_path):
    leaf, untouched = bench(platform), bench("eos", "untouched")
    plug(leaf, 1, 1)
    converge([leaf], nodes_of(1))
    assert "our QoS stays" in operations.staying(fabric_of([leaf], {}))["summary"][0]
    shutil.rmtree(tmp_path / "leaf")
    ours, said = leaf.config(), "there is no journal"
    (failure,) = operations.roll_back(fabric_of([leaf, untouched], {}))["unsettled"]
    (staying,) = operations.staying(fabric_of([leaf, untouched], {}))["summary"]
    assert said in failure and said in staying
    for may_change in (True, False):
        line = converge([leaf], nodes_of(1), may_change)["summary"][0]
        assert line.startswith("leaf: warn") and said in line
    with pytest.raises(Refusal, match=said):
        leaf.act("rolled_back")
    assert leaf.config() == ours
    assert said in leaf.act("absent")["cautions"][0]


def test_a_rollback_does_not_pass_over_a_switch_of_which_it_knows_nothing(bench):
    leaf = bench("eos")
    leaf.state["is_down"] = True
    assert "was not read" in operations.roll_back(fabric_of([leaf], {}))["unsettled"][0]
    assert "was not read" in operations.staying(fabric_of([leaf], {}))["summary"][0]
