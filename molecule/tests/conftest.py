"""The scenario's lab, and ways to use it as a user would."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab import network
from lab.cluster import Lab
from lab.containers import in_network
from lab.vms.cluster import VmLab

PROJECT = Path(__file__).resolve().parents[2]


def as_a_user(cwd, *variables):
    """Without molecule's environment, whose tags would skip tasks and leave a run green."""
    kept = (f"{name}={os.environ[name]}" for name in ("PATH", "HOME"))
    return ["env", "-i", f"--chdir={cwd}", *kept, *variables]


@dataclass
class Run:
    status: int
    output: str
    report: dict | None = None

    def checks(self, name):
        return {check["host"]: check for check in self.report["checks"] if check["id"] == name}

    def says(self, *phrases, ok):
        assert (self.status == 0) == ok, self.output
        for phrase in phrases:
            assert phrase in self.output, self.output

    def printed_json(self):
        """What the script printed, together with the runtime's counters."""
        assert self.status == 0, self.output
        lines = [line for line in self.output.splitlines() if line.startswith("{")]
        return {name: value for line in lines for name, value in json.loads(line).items()}


class Cluster:
    def __init__(self, lab, scratch, undo):
        self.lab, self.scratch, self.undo = lab, scratch, undo
        self.nodes = list(lab.ports())

    def make_command(self, target, *arguments, **variables):
        variables = {
            "INVENTORY": self.lab.inventory,
            "OUT": self.scratch / "report",
            "ARGS": shlex.join(arguments),
            **variables,
        }
        return [
            *as_a_user(PROJECT),
            "make",
            "-C",
            str(PROJECT),
            target,
            *(f"{name}={value}" for name, value in variables.items()),
        ]

    def make(self, target, *arguments, **variables):
        run = self.run(self.make_command(target, *arguments, **variables))
        report = self.scratch / "report/report.json"
        run.report = json.loads(report.read_text()) if report.exists() else None
        return run

    def ansible_command(self, playbook, *arguments, cwd):
        """From another checkout, with this one's build cache."""
        return [
            *as_a_user(cwd, "LC_ALL=C.UTF-8"),
            "ansible-playbook",
            "-i",
            self.lab.inventory,
            "-e",
            f"shorttail_build_dir={PROJECT}/build",
            playbook,
            *arguments,
        ]

    def make_on(self, node, target, allow="", check="", **variables):
        """On one node, with these inventory variables and only these consents."""
        extra = json.dumps({"cluster_allow": allow, **variables})
        return self.make(target, "-e", extra, LIMIT=node, CHECK=check)

    def module(self, node, name, environment=None, /, **arguments):
        """One module alone, without a plan."""
        task = {"action": name, "args": arguments, "environment": environment or {}}
        play = {"hosts": node, "become": True, "gather_facts": False, "tasks": [task]}
        (self.scratch / "module.yml").write_text(json.dumps([play]))
        user = as_a_user(PROJECT, "LC_ALL=C.UTF-8", "ANSIBLE_STDOUT_CALLBACK=minimal")
        run = self.run(
            [*user, "ansible-playbook", "-i", self.lab.inventory, self.scratch / "module.yml"]
        )
        assert f"{node} | " in run.output, f"{name} did not run: {run.output}"
        return run

    def state(self, node):
        """What an install may not leave behind when it is refused, taken back or removed."""
        return self.as_root(
            node,
            """dpkg-query --show --showformat='${Package} ${Version} ${Status}\\n'
            find /etc/apt /etc/systemd /etc/modprobe.d /etc/profile.d /etc/security /opt /usr/local \\
              /lib/modules/ ! -type d ! -name 'modules.*' 2>/dev/null | sort""",
        ).splitlines()

    def everything(self, node):
        """Every file with its owner and mode, what /etc holds, and the units, packages and settings."""
        listed = self.as_root(
            node,
            """find / -xdev -printf '%p %y %U:%G %m %l\\n'
            find /etc -xdev -type f -exec sha256sum {} + | awk '{print $2, $1}'
            { systemctl list-unit-files --no-legend; dpkg --get-selections; apt-mark showmanual
              ip -brief address; ip route show table all; ip rule; ip -oneline link
              grep -rs . /proc/sys/net/ipv4/conf || true; } | tr -s ' \\t' ' '""",
        )
        return set(listed.splitlines())

    def events(self, node):
        """What has happened to a stand-in machine since the last call, with the times."""
        path = "/var/lib/lab-machine/events"
        lines = self.as_root(node, f"touch {path}; cat {path}; rm {path}").splitlines()
        return {what: float(when) for when, what in (line.split(" ", 1) for line in lines)}

    def run(self, command, stdin=""):
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True
        ) as process:
            try:
                output = process.communicate(stdin, 2400)[0]
            except BaseException:  # pytest's own limit too: the report must show where it hung
                process.send_signal(signal.SIGABRT)
                try:
                    print(process.communicate(timeout=10)[0])
                finally:
                    process.kill()
                raise
        return Run(process.returncode, output)

    def ssh(self, node, script):
        return self.run([*self.lab.ssh_command(node), "sh -e"], script)

    def as_root(self, node, script, undo=None):
        if undo:
            self.undo.callback(self.as_root, node, undo)
        return self.lab.container(node).shell(script)

    def in_network(self, container, script, undo=None):
        if undo:
            self.undo.callback(self.in_network, container, undo)
        return in_network(self.lab.container(container).process(), script).stdout

    def filter_at_switch(self, *rules):
        table = (
            "table bridge test { chain forward { type filter hook forward priority 0\n"
            + "\n".join(rules)
            + "\n}\n}"
        )
        self.in_network(
            "switch", f"nft -f - <<'END'\n{table}\nEND", undo="nft delete table bridge test"
        )

    def add_port(self, node, address=None):
        """A second cable from the node's eth2 to the switch."""
        switch, pid = (self.lab.container(name).process() for name in ("switch", node))
        self.undo.callback(self.in_network, node, "ip link delete eth2")
        network.cable(switch, f"{node}b", pid, "eth2", f"02:00:00:00:02:0{node[-1]}", address)
        network.make_wire_like(switch, f"{node}b")
        # Else it answers ARP for eth1's address, and peers send there, even once it is gone.
        self.in_network(node, "echo 1 > /proc/sys/net/ipv4/conf/eth2/arp_ignore")

    def launch(self, settings, arguments):
        """One job across the nodes in `settings`, each with its own extra environment."""

        def rank(node):
            place = f"--nnodes {len(settings)} --node-rank {list(settings).index(node)}"
            return self.ssh(
                node,
                f"""cd "$(mktemp -d)"
                export GLOO_DPDK_FILE_PREFIX=job {settings[node]}
                timeout 150 optireduce-run {place} {arguments} </dev/null
                cat job_out.log""",
            )

        with ThreadPoolExecutor(len(settings)) as pool:
            return list(pool.map(rank, settings))

    def allreduce(self, settings):
        return self.launch(settings, "-m optireduce.proof.allreduce")

    def leftovers(self, node):
        return self.as_root(
            node,
            """ip link show | grep -i xdp || true
            ss -Hlntu '( sport >= 11000 and sport <= 11100 ) or sport = 29500'
            grep -l 'optireduce[.]proo[f]\\|optireduce-rela[y]' /proc/[0-9]*/cmdline 2>/dev/null || true
            find /tmp /run /root /home -maxdepth 3 '(' -name 'shorttail-*' -o -name dpdk -o -path '*/.ansible_async/*' ')'""",
        )


@pytest.fixture
def cluster(tmp_path):
    directory = PROJECT / "build/molecule" / os.environ["MOLECULE_SCENARIO_NAME"]
    lab = VmLab(directory) if VmLab(directory).exists() else Lab(directory)
    with contextlib.ExitStack() as undo:
        yield Cluster(lab, tmp_path, undo)


@pytest.fixture
def project_copy(tmp_path):
    """A checkout that has never been used, at a path with a space."""
    unused = shutil.ignore_patterns(".*", "build", "dist", "inventory")
    return shutil.copytree(PROJECT, tmp_path / "my checkout", symlinks=True, ignore=unused)
