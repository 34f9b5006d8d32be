---
- name: Plan the benchmark
  benchmark_plan:
    wishes: "{{ __benchmark_wishes }}"
    nodes: "{{ __benchmark_nodes }}"
    project: "{{ shorttail_controller.project }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __benchmark_planned
