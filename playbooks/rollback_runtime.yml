---
- name: Check the inventory
  ansible.builtin.import_playbook: _inventory.yml
  vars:
    __shorttail_changes: true

# Ranks of different versions refuse each other, so either all nodes go back or none does.
- name: Go back to the earlier runtime
  hosts: gpu_nodes
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: See that every node has an earlier runtime
      shorttail.cluster.runtime_generation:
        roll_back: true
        prefix: "{{ shorttail_prefix | default(omit) }}"
      check_mode: true
      diff: false
      changed_when: false

    - name: Switch back
      shorttail.cluster.runtime_generation:
        roll_back: true
        prefix: "{{ shorttail_prefix | default(omit) }}"
      register: __rollback_runtime

    - name: Say what was switched
      ansible.builtin.debug:
        msg: "{{ inventory_hostname }}: {{ __rollback_runtime.changes | join(', ') }}"

    - name: Give the earlier environment the user's packages
      ansible.builtin.import_role:
        name: shorttail.cluster.conda
        tasks_from: packages
