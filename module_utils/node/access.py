"""The group whose members may run jobs on DPDK."""

from __future__ import annotations

import grp
import pwd
import re
from pathlib import Path

from ..core import commands
from ..core.files import read_text
from ..system.ledger import Ledger

_REMEDY = "If accounts come from a directory, create the group there"


def _members(group: str) -> list[str] | None:
    try:
        return grp.getgrnam(group).gr_mem
    except KeyError:
        return None


def _leave(ledger: Ledger, group: str, users: list[str]) -> None:
    for user in users:
        if ledger.did(f"- {user} in {group}"):
            commands.must("Remove it by hand", "gpasswd", "--delete", user, group)


def _still_in(group: str, users: list[str]) -> list[str]:
    """A process keeps the groups that it started with."""
    names = {pwd.getpwnam(each).pw_uid: each for each in users if has_account(each)}
    number, found = str(grp.getgrnam(group).gr_gid), set()
    for status in map(read_text, Path("/proc").glob("[0-9]*/status")):
        fields = dict(re.findall(r"(?m)^(Uid|Groups):(.*)", status))
        if number in fields.get("Groups", "").split():
            found.add(int(fields["Uid"].split()[0]))
    return [name for uid, name in names.items() if uid in found]


def has_account(user: str) -> bool:
    try:
        return bool(pwd.getpwnam(user))
    except KeyError:
        return False


def converge(ledger: Ledger, group: str, users: list[str]) -> list[str]:
    """Only those whom we put in are taken out. Returns those of them who are still logged in."""
    members = _members(group)
    entry = ledger.section("groups").get(group, {"created": members is None, "users": []})
    joining = [user for user in users if user not in (members or [])]
    ours = sorted({*entry["users"], *joining})
    if members is None or joining:
        ledger.record("groups", {group: {**entry, "users": ours}})
    if members is None and ledger.did(f"+ the group {group}"):
        commands.must(_REMEDY, "groupadd", "--system", group)
    leaving = [user for user in ours if user not in users and user in (members or [])]
    _leave(ledger, group, leaving)
    for user in joining:
        if ledger.did(f"+ {user} in {group}"):
            commands.must(_REMEDY, "gpasswd", "--add", user, group)
    if (staying := [user for user in ours if user in users]) != ours:
        ledger.record("groups", {group: {**entry, "users": staying}})
    return _still_in(group, leaving) if leaving else []


def withdraw(ledger: Ledger) -> None:
    for group, entry in ledger.section("groups").items():
        members = _members(group)
        if members is not None and entry["created"]:
            if ledger.did(f"- the group {group}"):
                commands.must("Remove it by hand", "groupdel", group)
        else:
            _leave(ledger, group, [user for user in entry["users"] if user in (members or [])])
        ledger.forget("groups", group)
