---
- name: Install the GPU driver
  shorttail.cluster.driver_packages:
    part: driver
    wanted: "{{ shorttail_plan.stack.driver }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"
  when: shorttail_plan.stack.driver.action not in ['none', 'withheld']

- name: Provide conda-forge's toolkit
  ansible.builtin.include_role:
    name: shorttail.cluster.conda
    tasks_from: locked
  vars:
    conda_release: cuda
  when: shorttail_plan.stack.toolkit.source == 'conda-forge'

- name: Install the CUDA toolkit
  shorttail.cluster.driver_packages:
    part: toolkit
    wanted: "{{ shorttail_plan.stack.toolkit }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"
  when: shorttail_plan.stack.toolkit.source != ''
