---
- name: Audit the switches
  ansible.builtin.import_tasks: reach.yml
  vars:
    __switch_qos_state: audited
  when: __switch_qos_any and __switch_qos_is_on_nodes
