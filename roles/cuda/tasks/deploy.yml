---
- name: Install the GPU driver
  shorttail.cluster.driver_packages:
    driver: "{{ shorttail_plan.drivers.driver }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"
  when: shorttail_plan.drivers.driver.action not in ['none', 'withheld']

- name: Provide conda-forge's toolkit
  ansible.builtin.include_role:
    name: shorttail.cluster.conda
    tasks_from: locked
  vars:
    conda_release: cuda
  when: shorttail_plan.drivers.toolkit.source == 'conda-forge'

- name: Install the CUDA toolkit
  shorttail.cluster.driver_packages:
    toolkit: "{{ shorttail_plan.drivers.toolkit }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"
  when: shorttail_plan.drivers.toolkit.source != ''
