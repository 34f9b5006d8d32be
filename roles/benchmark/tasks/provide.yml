---
- name: Pack the suite
  shorttail.cluster.packed_files:
    archive: "{{ __benchmark_archive }}"
    root: "{{ shorttail_controller.project }}"
    paths: "{{ shorttail_plan.releases.benchmark.inputs }}"
  run_once: true # noqa: run-once[task]
  register: __benchmark_packed

- name: Copy the suite
  ansible.builtin.copy:
    src: "{{ __benchmark_archive }}"
    dest: "{{ shorttail_plan.work_dir }}/"
    mode: "0644"
    directory_mode: "0755"

- name: Install the suite
  shorttail.cluster.release:
    prefix: "{{ shorttail_plan.prefix }}"
    name: benchmark
    key: "{{ shorttail_plan.releases.benchmark.key }}"
    archive: "{{ shorttail_plan.work_dir }}/{{ __benchmark_archive | basename }}"
    sha256: "{{ __benchmark_packed.sha256 }}"
