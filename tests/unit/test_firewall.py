"""What a firewall's rules do with a job's packets, beside what the real kernel does; and the plan for them."""

import json
import shutil
import subprocess
import sys
from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from module_utils.model import firewall
from module_utils.node.firewall import zones
from module_utils.system import firewall_rules
from tests.unit.readings import node, plan, reasons, warnings
from tests.unit.test_routed_plan import hgx

NEED = {
    "port": "lo",
    "address": "127.0.0.1",
    "sources": [],
    "peers": ["127.0.0.2"],
    "services": {"tcp": [[29500, 29501]]},
}
TRY = """
import socket
for port in (29500, 29501):
    with socket.create_server(("127.0.0.1", port)):
        socket.create_connection(("127.0.0.1", port), 1, ("127.0.0.2", 0)).close()
"""
UFW = """:INPUT DROP [0:0]
:ufw-before-input - [0:0]
:ufw-user-input - [0:0]
-A INPUT -j ufw-before-input
-A ufw-before-input -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
-A ufw-before-input -j ufw-user-input
"""


def fate(filters, need=NEED):
    found = [each["is_certain"] for each in firewall.closed(filters, [need])]
    return "closed" if any(found) else "unknown" if found else "open"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("policy accept", "open"),
        ("policy drop", "closed"),
        ("policy drop; tcp dport 29500 accept", "closed"),
        ("policy drop; udp dport 29500-29501 accept", "closed"),
        ("policy drop; tcp dport { 22, 29500-29501 } ip saddr @peers counter accept", "open"),
        ('policy drop; iifname "l*" accept', "open"),
        ('policy drop; iifname "lo0" accept; ip6 saddr ::/0 accept', "closed"),
        ("policy drop; ip saddr != 127.0.0.0/24 accept", "closed"),
        ("policy drop; ip protocol tcp fib daddr type local accept", "open"),
        ("ct state vmap { invalid: drop, new: jump shut }", "closed"),
        ("goto empty; reject", "open"),
        ("jump empty; reject", "closed"),
        ("tcp dport 22 limit rate over 1/minute drop", "open"),
        ("meta length 1 drop", "unknown"),
    ],
)
def test_nftables_rules_are_judged_as_the_kernel_does(rules, expected):
    if not shutil.which("nft") or subprocess.call(["unshare", "-Urn", "nft", "list", "ruleset"]):
        pytest.skip("it takes nft, and a network namespace of our own")
    table = f"""table inet site {{
      set peers {{ type ipv4_addr; flags interval; elements = {{ 127.0.0.2/31 }}; }}
      chain empty {{ }}
      chain shut {{ tcp dport 29501 reject; }}
      chain input {{ type filter hook input priority 0; ct state established accept; {rules}; }}
    }}"""
    script = 'ip link set lo up; nft "$1"; nft --json list ruleset; "$2" -Sc "$3" 2>/dev/null'
    command = ["unshare", "-Urn", "sh", "-ec", script, "sh", table, sys.executable, TRY]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    assert fate(firewall_rules.of_nftables(json.loads(done.stdout)["nftables"])) == expected
    assert (done.returncode != 0) == (expected == "closed")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("-p tcp -m tcp --dport 22 -j ACCEPT", "closed"),
        ("-i l+ -j ACCEPT", "open"),
        ("! -i lo -j ACCEPT", "closed"),
        (
            '-p tcp -m multiport --dports 1,29500:29501 -m comment --comment "-j it" -j ACCEPT',
            "open",
        ),
        ("-s 127.0.0.0/31 -j ACCEPT", "closed"),
        ("-m iprange --src-range 127.0.0.1-127.0.0.9 -j ACCEPT", "open"),
        ("-p tcp -m tcp --tcp-flags FIN,SYN,RST,ACK SYN -j ACCEPT", "open"),
        ("-m mark --mark 0x8000/0x8000 -j ACCEPT", "closed"),
        ("-m set --match-set trusted src -j ACCEPT", "unknown"),
    ],
)
def test_iptables_rules(rule, expected):
    filters = firewall_rules.of_iptables(f"{UFW}-A ufw-user-input {rule}\n")
    assert (fate(filters), filters[0]["manager"]) == (expected, "ufw")


@given(st.lists(st.tuples(st.integers(29495, 29505), st.integers(0, 5), st.booleans()), max_size=6))
def test_one_closed_port_in_a_range_is_found(rules):
    lines = (
        f"-A INPUT -p tcp --dport {a}:{a + n} -j {'ACCEPT' if ok else 'DROP'}\n"
        for a, n, ok in rules
    )
    ports = range(29497, 29504)
    is_open = all(next((ok for a, n, ok in rules if a <= p <= a + n), True) for p in ports)
    need = {**NEED, "services": {"tcp": [[ports[0], ports[-1]]]}}
    filters = firewall_rules.of_iptables(":INPUT ACCEPT [0:0]\n" + "".join(lines))
    assert fate(filters, need) == ("open" if is_open else "closed")


def planned(text, allow="", parts=("ports",), **changes):
    first = node(1, settings={"cluster_allow": allow})
    first["facts"]["firewall"].update(filters=firewall_rules.of_iptables(text), **changes)
    return plan(first, node(2), node(3), parts=parts)


def test_a_closed_firewall_is_refused_until_it_may_be_opened():
    assert "node1: ufw closes the jobs' ports on ens1" in reasons(planned(UFW))
    assert "ALLOW=firewall" in reasons(planned(UFW, has_our_rules=True))
    hosts = planned(UFW, "firewall")["hosts"]
    assert [each["firewall"]["opens"] for each in hosts.values()] == [True, False, False]
    [need] = hosts["node1"]["firewall"]["needs"]
    assert (need["port"], need["address"], need["sources"]) == (
        "ens1",
        "198.51.100.1",
        ["198.51.100.0/24"],
    )
    assert reasons(planned(UFW, parts=[])) == ""


def test_a_sites_own_rules_are_not_changed_and_one_peer_that_they_miss_is_enough():
    rules = ":INPUT DROP [0:0]\n-A INPUT -s 198.51.100.2/32 -j ACCEPT\n"
    said = reasons(planned(rules, "firewall"))
    assert "In the chain filter INPUT, accept from 198.51.100.0/24: TCP 11100" in said
    assert reasons(planned(f"{rules}-A INPUT -s 198.51.100.3/32 -j ACCEPT\n")) == ""


def behind_ufw(**changes):
    nodes = [hgx(each, settings={"cluster_allow": "firewall"}, **changes) for each in range(1, 10)]
    nodes[0]["facts"]["firewall"]["filters"] = firewall_rules.of_iptables(UFW)
    result = plan(*nodes, parts=["ports"])
    return result["hosts"]["node1"]["firewall"]["needs"][0]["sources"], warnings(result)


def test_many_links_do_not_open_the_firewall_to_what_lies_between_them():
    blocks = ("10.0", "172.16")  # the storage is between them, and so is half of the internet
    sources, said = behind_ufw(layout=lambda rail, n: f"{blocks[rail % 2]}.{rail}.{2 * n + 1}/31")
    assert (sources, said) == (["10.0.0.0/21", "172.16.0.0/21"], "")


def test_where_a_few_rules_cannot_keep_the_storage_out_that_is_said():
    sources, said = behind_ufw(
        layout=lambda rail, n: f"10.{rail}.{2 * n}.1/31", storage="10.0.{}.9/29"
    )
    assert len(sources) == 8 and "which holds more than the fabric" in said
    held = [ip_network(each) for each in sources]
    rails = (ip_address(f"10.{rail}.{2 * n}.1") for rail in range(8) for n in range(1, 10))
    assert all(any(each in network for network in held) for each in rails)


def test_what_cannot_be_told_is_said():
    assert "cannot judge" in warnings(planned(f"{UFW}-A INPUT -m set --match-set a src -j ACCEPT"))
    assert "could not be read: it hung" in warnings(planned("", unread="it hung"))


def test_firewallds_zones():
    text = "public (default)\n  interfaces: eth0 eth1\ninternal\n  sources: 10.0.0.0/8\n"
    assert zones(text) == {"eth0": "public", "eth1": "public", "10.0.0.0/8": "internal"}
