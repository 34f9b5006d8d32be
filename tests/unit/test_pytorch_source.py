"""`optireduce_pytorch`: the plan, the start of the recipe, and the pins. molecule/pytorch runs it all."""

import io
import json
import tarfile

import pytest

from module_utils.builds import pins
from module_utils.builds.builder import Build
from module_utils.builds.cache import CachedBuild
from module_utils.core.refusal import Refusal
from module_utils.plan import model, pytorch, pytorch_recipe
from tests.unit.readings import DIGESTS, PROJECT, TABLE, node, plan

SOURCE = {"optireduce_pytorch": "source"}


def sentences(result, kind="problems"):
    return "\n".join(map(model.sentence, result[kind]))


def keys(patches=(), settings=SOURCE, **digests):
    nodes = [node(1, settings={**settings, "optireduce_pytorch_patches": list(map(str, patches))})]
    result = plan(*nodes, digests={**DIGESTS, **pytorch.patch_digests(nodes), **digests})
    return {name: each["key"] for name, each in result["hosts"]["node1"]["releases"].items()}


def test_source_changes_all_but_dpdk():
    stock, source = keys(settings={}), keys()
    assert set(source) - set(stock) == {"pytorch"}
    assert [name for name in stock if stock[name] == source[name]] == ["dpdk", "benchmark"]


def test_a_new_runtime_or_dpdk_needs_no_new_pytorch():
    before, after = keys(), keys(runtime="edited", dpdk="edited")
    assert before["runtime"] != after["runtime"]
    assert before["pytorch"] == after["pytorch"] != keys(pytorch="edited")["pytorch"]


def test_patches_enter_the_key_by_content_and_order(tmp_path):
    one, same, two = (tmp_path / name for name in ("one", "same", "two"))
    for path, text in ((one, "1"), (same, "1"), (two, "2")):
        path.write_text(text)
    lists = [[], [one], [two], [one, two], [two, one]]
    assert len({keys(patches)["pytorch"] for patches in lists}) == len(lists)
    assert keys([one]) == keys([same])


def test_only_the_builder_is_warned_and_only_until_it_is_cached():
    nodes = [node(1, settings=SOURCE, cores=4), node(2, settings=SOURCE)]
    assert sentences(plan(*nodes), "cautions").startswith(
        "node1: it will compile PyTorch, which takes roughly 2 h on 4 of its cores, 12 GiB of memory and 8 GiB of disk."
    )
    assert len(plan(*nodes)["cautions"]) == 1
    assert plan(*nodes, cached=[f"pytorch-{keys()['pytorch']}"])["cautions"] == []


SMALL_DISK = {"device": 1, "free_mib": 9000, "allows_capabilities": True, "path": "/"}


@pytest.mark.parametrize(
    ("nodes", "parts", "words"),
    [
        (
            [node(1, settings=SOURCE), node(2)],
            [],
            "node2: optireduce_pytorch is 'stock', but 'source' on node1",
        ),
        (
            [node(1, settings=SOURCE), node(2, selected=False)],
            [],
            "node2: optireduce_pytorch is 'stock'",
        ),
        (
            [node(1, settings={"optireduce_pytorch_patches": ["/a"]})],
            [],
            "the stock PyTorch is not compiled",
        ),
        (
            [node(1, settings={**SOURCE, "optireduce_pytorch_patches": ["/no such"]})],
            [],
            "the patch /no such is missing",
        ),
        (
            [node(1, settings=SOURCE)],
            ["conda"],
            "needs the compiled PyTorch, which this run leaves out",
        ),
        (
            [
                node(
                    1,
                    settings=SOURCE,
                    hugepages={"0": {"pages": 0, "memory_mib": 2000, "adjustable": True}},
                )
            ],
            ["dpdk", "conda", "runtime"],
            "it has 2000 MiB of memory",
        ),
        (
            [
                node(
                    1,
                    settings=SOURCE,
                    disks=dict.fromkeys(["prefix", "work", "system"], SMALL_DISK),
                )
            ],
            ["dpdk", "conda", "runtime"],
            "has 9000 MiB free",
        ),
    ],
)
def test_refusals(nodes, parts, words):
    assert words in sentences(plan(*nodes, parts=parts))


def test_an_empty_patch_or_a_directory_is_no_patch(tmp_path):
    (tmp_path / "empty").touch()
    settings = {"optireduce_pytorch_patches": [str(tmp_path / "empty"), str(tmp_path)]}
    assert pytorch.patch_digests([node(1, settings=settings)]) == {}


def test_the_nodes_get_the_very_libraries_that_pytorch_was_compiled_against():
    def packages(name):
        return set((PROJECT / "files/conda" / name).read_text().splitlines()[1:])

    assert packages("source.lock") < packages("source-tools.lock")
    assert any(f"/python-{TABLE['pytorch']['python']}." in each for each in packages("source.lock"))


def archive(path, files):
    with tarfile.open(path, "w") as packed:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            packed.addfile(member, io.BytesIO(text.encode()))
    return path


def change(before, after):
    return f"--- a/file\n+++ b/file\n@@ -1 +1 @@\n-{before}\n+{after}\n"


def run_recipe(tmp_path, patches):
    """On a made-up source. Its tools' Python is `false`, so it goes no further than the compile."""
    (tmp_path / "files/patches/pytorch").mkdir(parents=True)
    (tmp_path / "files/patches/pytorch/ours.patch").write_text(change("upstream", "ours"))
    # As `git archive` gives it, with no top directory; and as Debian has Kineto.
    source = archive(tmp_path / "a", {"torchgen/gen_lazy_tensor.py": "", "file": "upstream\n"})
    others = {"source-sub": archive(tmp_path / "b", {"debian/sub-1/include/sub.h": "found"})}
    for number, (name, text) in enumerate(patches.items()):
        others[f"patches/{number:04}/{name}"] = tmp_path / name
        (tmp_path / name).write_text(text)
    cached, work = CachedBuild(tmp_path, "pytorch"), tmp_path / "work"
    cached.pack_inputs(source, tmp_path, ["files"], others)
    (work / "tools/bin").mkdir(parents=True)
    (work / "tools/bin/python").symlink_to("/bin/false")
    cached.inputs.rename(work / "inputs.tar")
    script = pytorch_recipe.script("2.6.0", {"sub": "include/sub.h"}, "/runtime", "/environment")
    with pytest.raises(Refusal) as caught:
        Build("pytorch", work, tmp_path / "log").advance(script, 60)
    return work, str(caught.value)


def test_the_operators_patches_follow_ours_in_their_order(tmp_path):
    work, _ = run_recipe(tmp_path, {"z": change("ours", "first"), "a b": change("first", "second")})
    assert (work / "pytorch/file").read_text() == "second\n"
    assert (work / "pytorch/third_party/sub/include/sub.h").read_text() == "found"


@pytest.mark.parametrize("text", [change("other", "theirs"), "no patch at all\n"])
def test_a_patch_that_does_not_apply_is_named(tmp_path, text):
    work, message = run_recipe(tmp_path, {"it's $(touch ran).patch": text})
    assert (
        "Compiling pytorch failed: error: the patch it's $(touch ran).patch does not apply"
        in message
    )
    assert not (work / "pytorch").exists()
    assert not (work / "ran").exists()


def test_a_build_is_ended_at_its_own_time_limit(tmp_path):
    with pytest.raises(Refusal, match="did not finish in time"):
        Build("x", tmp_path, tmp_path / "log", limit=1).advance("sleep 50", 40)


def test_a_new_build_ends_the_one_that_it_supersedes(tmp_path):
    builds = {}
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        builds[name] = Build("x", tmp_path / name, tmp_path / f"{name}.log")
    while not (tmp_path / "old/build.pid").exists():
        assert not builds["old"].advance("sleep 50; touch release.tar.gz", 0.3)["done"]
    assert builds["new"].advance("touch release.tar.gz", 40)["done"]
    with pytest.raises(Refusal, match="Compiling x failed"):
        builds["old"].advance("touch release.tar.gz", 40)


def install_torch(directory, version):
    for old in directory.glob("torch-*/METADATA"):
        old.unlink()
    (directory / f"torch-{version}.dist-info").mkdir(parents=True)
    (directory / f"torch-{version}.dist-info/METADATA").write_text(
        f"Name: torch\nVersion: {version}\n"
    )


def test_pins_follow_the_installed_pytorch_and_keep_the_users_own(tmp_path):
    site_packages = tmp_path / "lib/python3.12/site-packages"
    install_torch(site_packages, "2.13.0")
    (tmp_path / "conda-meta").mkdir()
    record = {"name": "pytorch", "version": "2.13.0", "build": "cpu_1"}
    (tmp_path / "conda-meta/pytorch-2.13.0-cpu_1.json").write_text(json.dumps(record))
    (tmp_path / "conda-meta/pinned").write_text("pytorch-lightning ==2\n")
    (tmp_path / "pip.conf").write_text("[install]\nconstraint = /mine\n[global]\ntimeout = 5\n")
    assert len(pins.hold(tmp_path, check_mode=True)) == 3
    assert len(pins.hold(tmp_path, check_mode=False)) == 3
    assert pins.hold(tmp_path, check_mode=False) == []
    pinned = (tmp_path / "conda-meta/pinned").read_text()
    assert pinned == "pytorch ==2.13.0 cpu_1\npytorch-lightning ==2\n"
    settings = (tmp_path / "pip.conf").read_text()
    assert f"constraint = /mine {tmp_path}/pip-constraints.txt\n" in settings
    assert "timeout = 5" in settings

    install_torch(site_packages, "2.14.1")
    (tmp_path / pins.CONSTRAINTS).write_text("torchvision<1\ntorch==2.13.0\n")
    pins.hold(tmp_path, check_mode=False)
    assert (tmp_path / pins.CONSTRAINTS).read_text() == "torch==2.14.1\ntorchvision<1\n"

    (tmp_path / "pip.conf").write_text("no section\n")
    with pytest.raises(Refusal, match=r"Correct .*pip\.conf"):
        pins.hold(tmp_path, check_mode=False)


def test_a_compiled_pytorch_is_pinned_like_a_stock_one(tmp_path):
    environment = tmp_path / "environment"
    (environment / "lib/python3.13/site-packages").mkdir(parents=True)
    with pytest.raises(Refusal, match="has no PyTorch"):
        pins.hold(environment, check_mode=False)
    install_torch(tmp_path / "compiled", "2.6.0+shorttail")
    pins.adopt(environment, tmp_path / "compiled", "2.6.0")
    pins.hold(environment, check_mode=False)
    assert (environment / pins.CONSTRAINTS).read_text() == "torch==2.6.0+shorttail\n"
    assert "libtorch ==2.6.0 cpu_shorttail\n" in (environment / "conda-meta/pinned").read_text()
