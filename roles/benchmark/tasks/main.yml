---
- name: Plan
  ansible.builtin.import_role:
    name: shorttail.cluster.role_plan
    rolespec_validate: false
  vars:
    role_plan_parts: [dpdk, conda, runtime, benchmark]

- name: Install what it needs, if it runs alone
  ansible.builtin.include_role:
    name: shorttail.cluster.optireduce
  when: shorttail_controller.is_for_a_role

- name: Provide transformers and torchvision
  ansible.builtin.import_role:
    name: shorttail.cluster.conda
    tasks_from: locked
  vars:
    conda_release: models

- name: Look for the suite
  shorttail.cluster.release:
    prefix: "{{ shorttail_plan.prefix }}"
    name: benchmark
    key: "{{ shorttail_plan.releases.benchmark.key }}"
  register: __benchmark_state

- name: Provide the suite
  ansible.builtin.include_tasks: provide.yml
  when: not __benchmark_state.present and not ansible_check_mode
