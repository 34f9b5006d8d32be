import io
import tarfile

import pytest

from module_utils.bundle import needs
from module_utils.core.files import sha256_of
from module_utils.core.refusal import Refusal
from module_utils.system import archive, offline
from tests.unit import readings

NAMES = [
    "conda/noarch/a-1-0.conda",
    "packages/debian-12/Packages",
    "packages/debian-13/Packages",
    "sources/dpdk-1",
]


@pytest.fixture
def bundle(tmp_path):
    (tmp_path / "content").write_text("x" * 2000)
    archive.write(tmp_path / "bundle.tar", dict.fromkeys(NAMES, tmp_path / "content"))
    return tmp_path / "bundle.tar"


def repacked(bundle, changes):
    with tarfile.open(bundle) as old:
        members = {each.name: old.extractfile(each).read() for each in old}
    with tarfile.open(bundle, "w:gz") as new:
        for name, content in {**members, **changes}.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(content or b"")
            if content is not None:
                new.addfile(member, io.BytesIO(content))
    return bundle


def test_a_bundle_may_be_packed_again(bundle):
    assert list(archive.check(repacked(bundle, {}))) == NAMES


def test_every_missing_altered_or_added_file_is_named(bundle):
    with pytest.raises(Refusal) as refusal:
        archive.check(
            repacked(bundle, {NAMES[0]: None, NAMES[1]: None, NAMES[3]: b"y", "../x": b""})
        )
    assert (
        f"missing: {NAMES[0]}, {NAMES[1]}; altered: {NAMES[3]}; not in its manifest: ../x"
        in refusal.value.cause
    )


@pytest.mark.parametrize(
    ("length", "words"),
    [(0, "is no bundle"), (600, "is no bundle"), (9000, "missing: .*sources/dpdk-1")],
)
def test_a_bundle_that_was_cut_short(bundle, length, words):
    bundle.write_bytes(bundle.read_bytes()[:length])
    with pytest.raises(Refusal, match=words):
        archive.check(bundle)


def test_a_node_takes_only_its_own_systems_packages(bundle, tmp_path):
    place = tmp_path / "copy"
    with pytest.raises(Refusal, match="arrived with"):
        offline.unpack(bundle, place, "0", "debian 12")
    offline.unpack(bundle, place, sha256_of(bundle), "debian 12")
    assert offline.has(place, sha256_of(bundle)) and [
        each.name for each in (place / "packages").iterdir()
    ] == ["debian-12"]


def test_a_bundle_asks_for_all_that_any_role_installs():
    wanted = needs.requests(readings.plan(readings.node(1))["hosts"]["node1"])[-1]["support"]
    assert {"rdma-core", "perftest", "g++", "ethtool", "ca-certificates"} <= set(wanted)


def test_a_bundle_for_another_inventory_is_refused_with_all_that_it_lacks():
    plans = readings.plan(readings.node(1))["hosts"]
    hashes = {
        f"conda/{name}": digest
        for name, digest in needs.conda_packages(plans.values(), readings.PROJECT).items()
    }
    hashes.update(
        dict.fromkeys(
            [*(f"sources/{each}" for each in needs.sources(plans.values())), NAMES[1]], ""
        )
    )
    needs.check(hashes, plans, readings.PROJECT)
    other = readings.plan(
        readings.node(1, system="debian 13", settings={"optireduce_pytorch": "source"})
    )["hosts"]
    with pytest.raises(
        Refusal, match=r"sources/pytorch-.*packages/debian-13/Packages.*conda/linux-64/python-3\.13"
    ):
        needs.check(hashes, other, readings.PROJECT)
