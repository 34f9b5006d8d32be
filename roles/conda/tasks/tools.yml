---
- name: Install micromamba on the build host
  ansible.builtin.import_tasks: micromamba.yml

- name: Install the locked compiler and libraries
  shorttail.cluster.build_tools:
    directory: "{{ conda_tools_directory }}"
    lock: "{{ lookup('ansible.builtin.file', shorttail_controller.project ~ '/' ~ conda_tools_lock) }}"
    micromamba: "{{ shorttail_plan.prefix }}/conda/bin/micromamba"
    channel: "{{ conda_channel }}"
