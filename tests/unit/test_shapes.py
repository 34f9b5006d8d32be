"""The checker of JSON data, and that the real data has the shapes that the model declares."""

import copy
import functools

import pytest
import yaml

from module_utils.core.refusal import Refusal
from module_utils.core.shapes import checked
from module_utils.model.version_table import VersionTable
from tests.unit.readings import PROJECT

TABLE = yaml.safe_load((PROJECT / "files/versions.yml").read_text())


def test_the_version_table_has_its_shape_and_no_other_key():
    assert checked(VersionTable, TABLE, "The table", closed=True) is TABLE


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["hadamard", "driver"], True, "True for hadamard.driver. Make it a whole number"),
        (["dpdk", "drivers", 1], 3, "3 for dpdk.drivers.1. Make it text, in quotes"),
        (["systems", "debian 12", "family"], "apk", "for systems.debian 12.family. Use deb or rpm"),
        (["cuda", "toolkits", "14.0"], {"gcc": 15}, "cuda.toolkits.14.0 without driver"),
        (["cuda", "lable"], "", "cuda.lable, which is unknown. Use label"),
        (["sources"], None, "None for sources. Make it a mapping"),
    ],
)
def test_a_wrong_field_is_named_by_its_path(path, value, message):
    table = copy.deepcopy(TABLE)
    functools.reduce(lambda inner, key: inner[key], path[:-1], table)[path[-1]] = value
    with pytest.raises(Refusal, match=message):
        checked(VersionTable, table, "The table", closed=True)
