---
- name: Deploy
  ansible.builtin.import_playbook: deploy.yml
  vars:
    preflight_purpose: prove

- name: Prove
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - shorttail.cluster.verify
