"""A lab with eight rails, at any sizes, to show how the controller's work grows.

.venv/bin/python -m benchmarks.large_lab deploy 32        # install, again with nothing to do, and prove
.venv/bin/python -m benchmarks.large_lab verify 32 128    # on bare nodes: discover, plan and report

Plain Ansible pings are timed first, as the baseline. Bare nodes fail the proof, as they should.
A deployed node takes 1.3 GB of disk.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from lab import network
from lab.cluster import Lab
from lab.containers import in_network

PROJECT = Path(__file__).resolve().parent.parent
RAILS = 8
PINGS = 10
# With no GPU, cuda-only goes through a deploy's roles and installs nothing.
TARGETS = {"deploy": ["deploy", "deploy", "verify"], "verify": ["cuda-only", "verify"]}


def _add_rails(lab: Lab) -> None:
    """Each is a bridge of its own."""
    switch, further = lab.container("switch").process(), range(1, RAILS)
    assert switch
    in_network(
        switch,
        "\n".join(
            f"ip link show rail{each} || ip link add rail{each} up type bridge" for each in further
        ),
    )
    for number, name in enumerate(lab.ports(), 1):
        node = lab.container(name).process()
        assert node
        if in_network(node, "ip link show eth2", check=False).returncode:
            in_network(
                switch,
                "\n".join(
                    f"ip link add {name}r{each} up master rail{each} type veth peer name eth{each + 1} netns {node}"
                    for each in further
                ),
            )
            in_network(
                node,
                "\n".join(
                    f"ip address add {_subnet(each)}.{number}/24 dev eth{each + 1}; ip link set eth{each + 1} up"
                    for each in further
                ),
            )


def _subnet(rail: int) -> str:
    return f"{network.FABRIC.rpartition('.')[0]}.{rail}"


def _make(lab: Lab, target: str) -> list[str]:
    rails = ",".join(f"{_subnet(each)}.0/24" for each in range(RAILS))
    return [
        "make",
        target,
        f"INVENTORY={lab.inventory}",
        # Only the first rail has a switch that can be read.
        f"ARGS=-e fabric_rails={rails} -e fabric_switches_ready=true -e verify_timeout=420",
    ]


def _pings(lab: Lab) -> list[str]:
    """The baseline: what Ansible costs with nothing of ours to do."""
    play = {"hosts": "gpu_nodes", "gather_facts": False, "tasks": [{"ping": None}] * PINGS}
    playbook = lab.directory / "pings.json"
    playbook.write_text(json.dumps([play]))
    ansible = ["env", "LC_ALL=C.UTF-8", sys.executable, "-m", "ansible", "playbook"]
    return [*ansible, "-i", str(lab.inventory), str(playbook)]


def _timed(command: list[str]) -> str:
    start = time.monotonic()
    with subprocess.Popen(
        command, cwd=PROJECT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as run:
        assert run.stdout
        output = run.stdout.read()
        usage = os.wait4(run.pid, 0)[2]
    ending = re.search(r"(changed=.*) in .* Log: (.*)", output)
    assert ending, output
    tasks = Counter(line.split()[2] for line in (PROJECT / ending[2]).read_text().splitlines())
    said = re.findall(r"Verdict: \w+|FAILED.*", output)[:1]
    return (
        f"{time.monotonic() - start:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of the controller's CPU, "
        f"{usage.ru_maxrss >> 10} MiB in its largest process, {max(tasks.values())} tasks on a host at most, "
        f"{output.count('- Compile')} compiles, {' '.join([ending[1], *said])}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("sizes", type=int, nargs="+")
    options, lab = parser.parse_args(), Lab(PROJECT / "build/large-lab")
    try:
        for size in options.sizes:
            lab.up(size, PROJECT / "build/cache", "bookworm", {})
            _add_rails(lab)
            print(f"{PINGS} pings on {size}: {_timed(_pings(lab))}", flush=True)
            for target in TARGETS[options.target]:
                print(f"{target} on {size}: {_timed(_make(lab, target))}", flush=True)
    finally:
        lab.down()


if __name__ == "__main__":
    main()
