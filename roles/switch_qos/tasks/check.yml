---
- name: Check the switches' variables
  fabric_switches:
    state: checked
    switches: "{{ __switch_qos_switches }}"
    node_intents: "{{ __switch_qos_node_intents }}"
    cabling: "{{ __switch_qos_names | map('extract', hostvars) | map(attribute='fabric_cabling', default=fabric_cabling) | first }}"
  register: __switch_qos_checked

- name: Say what the switches are in for
  ansible.builtin.debug:
    msg: "{{ __switch_qos_checked.summary }}"
