"""A secret in every variable that can hold one, and a search of all that a run writes."""

import json
import re
import shutil
import socket
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
# Each has a number of its own, which says where a leak came from. The shell's spelling is never the word itself.
LEAK, IN_A_SHELL = re.compile(r".{0,120}pl4nted\d+"), "pl4nte[d][0-9]"


@pytest.fixture
def planted(cluster):
    """The addresses are a port of this test's own, which refuses every connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        variables = {
            "ansible_become_password": 'it\'s "pl4nted01" $x',
            "ansible_ssh_extra_args": "-o SetEnv=SITE_TOKEN=pl4nted02",
            "mlnx_ofed_tarball": f"https://{place}/ofed.tgz?X-Amz-Signature=pl4nted03&se=1",
            "mlnx_ofed_method": "repository",
            "shorttail_debian_mirror": f"http://me:pl4nted04@pl4nted05@{place}/debian",
            "shorttail_versions": {
                "sources": {
                    "micromamba": {"upstream": {"url": f"http://me:pl4nted06/pl4nted07@{place}/d"}}
                }
            },
            "shorttail_environment": {
                "ftp_proxy": f"me:pl4nted08@{place}",
                "HF_TOKEN": "{{ 'pl4n' ~ 'ted09' }}",
                "SITE_PASS": "pl4nted10 and more",
                "LICENCE": "pl4nted11aaaabbbbccccdddd",
            },
            "job_environment": {"WANDB_API_KEY": "pl4nted12"},
        }
        path = cluster.scratch.parent / f"{cluster.scratch.name}-planted.json"
        path.write_text(json.dumps(variables))
        for node in cluster.nodes:
            cluster.as_root(node, "true", undo="rm -f /run/shorttail-environment.json")
        yield "-e", f"@{path}", "-e", "vault_enable_password=pl4nted13"


def leaks(cluster, *runs):
    found = [each for run in runs for each in LEAK.findall(run.output)]
    logs = [PROJECT / log for run in runs for log in re.findall(r"Log: (\S+)", run.output)]
    for path in filter(Path.is_file, (*logs, *cluster.scratch.rglob("*"))):
        found += [f"{path}: {each}" for each in LEAK.findall(path.read_text(errors="replace"))]
    for node in cluster.nodes[:2]:
        found += cluster.as_root(
            node,
            f"""journalctl --all --output=export | grep -a '{IN_A_SHELL}' | cut -c-300
            grep -rsl -D skip '{IN_A_SHELL}' /etc /var/log /var/lib/shorttail /var/cache/shorttail /var/tmp /tmp \\
              /root /home /usr/local /opt/shorttail/store/*/conda-meta /opt/shorttail/conda/envs/*/conda-meta || true
            find /opt/shorttail -maxdepth 3 -type f -size -1000k -exec grep -l '{IN_A_SHELL}' {{}} + || true
            find /run -type f -perm /077 -exec grep -sl '{IN_A_SHELL}' {{}} + || true""",
        ).splitlines()
    return found


@pytest.mark.slow
def test_no_secret_is_in_anything_that_our_targets_write(cluster, planted):
    script = cluster.scratch.parent / "talkative.py"
    script.write_text("import os; assert os.environ['WANDB_API_KEY'].endswith('ted12')")
    given = {"LIMIT": "node1,node2,switch"}
    runs = [
        cluster.make("optireduce-full", *planted, "-vvvv", **given),
        cluster.make("run", *planted, "-vvvv", SCRIPT=f"{script} --api-key pl4nted14", **given),
        cluster.make("support", *planted, "-vvvv", **given),
    ]
    assert leaks(cluster, *runs) == []
    for run in runs:
        run.says("EXEC", "***", ok=True)
    assert "ted08" in cluster.as_root("node1", "cat /run/shorttail-environment.json")


def test_nor_with_ansibles_own_callback_and_a_download_that_fails(cluster, planted, project_copy):
    settings = (project_copy / "ansible.cfg").read_text()
    log = f"log_path = {cluster.scratch}/ansible.log"
    (project_copy / "ansible.cfg").write_text(re.sub(r"stdout_callback.*", log, settings))
    play = {"hosts": "node1", "become": True, "gather_facts": False, "roles": ["preflight"]}
    fetch = {"name": "x", "pin": "{{ pin | combine({'version': 1}) }}"}
    play["vars"] = {
        "pin": "{{ shorttail_plan.releases.conda.source | dict2items | selectattr('key', '==', 'upstream') | items2dict }}"
    }
    play["vars"]["shorttail_build_dir"] = "build"
    play["tasks"] = [{"shorttail.cluster.pinned_source": fetch}]
    (project_copy / "mine.yml").write_text(json.dumps([play]))
    ours, mine = (
        cluster.run(cluster.ansible_command(*words, *planted, cwd=project_copy))
        for words in (("playbooks/preflight.yml", "-vvvv"), ("mine.yml", "-vvv"))
    )
    shutil.rmtree(project_copy)
    assert leaks(cluster, ours, mine) == []
    ours.says("PLAY RECAP", "***", ok=True)
    mine.says("No source gave the pinned x", "Connection refused", ok=False)


def test_a_name_taken_out_of_the_users_loses_only_what_we_gave_it(cluster):
    cluster.as_root(
        "node1",
        "useradd guest; useradd veteran; groupadd -fr optireduce; gpasswd --add veteran optireduce",
        undo="userdel guest; userdel veteran",
    )

    def members(*users):
        run = cluster.module("node1", "job_access", group="optireduce", users=users)
        run.says(ok=True)
        listed = cluster.as_root("node1", "getent group optireduce").strip().rpartition(":")[2]
        return set(listed.split(",")), run

    assert members("trainer", "guest", "veteran")[0] == {"trainer", "guest", "veteran"}
    cluster.as_root(
        "node1",
        "systemd-run --quiet --collect --unit=guest-job --uid=guest sleep 120",
        undo="systemctl stop guest-job",
    )
    left, run = members("trainer")
    assert left == {"trainer", "veteran"} and "loginctl terminate-user guest" in run.output
    # Someone else puts the name back, and it is then not ours to take.
    cluster.as_root("node1", "gpasswd --add guest optireduce")
    left, run = members("trainer")
    assert "guest" in left and '"changed": false' in run.output
