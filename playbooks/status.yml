---
- name: Show what each node has
  ansible.builtin.import_playbook: preflight.yml
  vars:
    preflight_purpose: status
    preflight_parts: []

- name: Show the QoS
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Audit the switches
      ansible.builtin.import_role:
        name: shorttail.cluster.switch_qos
        tasks_from: audit

    - name: Compare the NICs with the intent
      ansible.builtin.import_role:
        name: shorttail.cluster.nic_qos
        tasks_from: compare

    - name: Compare each cable's ends
      ansible.builtin.import_role:
        name: shorttail.cluster.switch_qos
        tasks_from: status
