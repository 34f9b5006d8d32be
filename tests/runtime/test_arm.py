"""Cross-compiles for 64-bit Arm, and runs the result under qemu-user. `make test-arm` runs these."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lab.host import DEBIAN_KEYRING, as_root
from module_utils.builds import conda, mirrors, sources
from module_utils.builds.cache import CachedBuild
from module_utils.rdma import verbs
from tests.runtime.test_native import names_in
from tests.unit import readings

pytestmark = [pytest.mark.slow, pytest.mark.arm, pytest.mark.timeout(2400)]
PROJECT = Path(__file__).resolve().parents[2]
WORK = PROJECT / ".tools/dev/arm"
TRIPLET = "aarch64-linux-gnu"
CROSS = [
    f"-DCMAKE_{name}_COMPILER={TRIPLET}-{tool}" for name, tool in (("C", "gcc"), ("CXX", "g++"))
]
CROSS += ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


def emulated(*command, root=f"/usr/{TRIPLET}", cpu="neoverse-n1", **options):
    """With pages of 64 KiB, as Grace's kernels have."""
    return run("qemu-aarch64", "-cpu", cpu, "-p", "65536", "-L", root, *command, **options)


def built(name, targets, *options):
    out = WORK / name
    run("cmake", "-S", PROJECT / "runtime/tests/bits", "-B", out, "-G", "Ninja", *options)
    run("cmake", "--build", out, "--target", *targets)
    return out


@pytest.fixture(scope="module")
def for_arm():
    return built("tests", ["digests", "native_tests"], "-DOPTIREDUCE_TESTS=ON", *CROSS)


@pytest.mark.parametrize("name", names_in("*_test.cc"))
def test_native(for_arm, name):
    if name == "small_socket_buffers_are_made_up_for_by_one_for_each_sender":
        pytest.skip("qemu-user does not pass SO_ATTACH_REUSEPORT_CBPF on to the kernel")
    emulated(for_arm / "runtime/native_tests", name)


def test_sums_and_transforms_have_this_processors_bits(for_arm):
    def by_kernel(output):
        found = {}
        for name, _, rest in (line.partition(" ") for line in output.splitlines()):
            found.setdefault(name, []).append(rest)
        return found

    here = by_kernel(run(built("host", ["digests"]) / "digests"))
    # The oldest 64-bit core, so an instruction beyond the baseline would end it.
    there = by_kernel(emulated(for_arm / "digests", cpu="cortex-a53"))
    assert there.pop("sum") == here.pop("sum")
    assert set(there) == {"neon", "portable"}
    for lines in (*there.values(), *here.values()):
        assert lines == here["portable"]


def test_the_sums_are_in_neon_and_never_fused(for_arm):
    code = run(f"{TRIPLET}-objdump", "--disassemble", next(for_arm.rglob("elements.cc.o")))
    assert all(re.search(each, code) for each in (r"fadd\tv\d+\.4s", r"fadd\tv\d+\.2d", "fcvtl2"))
    assert not re.search(r"\t(fmla|fmadd)\t", code)


@pytest.fixture(scope="module")
def sysroot():
    """Debian's libraries for Arm, unpacked."""
    root = WORK / "sysroot"
    if not root.exists():
        wanted = "libc6-dev,libstdc++6,libnuma-dev,libibverbs-dev,libbpf-dev,libxdp-dev"
        options = ["--variant=extract", "--architectures=arm64", f"--keyring={DEBIAN_KEYRING}"]
        partial, places = root.with_suffix(".partial"), mirrors.debian_mirrors()[:1]
        WORK.mkdir(parents=True, exist_ok=True)
        as_root("rm", "-rf", "--one-file-system", str(partial))
        options += [f"--include={wanted}", "bookworm", str(partial), *places]
        as_root("mmdebstrap", *options, seconds=900)
        as_root("chown", "-R", f"{os.getuid()}:{os.getgid()}", str(partial))
        for link in filter(Path.is_symlink, list(partial.glob(f"**/{TRIPLET}/*.so"))):
            if (target := str(link.readlink())).startswith("/"):
                link.unlink()
                link.symlink_to(f"{root}{target}")
        for listed in partial.glob(f"usr/lib/{TRIPLET}/pkgconfig/libnl*.pc"):
            listed.write_text(listed.read_text().replace("prefix=/usr", f"prefix={root}/usr"))
        # libc.so names its parts by absolute paths, and the compiler has its own.
        for name in ("libc.so", "libc.a"):
            (partial / f"usr/lib/{TRIPLET}/{name}").unlink()
        partial.rename(root)
    return root


def test_the_probe_has_the_layout_of_verbs_on_arm(sysroot):
    fields = {
        **{"state": "qp_state", "access": "qp_access_flags", "port": "port_num"},
        **{"route": "ah_attr", "retries": "retry_cnt", "rnr_retries": "rnr_retry"},
        **{"receive_psn": "rq_psn", "send_psn": "sq_psn", "peer": "dest_qp_num"},
        **{"reads_out": "max_rd_atomic", "reads_in": "max_dest_rd_atomic"},
        "rnr_timer": "min_rnr_timer",
    }
    calls = zip(("poll_cq", "post_send", "post_recv"), verbs._FAST_CALLS, strict=True)
    places = [("qp_attr", fields.get(n, n), at) for n, (_, at, _) in verbs._ATTRIBUTES.items()]
    places += [("context", f"ops.{name}", 8 + 8 * at) for name, at in calls]
    places += [("mr", "lkey", 36), ("mr", "rkey", 40), ("qp", "qp_num", 52)]
    places += [("wc", "byte_len", 20), ("port_attr", "active_mtu", 8), ("ah_attr", "sl", 26)]
    places += [("send_wr", "wr.ud.remote_qkey", 52), ("qp_init_attr", "sq_sig_all", 56)]
    claims = [f"offsetof(struct ibv_{name}, {field}) == {at}" for name, field, at in places]
    claims += [f"sizeof(struct ibv_wc) == {verbs._COMPLETION.size}"]
    claims += ["sizeof(struct ibv_send_wr) <= 128", "sizeof(struct ibv_qp_attr) <= 256"]
    source = "#include <infiniband/verbs.h>\n"
    source += "".join(f'_Static_assert({each}, "{each}");\n' for each in claims)
    run(f"{TRIPLET}-gcc", f"-I{sysroot}/usr/include", "-fsyntax-only", "-xc", "-", input=source)


@pytest.fixture(scope="module")
def cross_tools(sysroot):
    """The recipes stay as an Arm node runs them. These make their tools compile for it."""
    folder, libraries = WORK / "bin", [f"{sysroot}{top}/lib/{TRIPLET}" for top in ("/usr", "")]
    flags = [f"-idirafter {sysroot}/usr/include"]
    flags += [f"-L{each} -Wl,-rpath-link,{each}" for each in libraries]
    (WORK / "cross.ini").write_text(
        "[binaries]\n"
        + "".join(
            f"{name} = '{folder}/{TRIPLET}-{tool}'\n"
            for name, tool in (("c", "gcc"), ("cpp", "g++"))
        )
        + f"ar = '{TRIPLET}-gcc-ar'\nstrip = '{TRIPLET}-strip'\npkgconfig = 'pkg-config'\n"
        "[host_machine]\nsystem = 'linux'\ncpu_family = 'aarch64'\ncpu = 'armv8-a'\nendian = 'little'\n"
    )
    wrappers = {
        "meson": f'{shutil.which("meson")} "$@" --cross-file={WORK}/cross.ini',
        "cmake": f'{shutil.which("cmake")} "$@" {" ".join(CROSS)}',
        "strip": f'{TRIPLET}-strip "$@"',
    }
    for name in (f"{TRIPLET}-gcc", f"{TRIPLET}-g++"):
        wrappers[name] = f'{shutil.which(name)} "$@" {" ".join(flags)}'
    folder.mkdir(exist_ok=True)
    for name, line in wrappers.items():
        (folder / name).write_text(f"#!/bin/sh\nexec {line}\n")
        (folder / name).chmod(0o755)
    path = f"{folder}:{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "PKG_CONFIG_LIBDIR": f"{libraries[0]}/pkgconfig"}


@pytest.fixture(scope="module")
def releases(cross_tools):
    """DPDK and the runtime, by the plan for a Grace node."""
    settings = {"shorttail_prefix": str(WORK / "prefix")}
    node = readings.node(1, settings=settings, **readings.GRACE)
    planned, found = readings.plan(node, parts=["dpdk"])["hosts"]["node1"]["releases"], {}
    for name in ("dpdk", "runtime"):
        release, folder = planned[name], WORK / f"build-{name}-{planned[name]['key']}"
        pin = release["source_name"], release["source"]
        packed = CachedBuild(WORK, name)
        source = sources.fetch(*pin, PROJECT / "build/cache", mirrors.debian_mirrors())[0]
        packed.pack_inputs(source, PROJECT, release["inputs"])
        found[name] = Path(release["directory"])
        for each in (folder, found[name]):
            each.mkdir(parents=True, exist_ok=True)
        packed.inputs.replace(folder / "inputs.tar")
        run("sh", "-c", release["script"], cwd=folder, env=cross_tools)
        run("tar", "--extract", "--file", folder / "release.tar.gz", "--directory", found[name])
    return found


def test_dpdk_is_built_for_the_baseline_with_every_driver(releases):
    flags = (releases["dpdk"] / "lib/pkgconfig/libdpdk-libs.pc").read_text()
    assert re.findall(r"-m(?:arch|cpu)=\S+", flags) == ["-march=armv8-a+crc"]
    for driver in readings.TABLE["dpdk"]["drivers"]:
        assert (releases["dpdk"] / f"lib/librte_{driver.replace('/', '_')}.so").exists()


def test_dpdk_forwards_packets_on_64k_pages(releases, sysroot):
    command = [releases["dpdk"] / "bin/dpdk-testpmd", "--lcores=(0,1)@0", "--no-huge", "-m", "256"]
    command += ["--no-pci", "--no-shconf", "--no-telemetry", "--vdev=net_ring0", "--"]
    command += ["--total-num-mbufs=4096", "--no-mlockall", "--tx-first"]
    said = emulated(*command, root=sysroot, input="\n")
    assert int(re.findall(r"RX-packets: (\d+)", said)[-1]) > 0


def test_the_runtime_loads_with_all_that_it_needs(releases, sysroot, tmp_path):
    library = releases["runtime"] / "python/optireduce/liboptireduce.so"
    source = "#include <dlfcn.h>\nint main(int n, char** v) { return !dlopen(v[1], RTLD_NOW); }"
    run(f"{TRIPLET}-gcc", "-xc", "-", "-o", tmp_path / "load", input=source)
    emulated(tmp_path / "load", library, root=sysroot)
    assert "librte_eal" in run(f"{TRIPLET}-objdump", "--private-headers", library)


def test_the_locked_python_loads_verbs_and_reads_the_nodes_facts(sysroot, tmp_path):
    """Only what that Python does itself is on Arm. The programs that it starts are this machine's."""
    pins, cache = readings.TABLE["sources"], PROJECT / "build/cache"
    own, arms = (
        sources.fetch("micromamba", pins[n], cache, [])[0]
        for n in ("micromamba", "micromamba_aarch64")
    )
    for each in (own, arms):
        each.chmod(0o755)
    assert emulated(arms, "--version", root=sysroot).strip() == pins["micromamba"]["version"]
    lock = (PROJECT / readings.TABLE["processors"]["aarch64"]["python_lock"]).read_text()
    conda.create(str(own), lock, tmp_path / "python", tmp_path / "scratch", tmp_path / "log")
    script = """from module_utils.node import facts
from module_utils.rdma import verbs
verbs._library()
found = facts.gather("/opt/shorttail", "/var/cache/shorttail", [])
print(found["architecture"], found["page_kib"])"""
    said = emulated(tmp_path / "python/bin/python", "-B", "-c", script, root=sysroot, cwd=PROJECT)
    assert said.split() == ["aarch64", "64"]
