"""Switches' operating systems: the names that inventories give them, and how each shows itself."""

from __future__ import annotations

import difflib
import functools
import re
from dataclasses import dataclass

from ..core.refusal import Refusal
from .connection import Recognise
from .names import printable

BY_HAND = "Apply its settings sheet by hand, then set fabric_switches_ready: true"
_SEARCHED = 1 << 18  # characters of a configuration


class OtherSystem(Refusal):
    """The switch does not run the platform that it was taken for."""


class Unreadable(Refusal):
    def __init__(
        self,
        title: str,
        what: str,
        remedy: str = "Check the platform, and give the text as the switch prints it",
    ) -> None:
        super().__init__(f"This cannot be read as {title}'s configuration: {what}", remedy)


@dataclass(frozen=True)
class System:
    title: str
    names: str = ""  # Ansible's, netmiko's and NAPALM's, beyond its platform's own
    sign: str = r"(?!)"  # in `show version`, or in the files that a shell shows
    lines: str = r"(?!)"  # how lines of its configuration begin that no supported other has
    platform: str | None = None  # None: it is not supported

    def shows_in(self, text: str) -> bool:
        return bool(re.search(self.sign, text, re.MULTILINE))


# fmt: off
# These also show the signs of a supported system, and would take its commands, to another effect.
_LOOKALIKES = (
    System("Dell Enterprise SONiC", "dellemc.enterprise_sonic.sonic enterprise_sonic dell_sonic dell_enterprise_sonic",
           r"Enterprise SONiC Distribution by Dell",
           r"qos[ -]map (?:dscp-tc|tc-queue|tc-pg) |qos-map pfc-priority-queue |queue \d wred-policy |qos wred-policy |roce enable"
           r"|priority-flow-control priority \d *$|interface-naming (?:standard|native)|\"intf_naming_mode\"|\"Eth\d+/[\d/]+\" *:\s*\{"),
    System("Enterprise SONiC, Broadcom's or Dell's", "broadcom_sonic",
           r"Enterprise SONiC Distribution by|\d-(Enterprise|Cloud|Campus|Edge)_(Base|Adv|Standard|Premium)"),
    System("NVIDIA NVOS", "nvos nvidia.nvos.httpapi", r"^build_version: '?nvos|^product-name +nvos"),
    System("Cumulus Linux before version 5", "", r"^NAME=\"Cumulus Linux\"\s+VERSION_ID=\"?[2-4]\.",
           r"net add (?:interface|roce|bond|bridge) "),
)
# Where a text fits several, the first counts.
_SYSTEMS = (
    *_LOOKALIKES,
    System("SONiC", "edgecore_sonic", r"^SONiC Software Version|^build_version:",
           r"\"(?:DEVICE_METADATA|PORT_QOS_MAP|BUFFER_POOL)\"", "sonic"),
    System("Cumulus Linux", "cumulus_linux nvidia.nvue.nvue", r"Cumulus Linux", r"nv set |- set:", "cumulus"),
    System("Juniper Junos", "juniper_junos juniper", r"^Junos: |^JUNOS ",
           r"(?:set )?class-of-service |set interfaces (?:et|xe)-", "junos"),
    System("a Linux switch", lines=r"(?:sudo )?(?:dcb \w+ (?:set|add|replace) dev|tc qdisc) ", platform="linux"),
    System("NVIDIA Onyx", "mellanox mellanox_mlnxos community.network.onyx", r"^Product name: +(Onyx|MLNX-OS)",
           r"dcb priority-flow-control |interface ethernet \S+ (?:traffic-class|qos trust) ", "onyx"),
    System("Dell OS10", "dell_os10", r"OS10[ -]Enterprise|^/opt/dell/os10",
           r"service-policy (?:input|output) type |trust (?:dscp|dot1p)-map ", "os10"),
    System("Arista EOS", "arista_eos arista", r"^ ?Arista \w|^/etc/Eos-release",
           r"service-profile |qos profile |priority-flow-control priority \d no-drop|! device: .*EOS", "eos"),
    System("Cisco NX-OS", "cisco_nxos", r"Cisco Nexus Operating System",
           r"service-policy type (?:network-qos|queuing) |feature (?:lldp|vpc|lacp)", "nxos"),
    System("AsterNOS", "asternos", lines=r"qos roce loss(?:less|y)|diffserv-map type "),
    System("Nokia SR Linux", "nokia.srlinux.srlinux srlinux sr_linux nokia_srl nokia_srlinux srl",
           r"SR Linux|srlinux CLI|^/opt/srlinux|^Chassis Type +: 7\d\d0 [IS]XR",
           r"(?:set / ?)?interface ethernet-\d+/\d+|set / (?:qos|network-instance) |\"srl_nokia-"),
    System("Nokia SR OS", "nokia.sros.md nokia.sros.classic nokia_sros sros", r"^TiMOS-",
           r"/configure (?:qos|port|card) |# TiMOS-"),
    System("Cisco IOS XR", "cisco.iosxr.iosxr iosxr cisco_xr", r"Cisco IOS XR Software",
           r"!! IOS XR Configuration|interface (?:Ten|Forty|Hundred|FourHundred)GigE\d+/\d+/\d+/\d"),
    System("Dell OS9", "dellemc.os9.os9 os9 dellos9 dell_os9 dell_force10", r"Dell .*Real Time Op",
           r"dcb-map \S|interface (?:fortyGigE|hundredGigE|twentyFiveGigE|TenGigabitEthernet) \d"),
    System("Dell OS6", "dellemc.os6.os6 os6 dellos6 dell_os6"),
    System("Comware", "comware hp_comware h3c_comware", r"Comware Software",
           r"priority-flow-control no-drop dot1p |interface (?:Ten-GigabitEthernet|Twenty-FiveGigE)\d"),
    System("Huawei VRP", "community.network.ce ce huawei huawei_vrp", r"Huawei Versatile Routing",
           r"dcb pfc enable|interface (?:10|25|40|100|200|400)GE\d"),
    System("Cisco IOS", "cisco.ios.ios ios iosxe cisco_ios cisco_xe", r"Cisco IOS (XE )?Software",
           r"interface (?:(?:Ten)?GigabitEthernet|TwentyFiveGigE|HundredGigE)\d"),
    System("Aruba AOS-CX", "arubanetworks.aoscx.aoscx aoscx aruba_aoscx", r"ArubaOS-CX|^AOS-CX",
           r"!Version (?:ArubaOS-CX|AOS-CX)|qos (?:queue|schedule)-profile |interface \d+/\d+/\d+ *$"),
    System("Extreme EXOS", "community.network.exos exos extreme_exos", r"ExtremeXOS", r"(?:create|configure) qosprofile "),
    System("MikroTik RouterOS", "community.routeros.routeros routeros", r"MikroTik RouterOS", r"/interface ethernet"),
    System("VyOS", "vyos.vyos.vyos vyos", r"^Version: +VyOS|^NAME=\"?VyOS"),
)
# fmt: on
_UNSUPPORTED = [each for each in _SYSTEMS if not each.platform]
_UNSUPPORTED_LINE = re.compile(
    "(?m)^[ \t]*(?:{})".format("|".join(f"({each.lines})" for each in _UNSUPPORTED))
)


def _bare(name: str) -> str:
    return re.sub(r"[\s-]", "_", re.sub(r"_(ssh|telnet)$", "", name.strip().lower()))


def named(name: str) -> System | None:
    return next(
        (each for each in _SYSTEMS if _bare(name) in (each.platform, *each.names.split())), None
    )


def unsupported(name: str) -> str | None:
    """The title for a name that is none of our platforms'. None if it is one of them misspelt."""
    if system := named(name):
        return system.title
    spellings = [
        each.replace("_", "")
        for system in _SYSTEMS
        if system.platform
        for each in (system.platform, *system.names.split())
    ]
    word = _bare(name).replace("_", "")
    # A name that adds to one of ours, as a vendor's own SONiC does, is another system's.
    near = difflib.get_close_matches(word, spellings, 1, 0.75)
    is_misspelt = near and abs(len(word) - len(near[0])) <= 1
    return None if is_misspelt else f"'{printable(name, 60)}'"


def not_supported(title: str) -> OtherSystem:
    return OtherSystem(f"it runs {title}, which Shorttail does not support", BY_HAND)


def _recognise(platform: str, text: str) -> None:
    shown = [each for each in _SYSTEMS if each.shows_in(text)]
    if not shown or (shown[0] not in _LOOKALIKES and any(e.platform == platform for e in shown)):
        return
    if not shown[0].platform:
        raise not_supported(shown[0].title)
    raise OtherSystem(
        f"it runs {shown[0].title}, but its platform is given as {platform}",
        f"Set ansible_network_os: {shown[0].platform}",
    )


def check_for(platform: str) -> Recognise | None:
    """None for a platform of the user's own, whose signs only they know."""
    is_ours = any(each.platform == platform for each in _SYSTEMS)
    return functools.partial(_recognise, platform) if is_ours else None


def check_supported(text: str, title: str) -> None:
    """Of a configuration. Some of these would parse, as a switch that has no QoS."""
    signs = _UNSUPPORTED_LINE.finditer(text, 0, _SEARCHED)
    if found := min(signs, key=lambda each: each.lastindex or 0, default=None):
        system = _UNSUPPORTED[(found.lastindex or 1) - 1]
        raise Unreadable(
            title,
            f"`{found[0].strip()}` is from {system.title}, which Shorttail does not support",
            "Set switch_qos_platform: other, and compare the switch with its settings sheet by hand",
        )


def with_likely_platform(refusal: Refusal, text: str, tried: str) -> Refusal:
    shown = [
        each.platform
        for each in _SYSTEMS
        if each.platform and re.search(rf"(?m)^[ \t{{]*(?:{each.lines})", text[:_SEARCHED])
    ]
    if not shown or tried in shown:
        return refusal
    return Refusal(refusal.cause, f"It looks like the platform {shown[0]}, so try that")
