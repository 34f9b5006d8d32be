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

# It needs no plan: a node that preflight would refuse can still be cleaned.
- name: Uninstall
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - uninstall
