"""Real network managers and firewalls, which lab/managers.py has set up. The tests run in order."""

import json
import re
import shlex
import time

import pytest

from lab.managers import MTU
from lab.routed import RoutedLab

SETTINGS = """ip -4 -oneline address show | awk '{print $2, $4}' | sort
cat /sys/class/net/eth[12]/mtu /proc/sys/net/ipv4/conf/eth[12]/arp_ignore
ip rule | sort; ip -4 route show table all | grep 'table 7' | sort"""
RULES = {
    "node1": "firewall-cmd --list-all; firewall-cmd --permanent --list-all",
    "node2": "ufw status; ufw show added",
}
BY_HAND = (
    "iifname { eth1, eth2 } ip saddr 198.19.0.0/23 udp dport { 11000-11064, 11100 } accept; "
    "iifname eth1 ip saddr 198.19.0.0/23 tcp dport { 11100, 11200, 29500-29501, 32768-60999 } accept"
)
LISTEN = "systemd-run --collect -p RuntimeMaxSec=60 --unit=listener{0} python3 -m http.server {0}"


def without_consent(*allowed):
    return "-e", json.dumps({"cluster_allow": ["link_flap", *allowed]})


def settings(cluster, node):
    return cluster.as_root(node, SETTINGS)


def comes_back(cluster, node, wanted):
    end = time.monotonic() + 90
    while (found := settings(cluster, node)) != wanted and time.monotonic() < end:
        time.sleep(2)
    assert found == wanted


def opened(cluster):
    return [node for node, show in RULES.items() if "198.19." in cluster.as_root(node, show)]


def reaches(cluster, address, port):
    connect = f"import socket; socket.create_connection(('{address}', {port}), 3)"
    return cluster.ssh("node3", f'python3 -c "{connect}"').status == 0


def test_preflight_names_each_closed_firewall_before_anything_is_installed(cluster):
    assert "iproute2-5." in cluster.as_root("node3", "ip -V")
    before = {node: (cluster.state(node), settings(cluster, node)) for node in cluster.nodes}
    cluster.make("optireduce-full", *without_consent()).says(
        "Nothing was changed",
        "node1: firewalld closes the jobs' ports on eth1, eth2",
        "node2: ufw closes the jobs' ports on eth1, eth2",
        "ALLOW=firewall",
        "node3: nftables closes the jobs' ports",
        ok=False,
    )
    assert {node: (cluster.state(node), settings(cluster, node)) for node in before} == before


def test_a_sites_own_rules_are_left_to_it_and_it_is_told_what_to_add(cluster):
    run = cluster.make("preflight")
    run.says("In the chain inet site input, accept", "29500-29501", "11000-11064", ok=False)
    assert "firewalld closes" not in run.output
    cluster.as_root(
        "node3", f"sed -i '/dport ssh/a {BY_HAND}' /etc/nftables.conf; systemctl reload nftables"
    )
    cluster.make("deploy", "--tags=ports", CHECK=1).says("+ firewalld public rule", ok=True)
    assert opened(cluster) == []


def test_with_consent_the_proof_gets_through(cluster):
    run = cluster.make("optireduce-full")
    run.says("Verdict: pass", ok=True)
    assert opened(cluster) == ["node1", "node2"]
    assert {each["status"] for each in run.checks("host.firewall").values()} == {"pass"}
    assert "eth2:unmanaged" in cluster.as_root("node1", "nmcli --terse -f DEVICE,STATE device")
    assert "eth1:connected" in cluster.as_root("node1", "nmcli --terse -f DEVICE,STATE device")
    assert "unmanaged" in cluster.as_root("node2", "networkctl list eth2")
    assert settings(cluster, "node1").count(f"\n{MTU}") == 2


@pytest.mark.parametrize("number", [1, 2])
def test_just_our_ports_are_open_and_on_the_fabric_alone(cluster, number):
    ports, fabric = (29501, 8080), f"198.19.0.{2 * number - 1}"
    for port in ports:
        cluster.as_root(f"node{number}", LISTEN.format(port), undo=f"systemctl stop listener{port}")
        wait = f"until ss -Hltn sport = {port} | grep -q .; do sleep 0.2; done"
        cluster.as_root(f"node{number}", wait)
    assert [reaches(cluster, fabric, port) for port in ports] == [True, False]
    assert not reaches(cluster, f"198.18.0.{number}", ports[0])


@pytest.mark.parametrize(
    ("node", "command"),
    [
        ("node1", "systemctl restart NetworkManager"),
        ("node1", "nmcli connection down eth1; nmcli connection up eth1"),
        ("node2", "systemctl restart systemd-networkd"),
        ("node2", "netplan generate; networkctl reload; networkctl reconfigure eth1 eth2"),
        ("node3", "ip link set eth1 down; ip link set eth1 up"),
    ],
)
def test_the_settings_hold_when_the_manager_starts_again(cluster, node, command):
    wanted = settings(cluster, node)
    cluster.as_root(node, f"{command}; sleep 5")
    comes_back(cluster, node, wanted)


def test_the_routes_return_with_a_link_that_was_lost(cluster):
    """networkd takes a port's address away with its link, and our routes go with the address."""
    wanted = settings(cluster, "node2")
    cluster.in_network("leaf2", "ip link set node2 down; sleep 8")
    lost = settings(cluster, "node2")
    cluster.in_network("leaf2", "ip link set node2 up")
    assert lost != wanted
    comes_back(cluster, "node2", wanted)


def test_all_of_it_holds_over_a_reboot(cluster):
    wanted = {node: settings(cluster, node) for node in cluster.nodes}
    for node in cluster.nodes:
        RoutedLab(cluster.lab.directory).reboot(node)
    for node in cluster.nodes:
        comes_back(cluster, node, wanted[node])
    assert "eth2:unmanaged" in cluster.as_root("node1", "nmcli --terse -f DEVICE,STATE device")
    cluster.as_root("node1", "firewall-cmd --reload")
    # What was opened once needs no further consent.
    cluster.make("deploy", *without_consent()).says("changed=0 ", ok=True)
    cluster.make("verify").says("Verdict: pass", ok=True)


def test_uninstall_closes_the_ports_and_gives_the_managers_theirs_back(cluster):
    cluster.make("uninstall").says(ok=True)
    assert opened(cluster) == []
    assert "22/tcp" in cluster.as_root("node2", RULES["node2"])
    assert "eth2:unmanaged" not in cluster.as_root("node1", "nmcli --terse -f DEVICE,STATE device")
    assert "unmanaged" not in cluster.as_root("node2", "networkctl list eth2")
    for node in cluster.nodes:
        left = settings(cluster, node)
        assert "table 7" not in left and "198.19.1." not in left and str(MTU) not in left


def test_a_rule_of_the_sites_that_is_the_same_as_ours_outlives_the_uninstall(cluster):
    planned = cluster.make("deploy", "--tags=ports", CHECK=1).output
    rich = shlex.quote(re.search(r"\+ firewalld public (rule .*? accept)", planned)[1])
    for how in ("", "--permanent"):
        cluster.as_root("node1", f"firewall-cmd {how} --add-rich-rule={rich}")
    cluster.as_root("node2", re.search(r"\+ (ufw allow .*? port [\d:,]+)", planned)[1])

    def rules():
        return {node: cluster.as_root(node, show) for node, show in RULES.items()}

    the_sites = rules()
    cluster.make("deploy", "--tags=ports").says(ok=True)
    assert not set(rules().items()) & set(the_sites.items())
    cluster.make("uninstall").says(ok=True)
    assert rules() == the_sites
