"""The checker of JSON data, and that the real data has the shapes that the model declares."""

import copy
import functools
import json
import re
import typing

import pytest

from module_utils.core.refusal import Refusal
from module_utils.core.shapes import checked
from module_utils.model.facts import Facts
from module_utils.model.plan import BasePlan, Plan
from module_utils.model.version_table import VersionTable
from module_utils.node import facts
from tests.unit.readings import TABLE, connectx, gpus, node, plan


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


def test_this_machines_facts_have_their_shape(tmp_path):
    found = json.loads(json.dumps(facts.gather(str(tmp_path), str(tmp_path), ["nobody here"])))
    assert checked(Facts, found, "Its discovery", closed=True)["unknown_users"] == ["nobody here"]
    found["disks"]["work"]["free_mib"] = "plenty"
    with pytest.raises(Refusal, match=r"Its discovery has 'plenty' for disks\.work\.free_mib"):
        checked(Facts, found, "Its discovery")


@pytest.mark.parametrize(
    ("shape", "parts"), [(Plan, ["rdma", "cuda", "qos"]), (BasePlan, ["cuda"])]
)
def test_a_plan_has_its_shape_and_leaves_the_readings_as_they_were(shape, parts):
    nodes = [node(each, fabric=connectx(), gpus=gpus("2330")) for each in (1, 2)]
    before = copy.deepcopy((nodes, TABLE))
    planned = json.loads(json.dumps(plan(*nodes, parts=parts)["hosts"]["node2"]))
    assert checked(shape, planned, "The plan", closed=True)["drivers"]["requests"]
    assert (nodes, TABLE) == before


def has_path(shape, path):
    if not path or typing.get_origin(shape) is dict:
        return not path[1:] or has_path(typing.get_args(shape)[1], path[1:])
    if typing.is_typeddict(shape):
        fields = typing.get_type_hints(shape)
        return path[0] in fields and has_path(fields[path[0]], path[1:])
    return any(has_path(member, path) for member in typing.get_args(shape))


def test_the_roles_read_only_what_a_plan_has(project):
    files = [*project.glob("roles/*/*/*"), *project.glob("playbooks/*.yml")]
    text = "".join(each.read_text() for each in files if each.is_file())
    paths = set(re.findall(r"shorttail_plan\.([\w.]*\w)", text))
    assert "drivers.rdma.tarball.pin" in paths
    assert [each for each in paths if not has_path(Plan, each.split("."))] == []
    assert not has_path(Plan, ["drivers", "rdma", "tarball", "pen"])
