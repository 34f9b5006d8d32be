---
- name: Install the CUDA kernel
  ansible.builtin.include_role:
    name: shorttail.cluster.release
  vars:
    release_name: hadamard

- name: Note the releases in use, for a rollback
  shorttail.cluster.runtime_generation:
    prefix: "{{ shorttail_plan.prefix }}"
