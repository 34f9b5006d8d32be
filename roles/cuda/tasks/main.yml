---
- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: [cuda]
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Install the GPU driver
  gpu_driver:
    wanted: "{{ shorttail_plan.stack.driver }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"
  when: shorttail_plan.stack.driver.action not in ['none', 'withheld']

- name: Provide conda-forge's toolkit
  ansible.builtin.include_role:
    name: conda
    tasks_from: locked
  vars:
    conda_release: cuda
  when: shorttail_plan.stack.toolkit.source == 'conda-forge'

- name: Install the CUDA toolkit
  cuda_toolkit:
    wanted: "{{ shorttail_plan.stack.toolkit }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"
  when: shorttail_plan.stack.toolkit.source != ''
