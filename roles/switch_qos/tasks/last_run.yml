---
- name: Read the switches' journals
  fabric_switches:
    state: last_run
    switches: "{{ __switch_qos_switches | map('combine', {'password': none, 'become_password': none}) }}"
    selected: "{{ __switch_qos_selected }}"
  register: switch_qos_last
  when: __switch_qos_any
