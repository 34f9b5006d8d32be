---
- name: Check the inventory
  ansible.builtin.import_playbook: _inventory.yml
  vars:
    __shorttail_removes: true

# It needs no plan: a node that preflight would refuse can still be cleaned.
- name: Uninstall
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - shorttail.cluster.uninstall
