---
- name: Plan
  ansible.builtin.import_playbook: preflight.yml
  vars:
    preflight_purpose: prove
    preflight_parts: []

- name: Prove
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - shorttail.cluster.verify
