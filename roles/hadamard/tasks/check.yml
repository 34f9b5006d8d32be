---
# The check takes memory on every GPU, which the job may need.
- name: Leave a running job alone
  ansible.builtin.debug:
    msg: >-
      warning: {{ inventory_hostname }}: a job is running, so its Hadamard kernels are untested.
      Run `make hadamard` once it has ended.
  when: shorttail_plan.busy

- name: Check the kernels
  when: not shorttail_plan.busy and not shorttail_plan.drivers.pending and not ansible_check_mode
  block:
    - name: Compare the Hadamard kernels with the reference
      shorttail.cluster.hadamard_check:
        gpu: "{{ shorttail_plan.hadamard_gpu }}"
        strict: true
      register: __hadamard_checked

    - name: Show what was checked
      ansible.builtin.debug:
        msg: "{{ inventory_hostname }}: {{ __hadamard_checked.found | join('; ') }}"
