"""The shell script that compiles PyTorch against the patched Gloo. recipes.py has the conventions.

It finds the locked compiler and libraries in ./tools, and the operator's patches in ./patches.
"""

from __future__ import annotations

from shlex import quote

from .recipes import PREFIX

TOOLS_LOCK = "files/conda/source-tools.lock"
INPUTS = ["files/patches/pytorch", "files/patches/gloo", "files/pytorch", TOOLS_LOCK]
GIB_A_JOB = 3
_INSTALLED = "GLOO SLEEF PYBIND11 EIGEN_INSTALL FP16"
_LEFT_OUT = """CUDA ROCM XPU NCCL MPI NUMA ITT KINETO TENSORPIPE MKLDNN FBGEMM NNPACK XNNPACK
  PYTORCH_QNNPACK CCACHE"""


def _unpack(submodules: dict[str, str]) -> str:
    others = "".join(
        f"  unpack source-{name} {quote(landmark)} tree/third_party/{name}\n"
        for name, landmark in sorted(submodules.items())
    )
    return f"""\
# Archives differ in what lies above the project, so a file of its own shows where it is.
unpack() {{
  rm -rf unpacked "$3" && mkdir -p unpacked "$(dirname "$3")"
  tar --extract --no-same-owner --file "$1" --directory unpacked
  found=$(find unpacked -type f -path "*/$2" | head -n 1)
  [ -n "$found" ] || {{ echo "error: $1 holds no $2"; exit 1; }}
  mv "${{found%/"$2"}}" "$3"
}}
if [ ! -d pytorch ]; then
  unpack source torchgen/gen_lazy_tensor.py tree
{others}\
  # CMake wants these to exist. What is used of them is in the tools.
  mkdir -p tree/third_party/cpp-httplib tree/third_party/opentelemetry-cpp/api/include
  for change in files/patches/pytorch/*.patch patches/*/*; do
    [ -f "$change" ] || continue
    patch --batch --forward --fuzz=0 --strip=1 --directory tree < "$change" > patch.log 2>&1 ||
      {{ printf 'error: the patch %s does not apply\\n' "${{change##*/}}"; cat patch.log; exit 1; }}
  done
  mv tree pytorch
fi
"""


def script(version: str, submodules: dict[str, str], runtime: str, environment: str) -> str:
    """`runtime` is the link, not the release behind it: a new runtime needs no new PyTorch."""
    return f"""\
set -eu
umask 022
prefix={PREFIX}
runtime={quote(runtime)}
environment={quote(environment)}
tools=$(readlink -f tools)
tar --extract --no-same-owner --file inputs.tar
{_unpack(submodules)}\

export PATH="$tools/bin:$PATH" CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++
export CMAKE_PREFIX_PATH="$runtime;$tools" CFLAGS="-isystem $tools/include"
export CXXFLAGS="$CFLAGS -w"
# The patched Gloo is built on this system's C library, which is newer than the compiler's.
export LDFLAGS="-L$tools/lib -Wl,-rpath-link,$tools/lib -Wl,--allow-shlib-undefined"
export PYTORCH_BUILD_VERSION={quote(version)}+shorttail PYTORCH_BUILD_NUMBER=1
export BLAS=OpenBLAS BUILD_TEST=0 BUILD_CUSTOM_PROTOBUF=0 _GLIBCXX_USE_CXX11_ABI=1
export USE_DISTRIBUTED=1 USE_GLOO=1
export USE_SYSTEM_LIBS=OFF # any value at all keeps setup.py from fetching submodules
for part in {_INSTALLED}; do export "USE_SYSTEM_$part=1"; done
for part in {" ".join(_LEFT_OUT.split())}; do export "USE_$part=0"; done
MAX_JOBS=$(awk -v cores="$(nproc)" '/^MemAvailable/ {{ jobs = int($2 / 1048576 / {GIB_A_JOB})
  print (jobs < 1 ? 1 : jobs > cores ? cores : jobs) }}' /proc/meminfo)
export MAX_JOBS
rm -rf wheel stage
(cd pytorch && python setup.py bdist_wheel --dist-dir ../wheel)

python -m pip install --isolated --no-index --no-deps --root-user-action=ignore \\
  --target stage/python wheel/torch-*.whl
rm -rf stage/python/bin stage/python/torch-*.dist-info/direct_url.json
# Protobuf has no stable interface, so the nodes' environment is not asked to hold this one.
cp -L "$tools"/lib/libprotobuf.so.?? stage/python/torch/lib/
find stage -type f \\( -name '*.so' -o -name '*.so.*' -o -name torch_shm_manager \\) > binaries
while read -r binary; do
  patchelf --force-rpath --set-rpath \\
    "$prefix/python/torch/lib:$runtime/lib:$environment/lib" "$binary"
done < binaries

LD_LIBRARY_PATH="$PWD/stage/python/torch/lib" PYTHONPATH="$PWD/stage/python:$runtime/python" \\
  python files/pytorch/self_test.py
tar --create --gzip --file release.tar.gz --directory stage .
"""
