"""Reading the firewall that is in force."""

from __future__ import annotations

import errno
import json
import os
import socket
import struct
from pathlib import Path
from typing import Iterator

from ..core import commands
from ..core.files import read_text
from ..core.refusal import Refusal
from ..model.firewall import Filter, Firewall
from . import firewall_rules

_NETLINK_NETFILTER, _GET_CHAIN, _DUMP_REQUEST = 12, 10 << 8 | 4, 0x301
_ERROR, _DONE = 2, 3
_TABLE, _NAME, _HOOK, _HOOK_NUMBER, _INPUT = 1, 3, 4, 1, 1
_FAMILIES = {1: "inet", 2: "ip"}


def _attributes(data: bytes) -> dict[int, bytes]:
    found = {}
    while data:
        length, kind = struct.unpack_from("=HH", data)
        found[kind & 0x3FFF], data = data[4:length], data[max(4, length + 3 & ~3) :]
    return found


def _dumped_chains() -> Iterator[bytes]:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER) as link:
        link.settimeout(10)
        link.send(struct.pack("=IHHII4x", 20, _GET_CHAIN, _DUMP_REQUEST, 1, 0))
        data = b""
        while True:
            data = data or link.recv(65536)
            length, kind, code = struct.unpack_from("=IH10xi", data)
            if kind in (_ERROR, _DONE) and code:
                raise OSError(-code, os.strerror(-code))
            if kind == _DONE:
                return
            yield data[16:length]
            data = data[length + 3 & ~3 :]


def _input_chains() -> list[str]:
    """As `family table chain`. nftables' rules stay in force without the tool that lists them."""
    try:
        chains = [(each[0], _attributes(each[4:])) for each in _dumped_chains()]
    except OSError as error:
        if error.errno in (errno.EPROTONOSUPPORT, errno.EOPNOTSUPP, errno.EINVAL):
            return []  # this kernel has no nftables
        cause = f"nft is not installed, and the kernel did not list its chains ({error})"
        raise Refusal(cause, "Install nftables") from None
    return [
        " ".join([_FAMILIES[family], *(own[key][:-1].decode() for key in (_TABLE, _NAME))])
        for family, own in chains
        if family in _FAMILIES
        and _attributes(own.get(_HOOK, b"")).get(_HOOK_NUMBER) == _INPUT.to_bytes(4, "big")
    ]


def _listing(*command: str) -> str:
    outcome = commands.system(*command)
    if outcome.status != 0 and "not supported" not in outcome.output:
        raise commands.failure(f"`{' '.join(command)}`", outcome, "Run it on the node", None)
    return outcome.output if outcome.status == 0 else ""


def _filters(root: Path) -> list[Filter]:
    has_nft, has_iptables = commands.has("nft"), commands.has("iptables-save")
    has_legacy = "filter" in read_text(root / "proc/net/ip_tables_names")
    if has_legacy and not has_iptables:
        cause = "the kernel has an iptables filter, and iptables-save is not installed"
        raise Refusal(cause, "Install iptables")
    found, shown = [], []  # the tables of nftables that iptables-save has listed
    if has_iptables:
        # Asked for one table by name, the legacy tool would load its module.
        text = _listing("iptables-save")
        texts = [text]
        # Up to 1.8.7, as on Ubuntu 22.04, the heading does not say which kind of tool it is.
        if not has_legacy or "(nf_tables)" in text or not text.strip() or "iptables-legacy" in text:
            shown = [f"ip {line[1:]}" for line in text.splitlines() if line.startswith("*")]
            texts += [_listing("iptables-legacy-save")] if has_legacy else []
        for each in texts:
            found += firewall_rules.of_iptables(each.partition("*filter")[2].partition("COMMIT")[0])
    if not has_nft and (unseen := set(_input_chains()) - {f"{each} INPUT" for each in shown}):
        cause = f"the kernel has the firewall chain {min(unseen)}, and nft is not installed"
        raise Refusal(cause, "Install nftables")
    skipped = "ip filter" if "ip filter" in shown else ""
    lines = _listing("nft", "--json", "list", "ruleset").splitlines() if has_nft else []
    for line in (line for line in lines if not line.startswith("#") and line.strip()):
        found += firewall_rules.of_nftables(json.loads(line)["nftables"], skipped)
    return found


def filters(root: Path = Path("/")) -> list[Filter]:
    try:
        return _filters(root)
    except (ValueError, LookupError, TypeError) as error:
        cause = f"the firewall's rules are in a form that is not known ({error})"
        raise Refusal(cause, "Please report this, with `nft list ruleset`") from None


def survey(has_our_rules: bool) -> Firewall:
    ephemeral = read_text(Path("/proc/sys/net/ipv4/ip_local_port_range"), "32768 60999").split()
    found: Firewall = {
        "filters": [],
        "unread": "",
        "ephemeral_ports": list(map(int, ephemeral)),
        "has_our_rules": has_our_rules,
    }
    try:
        return {**found, "filters": filters()}
    except Refusal as refusal:
        return {**found, "unread": refusal.cause}
