"""Builds runtime/tests with the sanitizers, and runs each of its tests."""

import functools
import re
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]


def names_in(*patterns):
    sources = sorted(path for each in patterns for path in (PROJECT / "runtime/tests").glob(each))
    return [
        name
        for source in sources
        for name in re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)
    ]


@functools.cache
def built_with(sanitizers):
    out = PROJECT / ".tools/dev/sources" / sanitizers.replace(",", "-")
    options = [
        "-DOPTIREDUCE_TESTS=ON",
        f"-DOPTIREDUCE_SANITIZE={sanitizers}",
        "-DCMAKE_BUILD_TYPE=Debug",
    ]
    subprocess.run(
        ["cmake", "-S", PROJECT / "runtime", "-B", out, "-G", "Ninja", *options], check=True
    )
    subprocess.run(["cmake", "--build", out], check=True)
    return out / "native_tests"


@pytest.mark.parametrize(
    ("sanitizers", "name"),
    [("address,undefined", name) for name in names_in("*_test.cc")]
    + [("thread", name) for name in names_in("engine_test.cc", "relay_test.cc", "stripes_test.cc")],
)
def test_native(sanitizers, name):
    # Older sanitizer runtimes crash under the address randomisation of newer kernels.
    command = ["setarch", "--addr-no-randomize", built_with(sanitizers), name]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
