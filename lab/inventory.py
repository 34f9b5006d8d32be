"""What Ansible and ssh need to reach the lab, written as a user would write it."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import yaml

from module_utils.core.files import write_text
from module_utils.model.consents import CONSENTS

from .image import USER


def write(
    directory: Path,
    ports: dict[str, int],
    host_keys: dict[str, str],
    variables: dict[str, Any],
    switches: dict[str, dict[str, Any]],
) -> None:
    """`switches` have their own variables. All else that has a port is a node."""
    write_text(
        directory / "known_hosts", "".join(f"{name} {key}\n" for name, key in host_keys.items())
    )
    config = directory / "ssh_config"
    hosts = "".join(
        f"Host {name}\n  Port {port}\n  HostKeyAlias {name}\n" for name, port in ports.items()
    )
    write_text(
        config,
        f"""{hosts}Host *
  HostName 127.0.0.1
  User {USER}
  IdentityFile "{directory}/id_ed25519"
  IdentitiesOnly yes
  UserKnownHostsFile "{directory}/known_hosts"
  StrictHostKeyChecking yes
  BatchMode yes
  ServerAliveInterval 15
  ServerAliveCountMax 8
""",
    )
    reached = {
        name: {
            "ansible_host": "127.0.0.1",
            "ansible_port": port,
            "ansible_ssh_common_args": shlex.join(
                ["-F", str(config), "-o", f"HostKeyAlias={name}"]
            ),
            **switches.get(name, {}),
        }
        for name, port in ports.items()
    }
    shared = {"ansible_user": USER, "cluster_allow": CONSENTS, "stand_in": True}
    groups = {
        "gpu_nodes": {
            "hosts": {name: each for name, each in reached.items() if name not in switches},
            "vars": {**shared, **variables},
        },
        "switches": {
            "hosts": {name: reached[name] for name in switches},
            # So that a new lab's switch has no history.
            "vars": {
                **shared,
                "cluster_allow": [*CONSENTS],
                "switch_qos_backup_dir": str(directory / "backups"),
            },
        },
    }
    write_text(
        directory / "inventory/hosts.yml",
        "# Written by `make lab-up`. The SSH ports are published on this machine's loopback.\n"
        + yaml.safe_dump(groups, sort_keys=False),
    )
