"""The callback, under a real Ansible, on values that only the inventory tells it."""

import os
import subprocess


def test_vaulted_and_templated_values_stay_off_the_terminal_and_out_of_the_log(project, tmp_path):
    def ansible(*words):
        settings = {
            "ANSIBLE_STDOUT_CALLBACK": "default",
            "ANSIBLE_CALLBACKS_ENABLED": "shorttail.cluster.redact",
            "ANSIBLE_VAULT_PASSWORD_FILE": str(tmp_path / "key"),
            "ANSIBLE_LOG_PATH": str(tmp_path / "log"),
            "LC_ALL": "C.UTF-8",
        }
        return subprocess.check_output(
            words, cwd=project, env={**os.environ, **settings}, stdin=subprocess.DEVNULL, text=True
        )

    (tmp_path / "key").write_text("key")
    vaulted = ansible("ansible-vault", "encrypt_string", "hunter1", "--name", "plain_name")
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/second.yml").write_text(
        f"{vaulted}\nansible_become_password: \"{{{{ 'hunt' ~ 'er2' }}}}\"\n"
    )
    (tmp_path / "hosts").write_text("first\nsecond\n[all:vars]\nansible_connection=local\n")
    (tmp_path / "play.yml").write_text(
        "[{hosts: second, gather_facts: false,"
        " tasks: [debug: {msg: 'saw {{ plain_name }} and {{ ansible_become_password }}'}]}]"
    )
    shown = ansible("ansible-playbook", "-vvvv", "-i", tmp_path / "hosts", tmp_path / "play.yml")
    for text in (shown, (tmp_path / "log").read_text()):
        assert "saw *** and ***" in text and "hunter" not in text
