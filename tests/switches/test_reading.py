"""A configuration is read as the switch would take it, and what is not understood is said."""

import json

import pytest

from module_utils.core.refusal import Refusal
from tests.switches.bench import parsed
from tests.switches.samples import GOOD, SONIC, changed, first_port, short

COS = "set class-of-service"
ON_THE_PORT = f"{COS} interfaces et-0/0/0"
EOS_RED = "random-detect ecn minimum-threshold 256 kbytes maximum-threshold 512 kbytes max-mark-probability 100"
NXOS_RED = "random-detect minimum-threshold 950 kbytes maximum-threshold 3000 kbytes drop-probability 7 weight 0 ecn"
PROFILE = ("interface Ethernet1/1\n", "port-profile type ethernet GPU\n  state enabled\n")
INHERITING = "qos input IN\ninterface Ethernet1/1\n  inherit port-profile GPU\n"
VLAN = "interface Vlan7\n  ip address 192.0.2.1/24\n"
IN_VLANS = "set interfaces et-0/0/0 unit 0 family ethernet-switching vlan members"
FILTER = "set firewall family {} filter F term t then forwarding-class best-effort"
LOSSLESS, LOSSY = {"lossless_priorities": [3], "ecn": True}, {"lossless_priorities": []}

# fmt: off
READINGS = [
    # Inheritance.
    ("eos", "   no switchport\ninterface defaults\n   mtu 9100", {"mtu": 9100}),
    ("eos", "switchport default mode routed", {"mtu": 1500}),
    ("eos", "   switchport\nswitchport default mode routed", {"mtu": 9214}),
    ("eos", ("   service-profile R", "   profile T\ninterface profile T\n   command service-profile R"), LOSSLESS),
    ("eos", ("   service-profile R", "   channel-group 5 mode active\ninterface Po5\n   service-profile R"), LOSSLESS),
    ("eos", "   priority-flow-control priority 3 drop", LOSSY),
    ("eos", ("interface Ethernet1/1", "int e1-2/1-4"), LOSSLESS),
    ("nxos", (*PROFILE, "qos input IN\n", INHERITING), {**LOSSLESS, "mtu": 9216}),
    ("nxos", (*PROFILE, "qos input IN\n", f"{INHERITING}  mtu 1500"), {"mtu": 1500}),
    ("nxos", (*PROFILE, "qos input IN\n", f"{INHERITING}  no priority-flow-control mode on"), LOSSY),
    ("nxos", (*PROFILE, "qos input IN\n", INHERITING, "  state enabled\n", ""), LOSSY),
    ("nxos", (*PROFILE, "qos input IN\n", INHERITING.replace("GPU", "B") + "port-profile type ethernet B\n  inherit port-profile GPU\n  state enabled"), LOSSLESS),
    ("nxos", ("  service-policy type qos input IN", "  switchport access vlan 7\nvlan configuration 5-9\n  service-policy type qos input IN"), {"trust": "dscp"}),
    ("nxos", ("  mtu 9216\n", "  channel-group 1\ninterface port-channel1\n  vpc peer-link\n"), {**LOSSLESS, "mtu": 9216}),
    ("nxos", ("match dscp 24,26", "match access-group name A\nip access-list A\n  10 permit ip any any dscp af31"), {"trust": "dscp"}),
    ("os10", (" mtu 9216\n", "", "wred W\n", "default mtu 9000\nwred W\n"), {"mtu": 8968}),
    ("os10", (" trust-map dscp default\n", "", "wred W\n", "system qos\n trust-map dscp default\nwred W\n"), {"trust": "dscp"}),
    ("os10", (" trust-map dscp default", " service-policy input type qos I", "wred W\n", "class-map type qos C\n match ip dscp 26\npolicy-map type qos I\n class C\n  set qos-group 3\nwred W\n"), {"trust": "dscp"}),
    ("onyx", ("interface ethernet 1/1 ", "", "mtu", "interface ethernet 1/1-1/4\nmtu"), {**LOSSLESS, "mtu": 9216}),
    ("junos", ("unit 0", "unit 7", "set interfaces", "set interfaces et-0/0/0 unit 7 vlan-id 7\nset interfaces"), LOSSLESS),
    ("junos", ("unit 0", "unit 7", "set interfaces", "set interfaces et-0/0/0 unit 0 family inet\nset interfaces"), LOSSY),
    ("junos", ("set interfaces et-0/0/0", "set interfaces interface-range R member-range et-0/0/0 to et-0/0/3\nset interfaces interface-range R"), {"mtu": 9198}),
    ("junos", ("set interfaces et-0/0/0", 'set interfaces interface-range R member "et-0/0/[0-3]"\nset interfaces interface-range R'), {"mtu": 9198}),
    ("junos", "set interfaces et-0/0/0 unit 0 family inet mtu 4000", {"mtu": 4000}),
    ("junos", (COS, "set groups G class-of-service", "set interfaces", "set apply-groups G\nset interfaces"), LOSSLESS),
    ("junos", (COS, "set groups G class-of-service"), LOSSY),
    ("junos", ("set interfaces et-0/0/0", "set interfaces et-0/0/0 apply-groups [ A B ]\nset groups B interfaces <*> mtu 2018\nset groups A interfaces <et-0/0/[0-9]>"), {"mtu": 9198}),
    ("junos", ("set interfaces et-0/0/0", "set apply-groups A\nset interfaces et-0/0/0 apply-groups-except A\nset groups A interfaces <et-*>"), {"mtu": 1500}),
    ("junos", ("set interfaces et-0/0/0", "set interfaces et-0/0/1 apply-groups A\nset interfaces et-0/0/0 disable\nset groups A interfaces <et-*>"), {"mtu": 1500}),
    ("junos", ("011010", "roce", "set interfaces", f"{COS} code-point-aliases dscp roce 011010\nset interfaces"), LOSSLESS),
    ("junos", ("classifiers dscp c forw", "classifiers dscp c import base\nset class-of-service classifiers dscp base forw"), LOSSLESS),
    ("junos", (ON_THE_PORT, f"{COS} interfaces ae1", "set interfaces et-0/0/0", "set interfaces et-0/0/0 ether-options 802.3ad ae1\nset interfaces ae1"), {**LOSSLESS, "mtu": 9198}),
    ("sonic", {"PORT_QOS_MAP": {"global": {"dscp_to_tc_map": "M"}, "Ethernet0": {"tc_to_queue_map": "M", "tc_to_pg_map": "M", "pfc_enable": "3"}}}, {**LOSSLESS, "trust": "dscp"}),
    ("junos", ("interfaces et-0/0/0 unit 0", "interfaces all unit *"), {**LOSSLESS, "trust": "dscp"}),
    ("eos", "   l2 mru 4018", {"mtu": 4000}),
    ("onyx", ("trust L3", "trust L2", "interface ethernet 1/1 mtu", "interface ethernet 1/1 qos map pcp 5 dei 0 to switch-priority 3\ninterface ethernet 1/1 mtu"), {"paused": [3, 5]}),
    ("onyx", ("trust L3", "trust port\ninterface ethernet 1/1 qos default switch-priority 3"), {"notes": []}),
    ("junos", "set apply-groups G\nset groups G interfaces <et-*> ether-options flow-control\nset interfaces et-0/0/0 ether-options no-flow-control", LOSSLESS),
    ("junos", "wildcard range set interfaces et-0/0/[0-3,7] mtu 4018", {"mtu": 4000}),
    # What a later line takes back.
    ("eos", "qos map dscp 24 25 af31 27-30 to traffic-class 1", {"paused": [31]}),
    ("nxos", "class-map R\n  no match dscp 24", {"paused": [26]}),
    ("onyx", "interface ethernet 1/1 traffic-class 0 bind switch-priority 3\ninterface ethernet 1/1 traffic-class 3 bind switch-priority 3", {"marked": [3]}),
    ("cumulus", ("lossless", "lossy\nnv unset qos roce mode"), LOSSLESS),
    ("junos", "del class-of-service interfaces et-0/0/0", LOSSY),
    ("junos", "edit class-of-service interfaces et-0/0/0\ndelete", LOSSY),
    ("junos", "wildcard range delete class-of-service interfaces et-0/0/[0-3]", LOSSY),
    ("junos", (f"{ON_THE_PORT} scheduler-map m", f"{ON_THE_PORT} scheduler-map m\nset interfaces et-0/0/0 ether-options configured-flow-control tx-buffers on\nset interfaces et-0/0/0 ether-options configured-flow-control tx-buffers off"), LOSSLESS),
    ("eos", "   no service-profile", LOSSY),
    ("eos", "default interface Ethernet1/1", LOSSY),
    ("eos", "qos profile R\n   no priority-flow-control priority 3", LOSSY),
    ("eos", "qos profile R\n   uc-tx-queue 3\n      no random-detect ecn", {"ecn": False}),
    ("eos", "   flowcontrol receive on\n   no flowcontrol receive", LOSSLESS),
    ("nxos", "  no priority-flow-control", LOSSY),
    ("nxos", "  no mtu", {"mtu": 1500}),
    ("nxos", "system qos\n  no service-policy type queuing output OUT", {"ecn": False}),
    ("nxos", "policy-map type network-qos NQ\n  class type network-qos c-8q-nq3\n    no pause pfc-cos 3", LOSSY),
    ("nxos", "policy-map type qos IN\n  no class R", {"trust": "none"}),
    ("nxos", "class-map type qos match-any R\n  no match dscp 24,26", {"trust": "none"}),
    ("os10", " no priority-flow-control", LOSSY),
    ("os10", " no service-policy output type queuing OUT", {"ecn": False}),
    ("onyx", "no dcb priority-flow-control priority 3 enable", LOSSY),
    ("onyx", "interface ethernet 1/1 no traffic-class 3 congestion-control", {"ecn": False}),
    ("onyx", "no interface ethernet 1/1 dcb priority-flow-control mode force", LOSSY),
    ("cumulus", "nv unset qos roce", LOSSY),
    ("cumulus", "nv set interface swp1-4 link mtu 1500\nnv unset interface swp1,3 link", {"mtu": 9216}),
    ("junos", "delete class-of-service interfaces et-0/0/0 scheduler-map", {"ecn": False}),
    ("junos", "deactivate class-of-service interfaces et-0/0/0", LOSSY),
    ("junos", "deactivate class-of-service interfaces\nactivate class-of-service interfaces", LOSSLESS),
    ("junos", "set interfaces et-0/0/0 ether-options flow-control\nset interfaces et-0/0/0 ether-options no-flow-control", LOSSLESS),
    ("linux", "tc qdisc del dev swp1 parent 1:5", {"ecn": False}),
    ("linux", "tc qdisc del dev swp1 root", {"ecn": False}),
    ("linux", "dcb app flush dev swp1 dscp-prio", {"trust": "pcp"}),
    ("linux", "ethtool -A swp1 rx on; sudo /sbin/ethtool -A swp1 rx off && dcb pfc show dev swp1", LOSSLESS),
    # Forms of ECN.
    ("eos", (EOS_RED, "random-detect ecn delay threshold 20 microseconds"), LOSSLESS),
    ("eos", (EOS_RED, "random-detect ecn count"), {"ecn": False}),
    ("eos", (f"      {EOS_RED}", "qos random-detect ecn global-buffer minimum-threshold 2 mbytes maximum-threshold 9 mbytes"), LOSSLESS),
    ("nxos", (NXOS_RED, "random-detect threshold burst-optimized ecn"), LOSSLESS),
    ("nxos", (NXOS_RED, "afd queue-desired 600 kbytes ecn"), LOSSLESS),
    ("nxos", (NXOS_RED, "afd queue-desired 600 kbytes"), {"ecn": False}),
    ("nxos", (NXOS_RED, "priority", "mtu 4200", "mtu 4200\n    congestion-control random-detect ecn"), LOSSLESS),
    ("os10", ("  random-detect W\n", "", " mtu", " random-detect W\n mtu"), LOSSLESS),
    ("os10", (" random-detect ecn\n", "system qos\n random-detect ecn\n"), LOSSLESS),
    ("onyx", ("ecn minimum-absolute 200 maximum-absolute 900", "both minimum-relative 20 maximum-relative 80"), LOSSLESS),
    ("junos", ("interpolate fill-level [ 40 80 ] drop-probability [ 0 100 ]", "fill-level 40 drop-probability 50"), LOSSLESS),
    ("junos", ("d\nset class-of-service schedulers s explicit", "d explicit"), LOSSLESS),
    ("junos", ("[ 0 100 ]", "[ 0 0 ]"), {"ecn": False}),
    ("sonic", {"WRED_PROFILE": {"W": {**SONIC["WRED_PROFILE"]["W"], "ecn": "ecn_yellow"}}}, {"ecn": False}),
    # Text as people keep it.
    ("eos", "   Flowcontrol send on", LOSSY),
    ("eos", ("\nqos profile", "Priority tickets only\nqos profile"), LOSSLESS),
    ("eos", "management ssh\n   qos dscp 48\nsystem control-plane\n   service-policy input copp", LOSSLESS),
    ("linux", "ip l s mtu 1500 dev swp1", {"mtu": 1500}),
    ("linux", "ifconfig swp1 mtu 1500 up", {"mtu": 1500}),
    ("onyx", "int eth 1/1 flowcontrol send on force", LOSSY),
    ("junos", "edit system\nexit\nset int et-0/0/0 mtu 4018", {"mtu": 4000}),
    ("junos", "edit system\ntop set interfaces et-0/0/0 mtu 4018", {"mtu": 4000}),
    ("cumulus", "nv set interface swp1 \\\n  link mtu 1500", {"mtu": 1500}),
    ("cumulus", "[me@leaf ~]$ /usr/bin/nv  set int swp1 link mtu 1500", {"mtu": 1500}),
    ("cumulus", "if true; then nv set interface swp1 link mtu 1500; fi", {"mtu": 1500}),
    ("cumulus", "# nv unset qos roce\necho Never type nv unset qos roce", LOSSLESS),
    ("cumulus", "nv set interface swp1 qos pfc-watchdog", {"watchdog": True}),
    ("cumulus", "nv set qos advance-buffer-config default-global egress-pool 1 memory-percent 0", LOSSY),
    ("eos", ("no-drop", "no-drop   ! for RoCE", "R\n", "R # ours\n"), LOSSLESS),
    ("os10", ("wred W\n", "banner motd disable\nwred W\n"), LOSSLESS),
    ("onyx", ("\ninterface", "\nsw [standalone: master] (config) # interface"), LOSSLESS),
    ("junos", (f"{COS} ", "set ", "\nset classifiers", "\nedit class-of-service\nset classifiers", "set interfaces et-0/0/0 mtu", "top\nset interfaces et-0/0/0 mtu"), {**LOSSLESS, "mtu": 9198}),
    ("junos", (f"{COS} ", "user@leaf# set "), {**LOSSLESS, "mtu": 9198}),
    ("junos", ("set interfaces et-0/0/0 mtu 9216", "interfaces {\n et-0/0/0 { mtu 9216; } }"), {**LOSSLESS, "mtu": 9198}),
    ("junos", ("[ 40 80 ] drop-probability [ 0 100 ]", "40 fill-level 80 drop-probability 0 drop-probability 100"), LOSSLESS),
    ("junos", (f"p\n{ON_THE_PORT}", "p", f"m\n{ON_THE_PORT}", "m"), {**LOSSLESS, "trust": "dscp"}),
    ("junos", f"{COS} traffic-control-profiles t scheduler-map m guaranteed-rate 3g shaping-rate percent 100", LOSSLESS),
    ("junos", f"{COS} shared-buffer ingress buffer-partition lossless-headroom percent 0 dynamic-threshold 7", LOSSY),
    ("cumulus", "nv set interface swp1 link state up mtu 1500 fec rs", {"mtu": 1500}),
    ("cumulus", "nv set qos congestion-control default-global traffic-class 0,3 min-threshold 9000 ecn disable", {"ecn": False}),
    ("cumulus", "nv set qos roce enable on mode lossy && nv set interface swp1 link mtu 1500; nv config apply", {**LOSSY, "mtu": 1500}),
    ("cumulus", "nv set interface swp1 description 'not; nv unset qos roce'", LOSSLESS),
    ("cumulus", ("\nnv", "\ncumulus@leaf:mgmt:~$ sudo nv"), LOSSLESS),
    ("sonic", (',\n "BUFFER_POOL"', '}\n{"BUFFER_POOL"'), LOSSLESS),
    ("sonic", ('{\n "DEVICE', ' "DEVICE', "\n }\n}", "\n },"), LOSSLESS),
]
UNKNOWN = [
    ("eos", "   Flowcontrol Send On", "Send On"),
    ("eos", "vlan 5\n   name five\n qos map dscp 26 to traffic-class 0", "vlan 5 / qos map"),
    ("nxos", "vrf context a\n  interface Ethernet1/1\n    flowcontrol send on", "flowcontrol send on"),
    ("eos", "interface Et1/1-$\n   flowcontrol send on", "1/1-$"),
    ("os10", "interface ethernet{{ port }}\n flowcontrol receive on", "{{ port }}"),
    ("onyx", "interface ethernet 1/1 qos rewrite dscp", "rewrite dscp"),
    ("cumulus", "nv set qos link-pause default-global tx enable", "link-pause"),
    ("junos", "replace pattern 011010 with 011000", "replace pattern"),
    ("junos", "rename class-of-service schedulers s to schedulers t", "rename"),
    ("junos", "wildcard delete class-of-service interfaces et-*", "wildcard delete"),
    ("junos", "rollback 1", "rollback 1"),
    ("sonic", "\nadmin@leaf:~$ sudo config interface pfc priority Ethernet0 3 off", "pfc priority"),
    ("eos", "   qos sideways", "qos sideways"),
    ("eos", "   no prio on", "no prio on"),
    ("nxos", "  service-pol type qos in OTHER", "service-pol"),
    ("eos", "platform sand qos map traffic-class 3 to network-qos 1", "network-qos 1"),
    ("eos", ("   uc-tx-queue 3\n", "   uc-tx-queue 3\n      latency budget 9\n"), "uc-tx-queue 3 / latency budget 9"),
    ("eos", (EOS_RED, "random-detect ecn dynamic alpha 4"), "dynamic alpha 4"),
    ("eos", ("priority 3 no-drop", "priority 3 lossless"), "priority 3 lossless"),
    ("eos", "   profile T\ninterface profile T\n   command qos sideways", "qos sideways"),
    ("nxos", ("  service-policy type network-qos NQ", "  service-policy type network-qos default-fcoe-8q-nq-policy"), "default-fcoe"),
    ("nxos", "  priority-flow-control receive on", "receive on"),
    ("nxos", "hardware qos nodrop-pg-thresholds size 9 xoff 9 xon 1", "nodrop-pg"),
    ("nxos", ("    mtu 4200\n", "    mtu 4200\n    buffer-boost 2\n"), "buffer-boost 2"),
    ("os10", " priority-flow-control priority 3 no-drop", "no-drop"),
    ("os10", ("  pfc-cos 3\n", "  pfc-cos 3\n  lossless please\n"), "lossless please"),
    ("onyx", "interface ethernet 1/1 traffic-class 3 congestion-control magic", "magic"),
    ("cumulus", "nv set qos roce mode lossless-next", "lossless-next"),
    ("cumulus", "nv set interface swp1 qos headroom lossy extra-threshold 9", "extra-threshold"),
    ("cumulus", "nv set acl A rule 1 action set class 5", "set class 5"),
    ("junos", f"{COS} drop-profiles d ecn-offset 9", "ecn-offset 9"),
    ("junos", f"{ON_THE_PORT} translation-table to-dscp-from-dscp t", "translation-table"),
    ("sonic", {"QUEUE": {"Ethernet0|3": {"wred_profile": "W", "ecn_mode": "x"}}}, "ecn_mode"),
    ("sonic", {"ROCE_PROFILE": {"a": {"mode": "lossless"}}}, "ROCE_PROFILE"),
    ("linux", "dcb apptrust set dev swp1 order pcp", "apptrust"),
    ("linux", "tc filter add dev swp1 ingress flower action skbedit priority 0", "skbedit"),
    ("linux", "mlnx_qos -i swp1 --pfc 0,0,0,0,0,0,0,0", "mlnx_qos"),
]
DOUBTS = [
    ("eos", "no qos profile R", "`qos profile R`"),
    ("eos", "platform trident mmu queue profile GONE apply", "profile GONE`"),
    ("eos", "interface Ethernet1/1.5\n   qos trust cos", "subinterface Ethernet1/1.5"),
    ("nxos", "no class-map R", "`class-map type qos R`"),
    ("nxos", ("queuing output OUT", "queuing output GONE"), "queuing GONE`"),
    ("nxos", "  inherit port-profile GONE", "`port-profile GONE`"),
    ("os10", ("dscp default", "dscp GONE"), "dscp-map GONE`"),
    ("cumulus", "nv set interface swp1 qos mapping profile GONE", "`qos mapping GONE`"),
    ("junos", f"{ON_THE_PORT} scheduler-map GONE", "`scheduler-maps GONE`"),
    ("junos", "set interfaces et-0/0/0 unit 0 family inet filter input GONE", "`filter GONE`"),
    ("junos", f"{IN_VLANS} v\nset vlans v forwarding-options filter input F\n{FILTER.format('ethernet-switching')}", "the filter F"),
    ("junos", f"{IN_VLANS} v\nset vlans v l3-interface irb.7\nset interfaces irb unit 7 family inet filter input F\n{FILTER.format('inet')}", "the filter F"),
    ("junos", f"set forwarding-options family inet filter input F\n{FILTER.format('inet')}", "the filter F"),
    ("junos", f"set interfaces et-0/0/0 unit 0 family inet filter input F\n{FILTER.format('inet')}", "the filter F"),
    ("junos", "set apply-groups ELSEWHERE", "ELSEWHERE is applied"),
    ("junos", (ON_THE_PORT, "set apply-groups G\nset groups G class-of-service interfaces <et-*>"), "wildcard reaches only"),
    ("sonic", {"WRED_PROFILE": None}, "`WRED_PROFILE|W`"),
    ("sonic", {"BUFFER_QUEUE": {"Ethernet0|3": {"profile": "GONE"}}}, "`BUFFER_PROFILE|GONE`"),
    ("sonic", ('"250880"', '"0"'), "holds its headroom"),
]
WARNINGS = [
    ("nxos", "  switchport access vlan 7\ninterface vlan 6-8\n  ip address 192.0.2.1/24", "MTU of Vlan7"),
    ("junos", f"{IN_VLANS} 5-9\nset vlans v vlan-id 7\nset vlans v l3-interface irb.7", "MTU of irb.7"),
    ("cumulus", "nv set interface swp1.7 link mtu 1500", "MTU of swp1.7"),
    ("sonic", {"VLAN_SUB_INTERFACE": {"Eth0.7": {"mtu": "1500"}}}, "MTU of Eth0.7"),
    ("nxos", "  service-policy type qos output O\npolicy-map type qos O\n  class R\n    set dscp 0", "leaves with DSCP 0"),
    ("nxos", "  no service-policy type qos input IN", "no DSCP or priority leads"),
    ("eos", (EOS_RED, "random-detect drop minimum-threshold 1 kbytes maximum-threshold 2 kbytes drop-probability 9"), "WRED without ECN"),
    ("nxos", ("weight 0 ecn", "weight 0"), "WRED without ECN"),
    ("os10", (" random-detect ecn\n", ""), "WRED without ECN"),
    ("onyx", ("control ecn", "control red"), "WRED without ECN"),
    ("cumulus", "nv set qos congestion-control default-global traffic-class 3 ecn disable red enable", "WRED without ECN"),
    ("sonic", ("ecn_all", "ecn_none"), "WRED without ECN"),
    ("eos", f"   switchport access vlan 7\n{VLAN}", "up to 1500 bytes"),
    ("eos", f"   switchport access vlan 7\n{VLAN}   mtu 9214", None),
    ("eos", f"   switchport access vlan 8\n{VLAN}", None),
    ("eos", "   no switchport\n   mtu 9214\ninterface Ethernet1/1.5\n   ip address 192.0.2.1/24", "Ethernet1/1.5"),
    ("nxos", f"  switchport mode trunk\n  switchport trunk allowed vlan 5-9\n{VLAN}", "MTU of Vlan7"),
    ("nxos", f"  switchport mode trunk\n  switchport trunk allowed vlan 9\n{VLAN}", None),
    ("os10", " switchport access vlan 7\ninterface vlan7\n mtu 1532\n ip address 192.0.2.1/24", "up to 1500 bytes"),
    ("onyx", "interface ethernet 1/1 switchport access vlan 7\ninterface vlan 7 ip address 192.0.2.1/24", "up to 1500 bytes"),
    ("junos", "set interfaces et-0/0/0 unit 0 family ethernet-switching vlan members v\nset vlans v l3-interface irb.7", "MTU of irb.7"),
    ("cumulus", "nv set interface swp1 bridge domain br_default access 7\nnv set interface vlan7 link mtu 1500", "MTU of vlan7"),
    ("sonic", {"VLAN": {"Vlan7": {"mtu": "1500"}}, "VLAN_MEMBER": {"Vlan7|Ethernet0": {}}, "VLAN_INTERFACE": {"Vlan7": {}}}, "MTU of Vlan7"),
    ("junos", "set interfaces et-0/0/0 unit 0 vlan-id 1\nset interfaces et-0/0/0 unit 9 vlan-id 9", "unit 9 has another"),
    ("nxos", ("set qos-group 3", "set qos-group 3\n    set dscp 0"), "leaves with DSCP 0"),
]
TUNNELS = [
    ("eos", "interface Vxlan1\n   vxlan qos dscp propagation encapsulation", "ECN may not"),
    ("eos", "interface Vxlan1\n   vxlan qos dscp propagation encapsulation\n   vxlan qos ecn propagation", None),
    ("nxos", "interface nve1\n  member vni 7\n    mcast-group 239.0.0.1", "DSCP may not"),
    ("nxos", "interface nve1\n  service-policy type qos input IN", None),
    ("cumulus", "nv set nve vxlan enable on", "dscp action copy"),
    ("cumulus", "nv set nve vxlan state enabled\nnv set nve vxlan encapsulation dscp action copy\nnv set nve vxlan decapsulation dscp action preserve", None),
    ("junos", "set vlans v vxlan vni 7\nset forwarding-options vxlan-disable-copy-tos-encap", "remove `vxlan-disable"),
    ("os10", "nve\n source-interface loopback0", "may not survive"),
    ("onyx", "interface nve 1 vxlan source interface loopback 1", "may not survive"),
    ("sonic", {"VXLAN_TUNNEL": {"vtep": {"src_ip": "192.0.2.1"}}}, "may not survive"),
    ("linux", "ip link add vx0 type vxlan id 7", "give vx0 `tos inherit`"),
    ("linux", "ip link add name vx0 type vxlan id 7 tos inherit", None),
]
# fmt: on


@pytest.mark.parametrize(("platform", "change", "expected"), READINGS, ids=short)
def test_what_the_switch_would_do(platform, change, expected):
    found = parsed(platform, changed(platform, change))
    port = found["ports"][first_port(platform)]
    lossless = [each for each in port["classes"] if each["lossless_priority"] is not None]
    port["paused"] = [value for each in lossless for value in each["dscp"] or each["pcp"]]
    port["marked"] = [each["queue"] for each in lossless if each["ecn"]]
    assert {name: port[name] for name in expected} == expected
    assert (found["unknown"], found["untested"]) == ([], [])


@pytest.mark.parametrize(("platform", "change", "line"), UNKNOWN, ids=short)
def test_a_qos_line_that_is_not_understood_is_listed(platform, change, line):
    found = parsed(platform, changed(platform, change))
    (listed,) = found["unknown"]
    assert line in listed and line in found["untested"][0] and found["status"] == "untested"


@pytest.mark.parametrize(
    ("platform", "change"),
    [
        ("eos", "interface Ethernet2\n   qos sideways"),
        ("eos", "qos profile SPARE\n   qos sideways"),
        ("junos", f"{COS} interfaces xe-* sideways"),
        ("cumulus", "nv set interface swp2 qos sideways on"),
    ],
)
def test_such_a_line_casts_no_doubt_on_a_port_that_it_does_not_reach(platform, change):
    found = parsed(platform, changed(platform, change))
    assert found["unknown"] and found["ports"][first_port(platform)]["notes"] == []


@pytest.mark.parametrize(("platform", "change", "warning"), WARNINGS + TUNNELS, ids=short)
def test_routed_interfaces_and_tunnels_on_the_way(platform, change, warning):
    found = parsed(platform, changed(platform, change))
    assert warning in found["warnings"][0] if warning else found["warnings"] == []
    assert found["status"] == "lossless"
    assert found["vxlan"] == ((platform, change, warning) in TUNNELS)


@pytest.mark.parametrize(("platform", "change", "doubt"), DOUBTS, ids=short)
def test_what_a_text_leaves_open(platform, change, doubt):
    found = parsed(platform, changed(platform, change))
    assert doubt in found["untested"][0] and found["status"] == "untested"


@pytest.mark.parametrize(
    ("platform", "change"),
    [
        ("eos", "interface Ethernet2\n   service-profile GONE"),
        ("nxos", "interface Ethernet1/2\n  service-policy type qos input GONE"),
        ("junos", f"{COS} interfaces et-0/0/1 scheduler-map GONE"),
        ("cumulus", "nv set interface swp2 qos mapping profile GONE"),
        ("sonic", {"QUEUE": {"Ethernet4|3": {"wred_profile": "GONE"}, **SONIC["QUEUE"]}}),
    ],
    ids=short,
)
def test_an_undefined_object_casts_no_doubt_on_a_port_that_does_not_use_it(platform, change):
    found = parsed(platform, changed(platform, change))
    assert "GONE" in found["untested"][0] and found["ports"][first_port(platform)]["notes"] == []


def test_a_line_that_many_ports_have_is_told_once():
    found = parsed("eos", "interface Ethernet1-3\n   qos sideways\n")
    assert found["untested"] == [
        "On Ethernet1, Ethernet2, Ethernet3, Shorttail does not understand `qos sideways`."
    ]


def test_nvues_yaml_with_a_banner_an_unset_and_a_prompt_after_it():
    text = """Welcome: to [NVIDIA] Cumulus
    - set:
        qos: {roce: {mode: lossless}}
        interface: {swp1-2: {link: {mtu: 1500}}}
    - unset:
        interface: {swp2: {link: {mtu: null}}}
cumulus@leaf:mgmt:~$ logout
"""
    found = parsed("cumulus", text + "Connection to leaf closed.\n")
    assert (found["lossless_priorities"], found["ports"]["swp1"]["mtu"]) == ([3], 1500)
    assert found["ports"].get("swp2", {"mtu": 9216})["mtu"] == 9216


def test_nvues_documents_and_the_commands_after_them_are_taken_in_order():
    text = """set:
  qos: {roce: {mode: lossy}}
  system:
    message:
      pre-login: |
        nv set qos roce enable off
---
set:
  qos: {roce: {mode: lossless}}
nv set interface swp1 link mtu 1500
"""
    found = parsed("cumulus", text)
    assert (found["lossless_priorities"], found["ports"]["swp1"]["mtu"]) == ([3], 1500)


def test_an_nvue_script_with_a_variable_for_its_ports_is_refused():
    loop = "for i in 1 2; do nv set interface swp$i qos link-pause profile P; done"
    with pytest.raises(Refusal, match="has a variable"):
        parsed("cumulus", changed("cumulus", loop))


def test_junos_braces_may_delete():
    text = (
        "interfaces { et-0/0/0 { mtu 9216; } }\ninterfaces { et-0/0/0 { delete: mtu; disable; } }"
    )
    assert parsed("junos", text)["ports"]["et-0/0/0"]["mtu"] == 1500


def test_a_sonic_port_that_is_down_still_needs_a_pool():
    change = {"PORT": {"Ethernet0": {"admin_status": "down"}}, "BUFFER_POOL": None}
    assert "no buffer pool" in parsed("sonic", changed("sonic", change))["faults"][0]


def test_lines_in_other_blocks_are_not_taken_for_a_ports():
    text = (
        GOOD["eos"] + "ip routing\nrouter path-selection\n   mtu 1400\n   priority-flow-control x\n"
    )
    assert parsed("eos", text) == parsed("eos", GOOD["eos"])


def test_a_banner_that_never_ends_is_an_error_and_not_the_end_of_the_text():
    with pytest.raises(Refusal, match="never ends"):
        parsed("eos", GOOD["eos"] + "banner motd\ninterface Ethernet1/1\n   flowcontrol send on")


@pytest.mark.parametrize(
    ("system", "text"),
    [
        ("Dell Enterprise SONiC", "interface Eth1/1\n mtu 9216\n queue 3 wred-policy W"),
        ("Dell Enterprise SONiC", json.dumps({"PORT": {"Eth1/1": {"mtu": "9100"}}}, indent=1)),
        ("Nokia SR Linux", "set / interface ethernet-1/1 admin-state enable"),
        ("Huawei VRP", "interface 100GE1/0/1\n dcb pfc enable mode manual"),
        ("Comware", "interface HundredGigE1/0/1\n priority-flow-control no-drop dot1p 3"),
        ("Cisco IOS XR", "interface FourHundredGigE0/0/0/1\n mtu 9000"),
        ("Aruba AOS-CX", "qos queue-profile q\n    map queue 3 local-priority 3"),
        ("Cumulus Linux before version 5", "net add roce lossless"),
    ],
)
@pytest.mark.parametrize("platform", GOOD)
def test_an_unsupported_system_is_named_and_is_not_told_to_pose_as_another(platform, system, text):
    with pytest.raises(Refusal, match=f"{system}, which Shorttail does not support.*: other"):
        parsed(platform, text)


@pytest.mark.parametrize("other", GOOD)
def test_another_supported_platform_is_named(other):
    with pytest.raises(Refusal, match=f"looks like the platform {other}"):
        parsed("sonic" if other == "junos" else "junos", GOOD[other])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cumulus-pfc-without-pool.sh", {"status": "fail"}),
        ("cumulus-yaml-after-login-banner.txt", LOSSLESS),
        ("eos-ecn-by-delay.cfg", LOSSLESS),
        ("eos-flat-queue.cfg", {"ecn": True}),
        ("eos-interface-defaults-mtu.cfg", {"mtu": 9214}),
        ("eos-svi-mtu-1500.cfg", {"notes": ["routed packets pass up to 1500 bytes, so raise the MTU of Vlan10 if RoCE crosses it"]}),
        ("junos-cos-stanza-only.conf", {"lossless_priorities": [3]}),
        ("junos-link-pause.set", {"status": "fail"}),
        ("junos-tagged-unit.set", {**LOSSLESS, "trust": "dscp"}),
        ("junos-zero-lossless-buffer.set", {"status": "fail"}),
        ("nxos-port-profile.cfg", {**LOSSLESS, "mtu": 9216}),
        ("nxos-undefined-network-class.cfg", {"undefined": ["class-map type network-qos MY-RDMA"]}),
        ("nxos-vpc-peer-link.cfg", {**LOSSLESS, "mtu": 9216}),
        ("os10-one-space-classes.cfg", {"lossless_priorities": [3]}),
        ("sonic-no-buffer-pools.json", {"status": "fail"}),
    ],
)  # fmt: skip
def test_the_reference_cases(reference, name, expected):
    found = parsed(name.partition("-")[0], (reference / "switch-cases" / name).read_text())
    (port,) = found["ports"].values()
    assert {key: {**port, **found}[key] for key in expected} == expected
