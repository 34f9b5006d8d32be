"""The original's inventory, an existing conda, and `make uninstall`. Last, since it strips a node."""

import shutil

import pytest

CONDA = "/opt/anaconda3"
ORIGINAL = """\
cuda_version: "11.7.0-1"
nvidia_version: "560"
ofed_version: "5.4-3.7.7.0"
conda_version: "3-2023.09-0"
conda_installer: "Anaconda{{ conda_version }}-Linux-{{ os_arch }}.sh"
conda_dir: /opt/anaconda3
python_version: "3.9.19"
dpdk_version: v20.11
os_distro: "{{ ansible_distribution | lower }}"
os_arch: "{{ ansible_architecture }}"
"""


@pytest.mark.slow
def test_the_originals_layout_and_a_conda_that_demands_terms_work(cluster):
    """That conda is a stand-in: it refuses everything, as Anaconda's does until its terms are accepted."""
    cluster.as_root(
        "node4",
        f"""mkdir -p {CONDA}/bin {CONDA}/conda-meta; echo 'channels: [defaults]' > {CONDA}/.condarc
        printf '#!/bin/sh\\ntouch /tmp/conda-was-asked; echo CondaToSNonInteractiveError; exit 1\\n' > {CONDA}/bin/conda
        chmod 755 {CONDA}/bin/conda; ln -s {CONDA}/bin/conda /usr/bin/conda; rm -r /opt/shorttail/store/conda-*""",
    )
    shutil.copytree(cluster.lab.inventory, cluster.scratch / "inventory")
    (cluster.scratch / "group_vars").mkdir()
    (cluster.scratch / "group_vars/all.yml").write_text(ORIGINAL)
    run = cluster.make("deploy", INVENTORY=cluster.scratch / "inventory/hosts.yml", LIMIT="node4")
    run.says(
        "python_version (3.9.19) cannot be used",
        "cuda_version (11.7.0-1) cannot be used: no GPU",
        ok=True,
    )
    assert "dpdk_version" not in run.output
    shown = cluster.ssh(
        "node4", f"{CONDA}/envs/optireduce/bin/python -c 'import optireduce'; ls /tmp"
    )
    assert (shown.status, "conda-was-asked" in shown.output) == (0, False)


def test_uninstall_removes_what_we_added_and_only_that(cluster):
    cluster.as_root("node4", "touch /opt/shorttail/mine /etc/optireduce/mine")
    before = cluster.state("node4")
    cluster.make("uninstall", LIMIT="node4", CHECK=1).says(
        "- rdma-core", "- the group optireduce", ok=True
    )
    assert cluster.state("node4") == before
    cluster.make("uninstall", LIMIT="node4").says(ok=True)
    left = cluster.as_root(
        "node4",
        "find / -xdev '(' -name '*shorttail*' -o -name '*optireduce*' -o -name mine ')' | sort; getent group optireduce || true",
    )
    assert left.split() == [
        "/etc/optireduce",
        "/etc/optireduce/mine",
        "/opt/shorttail",
        "/opt/shorttail/mine",
    ]
    packages = {line.split()[0] for line in cluster.state("node4") if " install " in line}
    fresh = cluster.lab.container("switch").shell("dpkg-query --show --showformat='${Package} '")
    assert packages == set(fresh.split())
    cluster.make("uninstall", LIMIT="node4").says("changed=0 ", ok=True)
