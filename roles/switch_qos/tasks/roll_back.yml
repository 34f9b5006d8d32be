---
- name: Roll the switches back
  fabric_switches:
    state: rolled_back
    switches: "{{ __switch_qos_switches }}"
    selected: "{{ __switch_qos_selected }}"
    run: "{{ switch_qos_run }}"
    batch: "{{ switch_qos_batch }}"
  register: switch_qos_state

- name: Show the switches
  ansible.builtin.debug:
    msg: "{{ switch_qos_state.summary }}"

- name: Fail where a switch is not rolled back
  ansible.builtin.fail:
    msg: "{{ switch_qos_state.unsettled | join(' ') }}"
  when: switch_qos_state.unsettled | length > 0 and not ansible_check_mode
