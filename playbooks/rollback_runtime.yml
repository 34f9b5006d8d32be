---
- name: Check the inventory
  hosts: localhost
  gather_facts: false
  any_errors_fatal: true
  vars:
    ansible_become: false
  tasks:
    - name: Check the inventory
      ansible.builtin.import_role:
        name: preflight
        tasks_from: inventory

# Ranks of different versions refuse each other, so either all nodes go back or none does.
- name: Go back to the earlier runtime
  hosts: gpu_nodes
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: See that every node has an earlier runtime
      runtime_generation:
        state: rolled_back
        prefix: "{{ shorttail_prefix | default(omit) }}"
      check_mode: true
      diff: false
      changed_when: false

    - name: Switch back
      runtime_generation:
        state: rolled_back
        prefix: "{{ shorttail_prefix | default(omit) }}"
      register: __rollback_runtime

    - name: Say what was switched
      ansible.builtin.debug:
        msg: "{{ inventory_hostname }}: {{ __rollback_runtime.changes | join(', ') }}"
