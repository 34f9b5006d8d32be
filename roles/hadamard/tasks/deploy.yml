---
# The CPU kernel is part of the runtime.
- name: Install the CUDA kernel
  ansible.builtin.include_tasks: cuda.yml
  when: "'hadamard' in shorttail_plan.releases"

- name: Check the kernels
  ansible.builtin.include_tasks: check.yml
  when: hadamard_check | bool
