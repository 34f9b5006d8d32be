---
- name: Set QoS on the switches
  when: __switch_qos_any
  block:
    - name: Reach the switches
      ansible.builtin.import_tasks: reach.yml
      vars:
        __switch_qos_state: present

    - name: Show the switches
      ansible.builtin.debug:
        msg: "{{ switch_qos_state.summary }}"
      run_once: true # noqa: run-once[task]

    # In a play on the nodes, that waits until the NICs have been set.
    - name: Conclude
      ansible.builtin.import_tasks: conclude.yml
      when: __switch_qos_is_on_switches
