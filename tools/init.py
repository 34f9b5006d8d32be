"""`make init HOSTS=...`: an inventory, approved host keys, and a test of SSH and sudo."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from module_utils.core.files import write_text
from module_utils.core.refusal import Refusal
from module_utils.plan.inventory import MOST_NODES

from . import command, operate

_HOST = re.compile(r"(?:(\w[\w.-]*)@)?(\w[\w.-]*)(?::(\d{1,5}))?")
_RANGE = re.compile(r"\[(\d{1,9})[-:](\d{1,9})\]")
_VARIABLES = """\
---
# All of these may stay unset. docs/variables.md has the rest.

# The subnets or ports that carry training traffic. Without this, the fabric is discovered.
# fabric_rails: [198.51.100.0/24]

# What a run may do that could disturb others. ALLOW=a,b adds to it for one run.
# cluster_allow: [reboot, link_flap, load_tests]

# You vouch that the switches have PFC as docs/qos.md describes, so the NICs get it too.
# fabric_switches_ready: true
"""


@dataclass(frozen=True)
class Host:
    name: str
    user: str | None
    port: str | None

    @property
    def line(self) -> str:
        settings = {"ansible_user": self.user, "ansible_port": self.port}
        return " ".join(
            [self.name, *(f"{name}={value}" for name, value in settings.items() if value)]
        )


def _expanded(word: str) -> list[str]:
    if not (found := _RANGE.search(word)):
        return [word]
    first, last = found.groups()
    if not 0 <= int(last) - int(first) < MOST_NODES or _RANGE.search(word, found.end()):
        raise Refusal(f"HOSTS has '{word}'", f"Use one rising range of at most {MOST_NODES}")
    numbers = (str(each).zfill(len(first)) for each in range(int(first), int(last) + 1))
    return [word.replace(found[0], each) for each in numbers]


def parse(text: str) -> list[Host]:
    hosts: dict[str, Host] = {}
    for word in (each for given in text.replace(",", " ").split() for each in _expanded(given)):
        if not (found := _HOST.fullmatch(word)):
            raise Refusal(f"HOSTS has '{word}'", "Use names or addresses, as in me@node[1-4]:22")
        if found[2] in hosts:
            raise Refusal(
                f"HOSTS has {found[2]} twice", "List each machine once, by a name of its own"
            )
        if len(hosts) == MOST_NODES:
            raise Refusal(
                f"HOSTS has more than the limit of {MOST_NODES} hosts", "Check its ranges"
            )
        hosts[found[2]] = Host(found[2], found[1], found[3])
    if not hosts:
        raise Refusal(
            "No host was named", "Run `make init HOSTS='node1 node2'`, or HOSTS='me@node[1-4]'"
        )
    return list(hosts.values())


def _ssh(
    host: Host, given: list[str], *options: str, script: str = "true"
) -> subprocess.CompletedProcess[str]:
    words = [
        "ssh",
        *options,
        "-oBatchMode=yes",
        "-oConnectTimeout=15",
        "-oControlPath=none",
        *given,
    ]
    words += [*(["-l", host.user] if host.user else []), *(["-p", host.port] if host.port else [])]
    try:
        return subprocess.run(
            [*words, host.name, script],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=90,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, 255, "", "no answer in 90 s")


def _unknown_key(host: Host, given: list[str]) -> str:
    """Its line for known_hosts. Empty if ssh knows the host, or knows another key for it."""
    said = _ssh(host, given, "-oStrictHostKeyChecking=yes").stderr
    if "host key is known for" not in said:
        return ""
    with tempfile.NamedTemporaryFile("r") as seen:
        _ssh(
            host,
            given,
            "-oStrictHostKeyChecking=accept-new",
            f"-oUserKnownHostsFile={seen.name}",
            "-oPreferredAuthentications=none",
            "-oHashKnownHosts=no",
        )
        return seen.read()


def _approve(keys: dict[Host, str], given: list[str], variables: Mapping[str, str]) -> None:
    print(
        "These host keys are new. Compare them with your provider's, or with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` at each console."
    )
    for host, key in keys.items():
        shown = subprocess.run(
            ["ssh-keygen", "-l", "-f", "-"], input=key, capture_output=True, text=True, check=True
        )
        print(f"  {host.name}: {shown.stdout.strip()}")
    if not command.is_on(variables, "YES") and not operate.agrees("Trust them?"):
        raise Refusal(
            "The host keys were not approved",
            "Run this in a terminal, or add YES=1 to approve them unseen",
        )
    for host, key in keys.items():
        files = re.findall(r"(?m)^userknownhostsfile (.*)", _ssh(host, given, "-G").stdout)[0]
        path = Path(re.split(r" (?=[/~])", files)[0]).expanduser()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        is_open = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
        with path.open("a") as known:
            known.write("\n" * is_open + key)


def _obstacle(host: Host, given: list[str], arguments: str) -> str:
    script = "command -v python3 >/dev/null || exit 3; [ $(id -u) = 0 ] || sudo -n true || exit 4"
    done = _ssh(host, given, "-oStrictHostKeyChecking=yes", script=f"sh -c {shlex.quote(script)}")
    said = (done.stderr.strip().splitlines() or ["it gave no reason"])[-1].rstrip(".")
    if "IDENTIFICATION HAS CHANGED" in done.stderr:
        return "its host key has changed. Find out why, then update known_hosts"
    if "password is required" in said:
        return (
            ""
            if re.search("--ask-become-pass|-K", arguments)
            else "sudo wants a password. Add ARGS=--ask-become-pass"
        )
    if "Permission denied" in said:
        return (
            ""
            if re.search("--ask-pass|-k", arguments)
            else f"{said}. Copy your key with ssh-copy-id, name the user as in me@{host.name}, or add ARGS=--ask-pass"
        )
    return {0: "", 3: "it has no python3. Install it", 4: f"{said}. Give the user sudo rights"}.get(
        done.returncode, said
    )


def _write(path: Path, hosts: list[Host], given: list[str]) -> None:
    text = "# The nodes, with or without GPUs. Their order is their rank.\n[gpu_nodes]\n"
    text += "".join(f"{host.line}\n" for host in hosts)
    text += f"\n[all:vars]\nansible_ssh_common_args={shlex.join(given)!r}\n" if given else ""
    text += "\n# Listing a switch gets it audited, no more. See docs/switches.md.\n# [switches]\n# leaf1 ansible_network_os=eos\n"
    if path.exists() and (path.is_dir() or path.read_bytes() != text.encode()):
        raise Refusal(
            f"{path} exists, and is left as it is",
            "Edit it and run `make preflight`, or add INVENTORY=another/hosts",
        )
    write_text(path, text)
    if not (path.parent / "group_vars").exists():
        write_text(path.parent / "group_vars/gpu_nodes.yml", _VARIABLES)
    print(f"Wrote {path}")


def prepare(variables: Mapping[str, str]) -> None:
    command.check_names("init", variables)
    hosts, given = parse(variables.get("HOSTS", "")), command.split(variables, "SSH_ARGS")
    _write(Path(variables.get("INVENTORY") or "inventory/hosts").expanduser(), hosts, given)
    with ThreadPoolExecutor(16) as pool:
        keys = zip(hosts, pool.map(lambda host: _unknown_key(host, given), hosts), strict=True)
        if unknown := {host: key for host, key in keys if key}:
            _approve(unknown, given, variables)
        found = list(
            pool.map(lambda host: _obstacle(host, given, variables.get("ARGS", "")), hosts)
        )
    for host, obstacle in zip(hosts, found, strict=True):
        print(f"  {host.name}: {obstacle or 'it answers'}.")
    if any(found):
        raise Refusal("Not every host is ready", "Mend those, then run the same command")


if __name__ == "__main__":
    try:
        prepare(os.environ)
    except (Refusal, OSError) as error:
        sys.exit(f"FAILED: {error}")
    operate.main("preflight", "inventory")
