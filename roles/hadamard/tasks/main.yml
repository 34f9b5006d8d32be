---
- name: Install what it needs, if the playbook has not planned
  ansible.builtin.include_role:
    name: "{{ __hadamard_needed }}"
  loop: [optireduce]
  loop_control:
    loop_var: __hadamard_needed
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: [hadamard]
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

# The CPU kernel is part of the runtime.
- name: Install the CUDA kernel
  ansible.builtin.include_role:
    name: release
  vars:
    release_name: hadamard
  when: "'hadamard' in shorttail_plan.releases"

- name: End the upgrade
  ansible.builtin.import_role:
    name: optireduce
    tasks_from: settle
  when: "'hadamard' in shorttail_plan.releases"

# The check takes memory on every GPU, which the job may need.
- name: Leave a running job alone
  ansible.builtin.debug:
    msg: >-
      warning: {{ inventory_hostname }}: a job is running, so its Hadamard kernels are untested.
      Run `make hadamard` once it has ended.
  when: hadamard_check | bool and shorttail_plan.busy

- name: Check the kernels
  when: hadamard_check | bool and not shorttail_plan.busy and not shorttail_plan.stack.pending and not ansible_check_mode
  block:
    - name: Compare the Hadamard kernels with the reference
      hadamard_check:
        gpu: "{{ shorttail_plan.hadamard_gpu }}"
        strict: true
      register: __hadamard_checked

    - name: Show what was checked
      ansible.builtin.debug:
        msg: "{{ inventory_hostname }}: {{ __hadamard_checked.found | join('; ') }}"
