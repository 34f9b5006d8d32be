"""Whether a node's firewall closes a rail, from the text of its rules."""

from __future__ import annotations

import errno
import os
import re
import socket
import struct
from pathlib import Path

from ..core import commands
from ..core.files import read_text
from ..core.refusal import Refusal
from ..core.text import some_of
from ..model.evidence import Node
from ..model.plan import Plan
from .definition import Judgement, NodeCheck, passed, reads, warned

_CLOSED = re.compile(
    r"(?m)hook input [^\n]*policy drop|^:INPUT DROP|^-A INPUT -j (REJECT|DROP)|^\s*reject with icmpx"
)
_TOOLS = (("nft", "list", "ruleset"), ("iptables-save",))
_NETLINK_NETFILTER, _GET_CHAIN, _DUMP_REQUEST = 12, 10 << 8 | 4, 0x301
_ERROR, _DONE = 2, 3


def _kernel_has_chains() -> bool:
    """nftables' rules stay in force without the tool that lists them."""
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER) as link:
            link.settimeout(10)
            link.send(struct.pack("=IHHII4x", 20, _GET_CHAIN, _DUMP_REQUEST, 1, 0))
            kind, code = struct.unpack_from("=4xH10xi", link.recv(65536))
        if kind == _ERROR:
            raise OSError(-code, os.strerror(-code))
    except OSError as error:
        if error.errno in (errno.EPROTONOSUPPORT, errno.EOPNOTSUPP, errno.EINVAL):
            return False  # this kernel has no nftables
        cause = f"nft is not installed, and the kernel did not list its chains ({error})"
        raise Refusal(cause, "Install nftables") from None
    return bool(kind != _DONE)


def _rules(root: Path) -> str:
    installed = [each for each in _TOOLS if commands.has(each[0])]
    if not installed and _kernel_has_chains():
        raise Refusal("the kernel has firewall rules, and nft is not installed", "Install nftables")
    if _TOOLS[1] not in installed and "filter" in read_text(root / "proc/net/ip_tables_names"):
        cause = "the kernel has an iptables filter, and iptables-save is not installed"
        raise Refusal(cause, "Install iptables")
    texts = []
    for command in installed:
        outcome = commands.system(*command)
        if outcome.status != 0 and "not supported" not in outcome.output:
            raise commands.failure(f"`{' '.join(command)}`", outcome, "Run it on the node", None)
        texts.append(outcome.output)
    return "\n".join(texts)


def closed_rails(rules: str, rails: dict[str, str]) -> list[str]:
    """Those that a firewall's text does not let in as a whole. `rails` has each port's subnet."""
    if not _CLOSED.search(rules):
        return []
    letting_in = [
        re.findall(r"[\w.:/*+-]+", line)
        for line in rules.splitlines()
        if re.search("(?i)accept|trusted", line) and "dport" not in line
    ]
    words = {word for line in letting_in for word in line}
    prefixes = tuple(word[:-1] for word in words if word[1:] and word[-1] in "*+")
    unnamed = (name for name, subnet in rails.items() if not {name, subnet} & words)
    return [name for name in unnamed if not name.startswith(prefixes)]


@reads("firewall")
def closed(plan: Plan, root: Path) -> list[str]:
    return closed_rails(_rules(root), {each["name"]: each["subnet"] for each in plan["rail_ports"]})


@NodeCheck("host.firewall", "the rails open between the nodes")
def firewall(node: Node) -> Judgement:
    if rails := closed.of(node):
        cause = "a firewall turns new connections away, and has no rule for all of "
        remedy = "Trust the rails: Gloo and NCCL listen on ports that they pick"
        return warned(cause + some_of(rails), remedy)
    return passed("no firewall closes a rail by default")
