---
- name: Install what it needs, if the playbook has not planned
  ansible.builtin.include_role:
    name: "{{ __benchmark_needed }}"
  loop: [optireduce]
  loop_control:
    loop_var: __benchmark_needed
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: [benchmark]
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Provide transformers and torchvision
  ansible.builtin.import_role:
    name: conda
    tasks_from: locked
  vars:
    conda_release: models

- name: Look for the suite
  release:
    prefix: "{{ shorttail_plan.prefix }}"
    name: benchmark
    key: "{{ shorttail_plan.releases.benchmark.key }}"
  register: __benchmark_state

- name: Provide the suite
  ansible.builtin.include_tasks: provide.yml
  when: not __benchmark_state.present and not ansible_check_mode
