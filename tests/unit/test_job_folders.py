"""A job's output on its way to the terminal, the list of jobs, and fetching what a job wrote."""

import io
import json
import os
import random
import resource
import tarfile
import time

import pytest

from module_utils.core.refusal import Refusal
from module_utils.jobs import follow, listing, node, output, unpacking
from tools import command

TORCHRUNS = """\
Traceback (most recent call last):
  File "<frozen runpy>", line 198, in _run_module_as_main
  File "/opt/shorttail/runtime/python/optireduce/torchrun.py", line 72, in <module>
    main()
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
============================================================
./train.py FAILED
------------------------------------------------------------
  exitcode  : 1 (pid: 2147)
============================================================
"""
SCRIPTS = """\
Traceback (most recent call last):
  File "train.py", line 9, in load
ValueError: rank 1 gave up"""


@pytest.fixture
def folder(tmp_path):
    """As 0.1.0 left one."""
    path = tmp_path / "jobs/20260101-120000-77"
    (path / "files").mkdir(parents=True)
    (path / "files/model.pt").write_bytes(b"w" * 100_000)
    (path / "log").write_text("hello\n")
    (path / "lease").write_text("6")
    (path / "outcome.json").write_text(json.dumps({"schema": 1}))
    return path


def relayed(folder, show=None, ask=None):
    shown, copy = [], io.BytesIO()
    ask = ask or (lambda offset, most: follow.piece(str(folder), offset, most))
    assert output.relay(ask, copy.write, show or shown.append)
    return shown, copy.getvalue()


@pytest.mark.parametrize("seed", range(3))
def test_a_flood_arrives_whole_and_in_bounded_pieces(folder, monkeypatch, seed):
    monkeypatch.setattr(output, "_BYTES_AT_ONCE", 1000)
    text = "".join(random.Random(seed).choices("aé€ \n\r", [200, 200, 200, 9, 1, 1], k=50_000))
    (folder / "log").write_bytes(text.encode())
    shown, copy = relayed(folder)
    assert "".join(shown) == text and copy == text.encode()
    assert max(map(len, shown)) <= 1000


def test_a_running_job_gives_whole_lines_and_an_emptied_log_begins_again(folder, monkeypatch):
    monkeypatch.setattr(follow, "_is_running", lambda _: True)
    (folder / "log").write_text("one\ntw")
    assert follow.piece(str(folder), 0, 99) == follow.piece(str(folder), 50, 99)
    assert follow.piece(str(folder), 0, 99) == "piece,1,6,0,b25lCg=="


def test_a_process_that_writes_on_after_the_job_is_not_waited_for(folder):
    def write_more(_):
        with (folder / "log").open("a") as log:
            log.write("more\n")

    assert relayed(folder, write_more)[1] == b"hello\n"


def test_a_paused_terminal_keeps_the_job_alive(folder, monkeypatch):
    monkeypatch.setattr(output, "_SECONDS_OF_A_STALL", 0.01)

    def pause(_):
        os.utime(folder / "lease", (0, 0))
        end = time.monotonic() + 20
        while not (folder / "lease").stat().st_mtime:
            assert time.monotonic() < end
            time.sleep(0.01)

    relayed(folder, pause)


def test_a_node_that_stops_answering_is_given_up(monkeypatch):
    monkeypatch.setattr(output, "SECONDS_TO_GIVE_UP", -1)
    assert not output.relay(lambda *_: "ssh: no route", print, print)


def test_lines_stay_as_printed_but_for_what_would_steer_the_terminal():
    text = '{"loss": 1}\n\n10%\r\x1b[2J\x1b[31m20%\x07\n'
    assert output.labelled(text, "a", False) == 'a: {"loss": 1}\na: \na: 10%\na: \x1b[31m20%'
    assert "loss" not in output.labelled(text, "a", True)


def test_the_scripts_traceback_is_shown_and_torchruns_is_not():
    own = "".join(f"[rank1]: {line}\n" for line in SCRIPTS.splitlines())
    assert output.traceback_in(f"step 1\n{own}{TORCHRUNS}") == SCRIPTS
    assert output.traceback_in(TORCHRUNS) == ""
    assert output.labelled(f"{TORCHRUNS}last\n", "a", False).splitlines() == [
        "a: (torchrun's own traceback is in the log)",
        "a: last",
    ]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become a job's user")
def test_a_folder_of_the_release_is_listed_fetched_and_removed(folder, tmp_path):
    (kept := tmp_path / "kept").mkdir()
    (kept / "large").write_bytes(b"x" * 2_000_000)
    (folder / "files/out").symlink_to(kept)
    (folder / "files/latest").symlink_to("model.pt")
    held = node.held(tmp_path, 60)
    assert listing.table({"a": held})[1].split()[-4:] == ["a", "0.1", "MiB", "finished"]
    directory = node.Directory(tmp_path, folder.name)
    assert directory.pack(os.getuid()) == ""
    (here := tmp_path / "here").mkdir()
    assert unpacking.unpack(directory.archive, here) == ["'files/out'"]
    assert (here / "files/latest").stat().st_size == 100_000
    assert (here / "log").read_text() == "hello\n"
    assert directory.remove() and not folder.exists() and (kept / "large").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become a job's user")
def test_an_archive_that_was_cut_short_in_silence_is_not_called_whole(folder, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_240, limits[1]))  # tar dies of SIGXFSZ
    try:
        unread = node.Directory(tmp_path, folder.name).pack(os.getuid())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert unread == "tar was killed"


def test_nothing_is_unpacked_outside_its_folder(tmp_path):
    (top := tmp_path / "top/files").mkdir(parents=True)
    (top / "mine").symlink_to(tmp_path)
    members = [
        ("../outside", tarfile.REGTYPE, ""),
        (f"{tmp_path}/outside", tarfile.REGTYPE, ""),
        ("files/mine/outside", tarfile.REGTYPE, ""),
        ("files/up", tarfile.SYMTYPE, "../.."),
        ("files/hard", tarfile.LNKTYPE, "files/program"),
        ("files/device", tarfile.CHRTYPE, ""),
        ("files/" + "x" * 300, tarfile.REGTYPE, ""),
        ("files/program", tarfile.REGTYPE, ""),
    ]
    with tarfile.open(tmp_path / "tar", "w") as archive:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mode = kind, target, 0o6777
            archive.addfile(member)
    assert len(unpacking.unpack(tmp_path / "tar", top.parent)) == len(members) - 1
    assert sorted(each.name for each in (tmp_path).iterdir()) == ["tar", "top"]
    assert sorted(each.name for each in (top).iterdir()) == ["mine", "program"]
    assert (top / "program").stat().st_mode & 0o7777 == 0o755


def holding(free, **jobs):
    parts = [
        {"name": name, "script": "-", "started": started, "state": state, "size": size}
        for name, (started, state, size) in jobs.items()
    ]
    return {"jobs": parts, "free": free}


def test_the_latest_job_is_the_latest_on_any_node():
    a = holding(9, z=(1, "finished", 0))
    jobs = listing.by_job({"a": a, "b": holding(9, y=(2, "running", 0), z=(1, "b failed", 0))})
    assert listing.chosen(jobs, "") == "y"
    assert listing.state_of(jobs["z"]) == "b failed"
    with pytest.raises(Refusal, match=r"no job '../y'. Use y or z"):
        listing.chosen(jobs, "../y")


@pytest.mark.parametrize(
    ("size", "free", "warns"),
    [(1 << 30, 1 << 40, False), (11 << 30, 1 << 40, True), (99, 200, True), (None, 1 << 40, True)],
)
def test_folders_that_fill_a_disk_are_noticed(size, free, warns):
    assert bool(listing.crowding({"a": holding(free, z=(1, "finished", size))})) == warns


def test_only_a_typed_name_removes_a_job():
    assert "--extra-vars" not in command.arguments("jobs", "i", {"REMOVE": "a"})
    typed = command.arguments("jobs", "i", {"REMOVE": "a,b", "TYPED": "REMOVE"})
    assert json.loads(typed[-1]) == {"job_remove": ["a", "b"]}
    with pytest.raises(Refusal, match="It is for `make stop` and `make fetch`"):
        command.check_names("jobs", {"JOB": "a", "TYPED": "JOB"})
