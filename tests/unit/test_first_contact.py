"""`make init`'s hosts, and inventories as people save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from module_utils.core.redaction import redact_for_strangers
from module_utils.core.refusal import Refusal
from module_utils.plan import inventory
from tests.unit.readings import DEFAULTS
from tools import init, variables


def test_hosts_as_people_type_them():
    lines = [host.line for host in init.parse("me@n[08-10]:2222, 192.0.2.1")]
    assert lines == [
        *(f"n{each} ansible_user=me ansible_port=2222" for each in ("08", "09", "10")),
        "192.0.2.1",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "-oProxyCommand=x",
        "a;b",
        "a a",
        "n[3-1]",
        "n[1-99999]",
        "n[1-2][1-2]",
        "a[1-4096] b[1-4096] c[1-4096]",
    ],
)
def test_what_is_no_list_of_hosts_is_refused(text):
    with pytest.raises(Refusal):
        init.parse(text)


@given(st.text())
def test_no_host_is_an_option_or_a_second_word(text):
    try:
        hosts = init.parse(text)
    except Refusal:
        hosts = []
    assert all(host.name[0] != "-" and len(host.name.split()) == 1 for host in hosts)


def test_a_misspelt_variable_gets_the_nearest_name_and_a_users_own_is_left_alone():
    names = [
        "fabric_rail",
        "Fabric_MTU",
        "optiredcue_users",
        "fabric_mtu",
        "cuda_home",
        "ntp_server",
        "fabric_name",
    ]
    assert inventory.misspelt(names, set(DEFAULTS)) == {
        "fabric_rail": "fabric_rails",
        "Fabric_MTU": "fabric_mtu",
        "optiredcue_users": "optireduce_users",
    }


def test_too_many_nodes_are_refused():
    with pytest.raises(Refusal, match="the limit is 4096"):
        inventory.check({"gpu_nodes": [str(each) for each in range(5000)]}, None, [])


def test_secrets_stay_out_of_a_support_archive():
    text = 'export HF_TOKEN=hunter2\nhttps://me:hunter2@mirror.invalid/x {"password": "hunter2", "rail": 1}'
    assert "hunter2" not in redact_for_strangers(text) and '"rail": 1' in redact_for_strangers(text)


def test_the_variable_reference_is_current():
    assert variables.PAGE.read_text() == variables.text(), "Run `python -m tools.variables`"
