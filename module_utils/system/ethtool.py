"""Asking ethtool, where "this port has no such thing" differs from getting no answer."""

from __future__ import annotations

import re

from ..core import commands

_NO_SUCH_THING = "not supported|no stats available"


def ask(port: str, *options: str, none_if: str = "") -> str:
    """Empty if the driver has no such thing, which a failure that matches `none_if` also means."""
    outcome = commands.system("ethtool", *options, port, seconds=20)
    if outcome.status == 0:
        return outcome.output
    means_none = "|".join(filter(None, [_NO_SUCH_THING, none_if]))
    if outcome.status is not None and re.search(means_none, outcome.output):
        return ""
    what = f"`{' '.join(['ethtool', *options, port])}`"
    raise commands.failure(what, outcome, "Install ethtool, or read `dmesg` on the node", None)
