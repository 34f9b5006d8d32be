"""The shell scripts that compile DPDK and the runtime.

Each runs in a directory that holds `inputs.tar`, leaves `release.tar.gz` there, and can be run
again after an interruption. `@PREFIX@` stands for the release's directory, which depends on the
script's own hash.
"""

from __future__ import annotations

from shlex import quote

PREFIX = "@PREFIX@"
DPDK_INPUTS = ["files/patches/dpdk"]
RUNTIME_INPUTS = [
    "files/patches/gloo",
    "runtime/CMakeLists.txt",
    "runtime/cmake",
    "runtime/exports.map",
    "runtime/src",
    "runtime/python",
]


def unpack_and_patch(name: str) -> str:
    """Leaves the patched sources in ./<name>. Some archives have a top directory, some none."""
    return f"""\
if [ ! -d {name} ]; then
  rm -rf unpacked && mkdir unpacked
  tar --extract --no-same-owner --file source --directory unpacked
  set -- unpacked/*
  if [ $# = 1 ]; then top=$1; else top=unpacked; fi
  for change in files/patches/{name}/*.patch; do
    patch --batch --forward --fuzz=0 --strip=1 --directory "$top" < "$change"
  done
  mv "$top" {name}
fi
"""


def _script(name: str, steps: str) -> str:
    return f"""\
set -eu
umask 022
prefix={PREFIX}
tar --extract --no-same-owner --file inputs.tar
{unpack_and_patch(name)}{steps}\
rm -rf stage
DESTDIR="$PWD/stage" ninja -C out install
find stage -type f \\( -name '*.so*' -o -name 'dpdk-testpmd' \\) -exec strip --strip-debug {{}} +
rm -rf "stage$prefix"/lib/*.a "stage$prefix/share/dpdk/examples"
tar --create --gzip --file release.tar.gz --directory "stage$prefix" .
"""


def dpdk(cpu: str, drivers: list[str], libraries: list[str]) -> str:
    wanted = " ".join(map(quote, drivers))
    return _script(
        "dpdk",
        f"""\
if [ ! -f configured ]; then
  rm -rf out
  printf '%s\\n' {wanted} > wanted
  unwanted=$(cd dpdk/drivers && ls -d */*/ | sed 's,/$,,' | grep -vxFf ../../wanted | paste -sd,)
  LDFLAGS="-Wl,-rpath,$prefix/lib" meson setup out dpdk --prefix="$prefix" --libdir=lib \\
    --default-library=shared -Dmachine={quote(cpu)} -Dmax_numa_nodes=32 -Dtests=false \\
    -Denable_apps=test-pmd -Denable_libs={quote(",".join(libraries))} -Ddisable_drivers="$unwanted"
  touch configured
fi
# Meson drops a driver without complaint when its headers are missing.
for driver in {wanted}; do
  grep -q "librte_$(echo "$driver" | tr / _).so" out/build.ninja ||
    {{ echo "error: DPDK's $driver driver cannot be built here"; rm configured; exit 1; }}
done
# One file of mlx5 takes longer than all the rest. With Ninja's two extra jobs it would share a core.
ninja -C out -j "$(nproc)"
""",
    )


def runtime(dpdk_directory: str, as_libgloo: bool) -> str:
    libgloo = "ON" if as_libgloo else "OFF"
    return _script(
        "gloo",
        f"""\
PKG_CONFIG_PATH={quote(dpdk_directory)}/lib/pkgconfig cmake -S runtime -B out -G Ninja \\
  -DGLOO_SOURCE_DIR="$PWD/gloo" -DOPTIREDUCE_DPDK=ON -DOPTIREDUCE_LIBGLOO={libgloo} \\
  -DCMAKE_INSTALL_PREFIX="$prefix"
ninja -C out
""",
    )
