"""Reading package tools and keys, and judging what a request would do."""

import platform
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.stand_ins.repository import Signer
from module_utils.core.refusal import Refusal
from module_utils.model.plan import empty_request
from module_utils.packages import apt, apt_sources, dnf, dnf_sources, keys, removal, transactions
from module_utils.packages.apt_sources import Source
from module_utils.packages.model import Changes
from module_utils.system.ledger import Ledger

NAMES = st.from_regex(r"[a-z][a-z0-9+.-]{1,40}[a-z0-9]", fullmatch=True)
VERSIONS = st.from_regex(r"([1-9]:)?[0-9][0-9a-z.~+]{0,12}-[0-9]", fullmatch=True)
KEY = "/usr/share/keyrings/debian-archive-keyring.gpg"


@given(st.dictionaries(NAMES, VERSIONS), st.lists(NAMES), st.booleans())
def test_apts_simulation_is_read(install, remove, upgrading):
    lines = [f"Remv {name} [1.0]" for name in remove] + ["W: a warning in between"]
    lines += [
        f"Inst {name} {'[0.1] ' if upgrading else ''}({version} Debian:12/stable [amd64]) []"
        for name, version in install.items()
    ]
    assert apt.parse_simulation("\n".join([*lines, "Conf a (1 x)"])) == Changes(install, remove)


@given(st.dictionaries(NAMES, VERSIONS, min_size=1), st.sampled_from([" ", "\n          "]))
def test_dnfs_table_is_read_however_it_wraps(install, gap):
    rows = "".join(
        f" {name}{gap}x86_64  {version}  repo  1 k\n" for name, version in install.items()
    )
    table = f" Package Arch Version\n===\nInstalling dependencies:\n{rows}     replacing  OLD.noarch 1-1\nRemoving dependent packages:\n GONE noarch 1-1 @repo 1 k\n\nTransaction Summary\n"
    assert dnf.parse_simulation(table) == Changes(install, ["OLD", "GONE"])


def test_sources_are_read_in_both_forms():
    listed = f"# deb http://old.example/ a b\r\ndeb [arch=amd64 signed-by={KEY}] http://m.example/debian/ bookworm main contrib # c\r\ndeb-src http://m.example/debian bookworm main\n"
    stanzas = f"Types: deb deb-src\n# note\nURIs: http://m.example/debian\nSuites: bookworm\nComponents: main\n contrib\nSigned-By: {KEY}\n\nTypes: deb\nEnabled: no\nURIs: http://x.example\nSuites: a\n"
    wanted = [Source("http://m.example/debian", "bookworm", ("main", "contrib"), KEY)]
    assert (
        list(apt_sources.parse_list(listed)) == list(apt_sources.parse_stanzas(stanzas)) == wanted
    )
    assert list(apt_sources.parse_stanzas(apt_sources.stanza(wanted[0]))) == wanted


def test_components_come_from_the_nodes_own_mirror_under_its_own_key():
    sources = [
        Source("http://m.example/debian", "bookworm", ("main",), KEY),
        Source("http://m.example/debian", "bookworm", ("contrib",), KEY),
        Source("http://m.example/debian", "bookworm-backports", ("main",), KEY),
        Source("http://other.example", "bookworm", ("main",), "/etc/apt/keyrings/other.gpg"),
    ]
    further = apt_sources.further_components(sources, "bookworm", ["contrib", "non-free"])
    assert further == [Source("http://m.example/debian", "bookworm", ("non-free",), KEY)]


DRIVER = {
    **empty_request("cuda-driver"),
    "together": {
        "names": ["*nvidia*", "libcuda1"],
        "version": "580",
        "any_version": ["nvidia-modprobe"],
    },
    "forbidden": ["mlnx-fw-updater"],
    "replaces": ["*nvidia*"],
}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            Changes({"nvidia-open": "580.65.06-1", "libcuda1": "3:590.44.01-1"}),
            "not one whole driver 580",
        ),
        (
            Changes({"nvidia-open": "580.65.06-1", "libcuda1": "580.95.05-1"}),
            "not one whole driver 580",
        ),
        (Changes({"nvidia-open": "590.44.01-1"}), "not one whole driver 580"),
        (Changes({"mlnx-fw-updater": "1"}), "would also bring mlnx-fw-updater"),
        (Changes({}, ["openmpi-bin", "nvidia-old"]), "would remove openmpi-bin."),
        *(
            (Changes({name: "1"}), f"would install a kernel .{name} 1")
            for name in (
                *("kernel-core", "kernel-64k-core", "kernel", "kernel-uek-core"),
                *("linux-image-6.8.0-90-generic", "linux-image-6.1.0-41-amd64-unsigned"),
            )
        ),
        (Changes({"dkms": "3"}), "dkms, which someone has put on hold"),
    ],
)
def test_a_request_that_would_do_more_than_was_asked_is_refused(changes, words):
    with pytest.raises(Refusal, match=words):
        transactions.judge(DRIVER, changes, ["dkms"])


def test_helpers_of_other_versions_are_no_part_of_the_driver():
    install = {
        "nvidia-open": "580.65.06-1",
        "nvidia-modprobe": "570.1-1",
        "libnvidia-egl-wayland1": "1:1.1.13-1",
    }
    assert transactions.judge(DRIVER, Changes(install, ["nvidia-old"]), []) is None


def test_headers_are_no_kernel_and_nor_is_the_package_of_the_one_that_runs():
    names = ["kernel-headers", "kernel-devel", "kernel-64k-devel-matched", "kernel-mft-dkms"]
    install = dict.fromkeys(
        [*names, "linux-headers-generic", "linux-image-6.12.48+deb13-amd64"], "1"
    )
    assert transactions.judge(DRIVER, Changes(install), [], ["6.12.48+deb13-amd64"]) is None


@pytest.fixture(scope="module")
def signer(tmp_path_factory):
    if not shutil.which("gpg-agent"):
        pytest.skip("gpg is not installed")
    made = Signer(tmp_path_factory.mktemp("gpg"))
    yield made
    made.close()


def test_a_fingerprint_is_gpgs_and_every_key_in_the_file_must_be_pinned(signer, tmp_path):
    path = tmp_path / "key.pub"
    path.write_bytes(signer.public_key.replace("\n", "\r\n").encode())
    repository = {"key": path.as_uri(), "fingerprints": [signer.fingerprint]}
    assert keys.fingerprints(keys.fetch(repository)) == [signer.fingerprint]
    dearmoured = subprocess.check_output(
        ["gpg", "--homedir", tmp_path, "--dearmor"], input=signer.public_key.encode()
    )
    assert keys.dearmour(signer.public_key) == dearmoured
    with pytest.raises(Refusal, match=f"has the fingerprint {signer.fingerprint}, not AB"):
        keys.fetch({**repository, "fingerprints": ["AB"]})
    path.write_text("<html>Sign in to the proxy</html>")
    with pytest.raises(Refusal, match="is no OpenPGP key"):
        keys.fetch(repository)


def test_a_binary_key_is_armoured_as_gpg_would(signer, tmp_path):
    (tmp_path / "key.gpg").write_bytes(signer.binary_key)
    repository = {"key": (tmp_path / "key.gpg").as_uri(), "fingerprints": [signer.fingerprint]}
    assert keys.fetch(repository) == signer.public_key


def test_a_key_over_plain_http_needs_a_fingerprint():
    with pytest.raises(Refusal, match="Nothing vouches"):
        keys.fetch({"key": "http://127.0.0.1:1/key", "fingerprints": []})


@given(st.text("ABCDabcd0189+/=\n"))
def test_a_damaged_key_is_no_key_and_no_crash(body):
    found = keys.fingerprints(f"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n{body}\n-----END")
    assert all(len(each) == 40 for each in found)


class Behind(dnf.Dnf):
    """Rocky 9.3 with today's repositories, where kernel-devel brings the newest OpenSSL."""

    def __init__(self, openssl="1:3.5.1-4.el9_7", openssh="8.7p1-46.el9", held=()):
        super().__init__()
        self.offers = {"kernel-devel": "5.14.0-362.el9", "openssl-libs": openssl}
        self.offers["openssh-server"] = openssh
        self.has = {"openssl-libs": "1:3.0.7-24.el9", "openssh-server": "8.7p1-34.el9"}
        self.holds = list(held)

    def refresh(self, request):
        pass

    def installed(self):
        return self.has

    def missing(self, names):
        return names

    def available(self, name, within=None):
        return [self.offers[name]] if self.offers[name] else []

    def held(self):
        return self.holds

    def hold(self, names, on):
        self.holds += names

    def apply(self, request, wanted, remove):
        self.has = {**self.has, **wanted}

    def simulate(self, request, wanted, remove):
        return Changes({name: self.offers[name] for name in (*wanted, "openssl-libs")})


def resolved(tool, tmp_path):
    request = {**empty_request("rdma"), "support": ["kernel-devel"]}
    return transactions.resolve(tool, Ledger(root=tmp_path), request)


def test_openssh_moves_with_a_new_series_of_openssl(tmp_path):
    wanted, changes, _ = resolved(Behind(), tmp_path)
    assert wanted["openssh-server"] == changes.install["openssh-server"] == "8.7p1-46.el9"
    assert resolved(Behind(openssl="1:3.0.9-1.el9"), tmp_path)[0] == {"kernel-devel": ""}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"openssh": ""}, "OpenSSL to 3.5.1, which may stop SSH"),
        ({"openssh": "8.7p1-34.el9"}, "no newer openssh-server"),
        ({"held": ["openssh-server"]}, "openssh-server, which someone has put on hold"),
    ],
)
def test_openssl_does_not_move_if_openssh_cannot(changes, words, tmp_path):
    with pytest.raises(Refusal, match=words):
        resolved(Behind(**changes), tmp_path)


def test_an_uninstall_that_moves_openssl_moves_openssh_too():
    tool = Behind()
    removal.restore(tool, {"openssl-libs": "1:3.0.7-20.el9"}, exactly=False)
    assert tool.has == {name: tool.offers[name] for name in ("openssl-libs", "openssh-server")}


def test_the_headers_of_nvidias_own_kernel_are_not_held_with_its_driver(tmp_path):
    tool, ledger = Behind(), Ledger(root=tmp_path)
    driver = ["libnvidia-compute-580", "nvidia-open"]
    headers = ["linux-headers-nvidia-64k", "linux-nvidia-headers-6.8.0-1040"]
    tool.has = dict.fromkeys(driver + headers, "1")
    transactions.account_for(ledger, {}, list(tool.has))
    transactions.hold(tool, ledger, {**DRIVER, "hold": ["*nvidia*"]}, [])
    assert tool.held() == driver


@pytest.mark.parametrize("written", ["rhel$releasever/$basearch", "rhel${releasever}/${basearch}/"])
def test_a_sites_repository_is_known_through_dnfs_variables(written, tmp_path):
    (directory := tmp_path / dnf_sources.DIRECTORY).mkdir(parents=True)
    (tmp_path / "etc/os-release").write_text('ID="rocky"\nVERSION_ID="9.4"\n')
    (directory / "site.repo").write_text(f"[gpu]\nbaseurl=https://m.example/$token/{written}\n")
    found = dnf_sources.in_use([], directory, tmp_path)
    assert found == {"gpu": f"https://m.example/$token/rhel9/{platform.machine()}"}
