import functools
import hashlib
import http.server
import io
import json
import subprocess
import tarfile
import threading
import time
import types

import pytest
import yaml

from module_utils.builds import conda, mirrors, sources
from module_utils.builds.builder import Build
from module_utils.builds.cache import CachedBuild
from module_utils.builds.releases import Store
from module_utils.core import commands
from module_utils.core.refusal import Refusal
from module_utils.plan import recipes

CONTENT = b"the source"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def site(tmp_path):
    """A web server on loopback: its URL, and the directory that it serves."""
    root = tmp_path / "www"
    (root / "pool").mkdir(parents=True)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", root
        server.shutdown()


def pin(url):
    return {
        "version": "1",
        "upstream": {"url": f"{url}/up", "sha256": SHA256},
        "debian": {"path": "pool/a~1", "sha256": SHA256},
    }


def test_upstream_comes_first_then_the_mirror_then_the_cache(site, tmp_path):
    url, root = site
    (root / "pool/a~1").write_bytes(CONTENT)
    assert sources.fetch("a", pin(url), tmp_path / "one", [url])[1] == f"{url}/pool/a~1"
    (root / "up").write_bytes(CONTENT)
    path, origin = sources.fetch("a", pin(url), tmp_path / "two", [url])
    assert (path.read_bytes(), origin) == (CONTENT, f"{url}/up")
    assert sources.fetch("a", pin(url), tmp_path / "two", [url]) == (path, None)
    path.write_bytes(b"damaged on disk")
    assert sources.fetch("a", pin(url), tmp_path / "two", [url])[0].read_bytes() == CONTENT


def test_a_wrong_hash_is_named_and_nothing_is_kept(site, tmp_path):
    url, root = site
    (root / "pool/a~1").write_bytes(b"tampered")
    with pytest.raises(Refusal, match=f"but {SHA256} is pinned") as caught:
        sources.fetch("a", pin(url), tmp_path / "cache", [url.replace("//", "//user:hunter2@")])
    assert "hunter2" not in str(caught.value)
    assert list((tmp_path / "cache/sources").iterdir()) == []


def test_a_commit_is_fetched_by_its_id(tmp_path):
    git = ["git", "-C", str(tmp_path), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    (tmp_path / "file").write_text("pinned")
    subprocess.run([*git, "add", "file"], check=True)
    subprocess.run([*git, "commit", "-qm", "one"], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    (tmp_path / "file").write_text("later")
    subprocess.run([*git, "commit", "-qam", "two"], check=True)
    pinned = {"version": "1", "git": {"url": tmp_path.as_uri(), "commit": commit}}
    path, _ = sources.fetch("g", pinned, tmp_path / "cache", [])
    with tarfile.open(path) as archive:
        assert archive.extractfile("file").read() == b"pinned"
    assert sources.fetch("g", pinned, tmp_path / "cache", []) == (path, None)


def test_only_debian_itself_counts_as_a_mirror(tmp_path):
    listing = tmp_path / "mirrors"
    listing.write_text("# cloud\nhttp://a.example/debian/\tpriority:1\n")
    known = "Vendor|V|bookworm|main|http://v.example/\nDebian|Debian-Security|bookworm-security|main|http://s.example/\n"
    assert mirrors.parse_index_targets(
        f"{known}Debian|Debian|bookworm|main|mirror+file:{listing}/\n"
    ) == ["http://a.example/debian"]
    unknown = [
        ("jammy", "u.example/ubuntu"),
        ("bookworm", "v.example/apt"),
        ("bookworm", "b.example/debian"),
    ]
    text = "".join(f"$(ORIGIN)|$(LABEL)|{suite}|main|http://{uri}/\n" for suite, uri in unknown)
    assert mirrors.parse_index_targets(text) == ["http://b.example/debian", "http://v.example/apt"]


@pytest.fixture
def micromamba(project, table):
    path, _ = sources.fetch(
        "micromamba", table["sources"]["micromamba"], project / "build/cache", []
    )
    path.chmod(0o755)
    return path


def conda_package(root):
    """Puts a package with one file, `hello`, in the channel, and returns its line of a lock file."""
    index = {"name": "thing", "version": "1", "build": "0", "build_number": 0}
    files = {"info/index.json": json.dumps(index), "info/files": "hello\n", "hello": "there"}
    path = root / "noarch/thing-1-0.tar.bz2"
    path.parent.mkdir()
    with tarfile.open(path, "w:bz2") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return f"noarch/{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()}"


@pytest.mark.parametrize("busy_tries", [2, 3])
def test_conda_waits_for_a_busy_mirror_but_not_for_ever(
    site, micromamba, tmp_path, monkeypatch, busy_tries
):
    url, root = site
    lock, pauses = conda_package(root), []
    serve = http.server.SimpleHTTPRequestHandler.do_GET
    monkeypatch.setattr(conda, "time", types.SimpleNamespace(sleep=pauses.append))
    monkeypatch.setattr(
        http.server.SimpleHTTPRequestHandler,
        "do_GET",
        lambda self: serve(self) if len(pauses) > busy_tries else self.send_error(503),
    )
    with Store(tmp_path / "prefix").creating("conda", "k") as (directory, _):
        arguments = str(micromamba), lock, directory, tmp_path / "scratch", tmp_path / "log", url
        if busy_tries == 2:
            conda.create(*arguments)
            assert (directory / "hello").read_text() == "there"
        else:
            with pytest.raises(Refusal, match="503"):
                conda.create(*arguments)
    assert pauses == [0, 5, 20]


def test_the_error_that_stopped_a_program_comes_before_those_that_it_got_over():
    retried = "".join(f"warning  libmamba Download error (6) [{each}]\n" for each in "abcde")
    cause = commands.cause_in(f"{retried}critical libmamba Found incorrect download: f\n")
    assert cause.startswith("critical libmamba Found incorrect download: f; warning")


def test_conda_refuses_a_package_whose_hash_is_wrong(site, micromamba, tmp_path):
    url, root = site
    (root / "noarch").mkdir()
    (root / "noarch/thing-1-0.tar.bz2").write_bytes(b"tampered")
    store = Store(tmp_path / "prefix")
    with (
        pytest.raises(Refusal, match=r"(?i)sha256|incorrect"),
        store.creating("conda", "k") as (directory, _),
    ):
        conda.create(
            str(micromamba),
            f"noarch/thing-1-0.tar.bz2 {SHA256}",
            directory,
            tmp_path / "scratch",
            tmp_path / "log",
            url,
        )
    assert not directory.exists()


def packed(tmp_path, text):
    (tmp_path / "payload").write_text(text)
    with tarfile.open(tmp_path / "release.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "payload", "payload")
    return tmp_path / "release.tar.gz", hashlib.sha256(
        (tmp_path / "release.tar.gz").read_bytes()
    ).hexdigest()


def test_a_release_is_seen_only_once_it_is_whole(tmp_path):
    store = Store(tmp_path / "prefix")
    store.unpack("dpdk", "old", *packed(tmp_path, "old"))
    assert store.activate("dpdk", "old", check_mode=False)

    archive, _ = packed(tmp_path, "new")
    with pytest.raises(Refusal, match="arrived with sha256"):
        store.unpack("dpdk", "new", archive, SHA256)
    archive.write_bytes(CONTENT)
    with pytest.raises(Refusal, match="Unpacking dpdk failed"):
        store.unpack("dpdk", "new", archive, SHA256)
    assert not store.directory("dpdk", "new").exists()

    (store.directory("dpdk", "new") / "left by a crash").mkdir(parents=True)
    assert not store.has("dpdk", "new")
    store.unpack("dpdk", "new", *packed(tmp_path, "new"))
    assert store.activate("dpdk", "new", check_mode=True)
    assert (tmp_path / "prefix/dpdk/payload").read_text() == "old"
    assert store.activate("dpdk", "new", check_mode=False)
    assert not store.activate("dpdk", "new", check_mode=False)
    assert {path.name for path in (tmp_path / "prefix/dpdk").glob("[!.]*")} == {"payload"}
    assert store.active() == {"dpdk": "new"}


def test_a_damaged_cached_build_counts_as_absent(tmp_path):
    build = CachedBuild(tmp_path, "dpdk-k")
    build.incoming.parent.mkdir()
    build.incoming.write_bytes(b"cut short")
    with pytest.raises(Refusal, match="arrived with sha256"):
        build.accept(SHA256)
    build.incoming.write_bytes(CONTENT)
    build.accept(SHA256)
    assert build.sha256() == SHA256
    build.archive.write_bytes(b"rot")
    assert build.sha256() is None


def test_a_second_caller_joins_the_running_build(tmp_path):
    script = "echo started >> starts; echo '[3/9] cc'; until [ -f go ]; do sleep 0.05; done; printf 'the source' > release.tar.gz"
    build = Build("x", tmp_path, tmp_path / "log")
    try:
        while build.advance(script, 0.1) != {"done": False, "progress": "3 of 9 steps"}:
            pass
    finally:
        (tmp_path / "go").touch()
    assert build.advance(script, 60)["sha256"] == SHA256
    assert build.advance(script, 60)["done"]
    assert (tmp_path / "starts").read_text() == "started\n"


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (
            "[1/2] Compiling rte_error.c\na.c:1: error: no such type\nninja: stopped",
            "Compiling x failed: a.c:1: error: no such type. ",
        ),
        ("cc: No space left on device", "Compiling x ran out of disk space"),
    ],
)
def test_a_failed_build_gives_its_cause_and_is_tried_again(tmp_path, output, words):
    build = Build("x", tmp_path, tmp_path / "log")
    with pytest.raises(Refusal) as caught:
        build.advance(f"echo '{output}'; exit 1", 60)
    assert words in str(caught.value)
    assert caught.value.log == str(tmp_path / "log")
    assert build.advance("touch release.tar.gz", 60)["done"]


def test_a_patch_that_does_not_apply_fails_and_leaves_no_source(tmp_path):
    packed(tmp_path, "one\n")[0].rename(tmp_path / "source")
    (tmp_path / "files/patches/x").mkdir(parents=True)
    (tmp_path / "files/patches/x/1.patch").write_text(
        "--- a/other\n+++ b/other\n@@ -1 +1 @@\n-two\n+three\n"
    )
    assert (
        subprocess.run(
            ["sh", "-ec", recipes.unpack_and_patch("x")], cwd=tmp_path, check=False
        ).returncode
        != 0
    )
    assert not (tmp_path / "x").exists()


def test_a_command_at_its_time_limit_is_ended_with_its_children(tmp_path):
    outcome = commands.run(
        ["sh", "-c", f"(sleep 1; touch {tmp_path}/survived) & echo begun; wait"], 0.3
    )
    time.sleep(1.2)
    assert (outcome.status, outcome.output) == (None, "begun\n")
    assert not (tmp_path / "survived").exists()


@pytest.mark.parametrize("name", ["micromamba", "micromamba_aarch64"])
def test_the_bootstrap_pins_the_tables_micromamba(project, name):
    pin = yaml.safe_load((project / "files/versions.yml").read_text())["sources"][name]
    lines = (project / "tools/bootstrap.sh").read_text().split()
    assert f"url={pin['upstream']['url']}" in lines
    assert {f"sha256={pin[way]['sha256']}" for way in ("upstream", "conda")} <= set(lines)
