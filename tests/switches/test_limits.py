"""Past a limit comes a refusal that names it, on every platform."""

import json

import pytest

from module_utils.core.refusal import Refusal
from module_utils.switches import limits, platforms
from tests.switches.bench import offline, parsed

A_PORT = {
    "eos": "interface Ethernet{}\n   mtu 9000\n",
    "nxos": "interface Ethernet1/{}\n  mtu 9000\n",
    "os10": "interface ethernet1/1/{}\n mtu 9000\n",
    "onyx": "interface ethernet 1/{} mtu 9000\n",
    "cumulus": "nv set interface swp{} link mtu 9000\n",
    "junos": "set interfaces et-0/0/{} mtu 9000\n",
    "linux": "ip link set dev swp{} mtu 9000\n",
}
RANGED = ["eos", "nxos", "os10", "onyx", "cumulus"]
INDENTED = "".join(f"{' ' * depth}interface Ethernet1\n" for depth in range(2000))
each_platform = pytest.mark.parametrize("platform", platforms.BUILT_IN)


def with_ports(platform, count):
    if platform == "sonic":
        return json.dumps({"PORT": {f"Ethernet{each}": {"mtu": "9000"} for each in range(count)}})
    return "".join(map(A_PORT[platform].format, range(count)))


@each_platform
def test_ports_up_to_the_limit_are_read_and_one_more_is_refused(platform, monkeypatch):
    with pytest.raises(Refusal, match="8,192 ports"):
        parsed(platform, with_ports(platform, limits.PORTS + 1))
    monkeypatch.setattr(limits, "PORTS", 100)
    assert len(parsed(platform, with_ports(platform, 100))["ports"]) == 100


@each_platform
def test_size_and_settings(platform, monkeypatch):
    with pytest.raises(Refusal, match="32 MiB"):
        parsed(platform, " " * (limits.CHARACTERS + 1))
    monkeypatch.setattr(limits, "SETTINGS", 50)
    with pytest.raises(Refusal, match="50 settings"):
        parsed(platform, with_ports(platform, 51))


@pytest.mark.parametrize("platform", RANGED)
def test_ranges_count_as_their_ports(platform):
    ranges = [f"{each * 4096}-{each * 4096 + 4095}" for each in range(3)]
    for text in (map(A_PORT[platform].format, ranges), [A_PORT[platform].format("1-99999999999")]):
        with pytest.raises(Refusal, match="8,192 ports"):
            parsed(platform, "".join(text))


def test_so_do_those_of_the_inventory():
    with pytest.raises(Refusal, match="switch_qos_ports is past the limit"):
        offline("eos", "rendered", ports=[f"Ethernet{each}/1-4096" for each in range(50)])


@pytest.mark.parametrize(
    ("platform", "text"),
    [
        *(
            (each, '{"PORT":' * depth + "1" + "}" * depth)
            for each in ("sonic", "onyx", "cumulus")
            for depth in (70, 2000, 200_000)
        ),
        *((each, INDENTED) for each in ("eos", "nxos", "os10")),
        ("junos", "system {" * 2000 + "}" * 2000),
        ("junos", "set system" + " a" * 2000),
        (
            "cumulus",
            "system:\n"
            + "".join(
                f"  k{at + 1}: &k{at + 1} {{a: {f'*k{at}' if at else 1}}}\n" for at in range(99)
            ),
        ),
    ],
    ids=lambda value: f"{value[:8]}{len(value)}",
)
def test_nesting(platform, text):
    with pytest.raises(Refusal, match="64 levels"):
        parsed(platform, text)


def test_yaml_whose_aliases_multiply(monkeypatch):
    monkeypatch.setattr(limits, "SETTINGS", 5000)
    levels = (f"  k{at + 1}: &k{at + 1} {{a: *k{at}, b: *k{at}}}\n" for at in range(50))
    with pytest.raises(Refusal, match="settings"):
        parsed("cumulus", "system:\n  k0: &k0 x\n" + "".join(levels))
