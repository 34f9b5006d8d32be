---
# It needs no plan, and goes on past a node that is down.
- name: Gather a support archive
  hosts: gpu_nodes
  gather_facts: false
  become: true
  ignore_unreachable: true
  vars:
    __support_report: "{{ shorttail_report_dir | default(shorttail_build_dir | default('build') ~ '/report') | realpath }}"
  tasks:
    - name: Ask each node
      support_notes:
      register: __support_notes

    - name: Write the archive
      packed_files:
        archive: "{{ __support_report }}/support.tar"
        # The switches' configurations and the inventory may hold secrets, and stay out.
        paths: "{{ query('ansible.builtin.fileglob', __support_report ~ '/*.json', __support_report ~ '/*.jsonl') }}"
        texts: >-
          {{ dict(ansible_play_hosts | map('regex_replace', '$', '.txt')
                  | zip(ansible_play_hosts | map('extract', hostvars) | map(attribute='__support_notes.text', default='It did not answer.'))) }}
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      vars:
        ansible_become: false

    - name: Say where it is
      ansible.builtin.debug:
        msg: "{{ __support_report }}/support.tar has addresses and host names, and no inventory or switch configuration. Read it before you send it."
      run_once: true # noqa: run-once[task]
