---
- name: Fetch the pinned micromamba
  shorttail.cluster.pinned_source:
    name: micromamba
    pin: "{{ shorttail_plan.releases.conda.source }}"
  run_once: true # noqa: run-once[task]
  register: __conda_micromamba

- name: Install certificates
  shorttail.cluster.os_packages:
    names: "{{ shorttail_plan.packages.conda }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"

- name: Make micromamba's directory
  ansible.builtin.file:
    path: "{{ shorttail_plan.prefix }}/conda/bin"
    state: directory
    mode: "0755"

- name: Copy micromamba
  ansible.builtin.copy:
    src: "{{ __conda_micromamba.path }}"
    dest: "{{ shorttail_plan.prefix }}/conda/bin/micromamba"
    mode: "0755"
