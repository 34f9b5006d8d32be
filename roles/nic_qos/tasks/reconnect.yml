---
- name: Drop the old connection, which proves nothing
  ansible.builtin.meta: reset_connection

# If the change has cut SSH off, this outlasts the node's timer, and the next task says so.
- name: Connect anew
  ansible.builtin.wait_for_connection:
    timeout: "{{ nic_qos_revert_after | int + 120 }}"
