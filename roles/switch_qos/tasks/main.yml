---
- name: Set QoS on the switches
  ansible.builtin.include_tasks: reach.yml
  vars:
    __switch_qos_wanted_state: present
  when: __switch_qos_any

- name: Show the switches
  ansible.builtin.debug:
    msg: "{{ switch_qos_state.summary }}"
  run_once: true # noqa: run-once[task]
  when: __switch_qos_any

# In a play on the nodes, that waits until the NICs have been set.
- name: Conclude
  ansible.builtin.include_tasks: conclude.yml
  when: __switch_qos_is_on_switches
