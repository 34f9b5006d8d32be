---
- name: Pack the suite
  packed_files:
    archive: "{{ __benchmark_archive }}"
    paths: "{{ shorttail_plan.releases.benchmark.inputs | zip_longest([], fillvalue=shorttail_controller.project) | map('reverse') | map('path_join') }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __benchmark_packed

- name: Copy the suite
  ansible.builtin.copy:
    src: "{{ __benchmark_archive }}"
    dest: "{{ shorttail_plan.work_dir }}/"
    mode: "0644"
    directory_mode: "0755"

- name: Install the suite
  release:
    prefix: "{{ shorttail_plan.prefix }}"
    name: benchmark
    key: "{{ shorttail_plan.releases.benchmark.key }}"
    archive: "{{ shorttail_plan.work_dir }}/{{ __benchmark_archive | basename }}"
    sha256: "{{ __benchmark_packed.sha256 }}"
