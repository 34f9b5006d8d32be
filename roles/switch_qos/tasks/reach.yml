---
- name: Note each switch's settings
  ansible.builtin.set_fact:
    __switch_qos_noted: "{{ __switch_qos_own }}"
  when: __switch_qos_is_on_switches

- name: Announce the rails by LLDP
  fabric_announce:
    interfaces: "{{ shorttail_plan.rails }}"
  register: __switch_qos_announced
  when: __switch_qos_is_on_nodes

- name: Compare the switches with the intent, and change those that may be changed
  fabric_switches:
    state: "{{ __switch_qos_wanted_state }}"
    switches: "{{ __switch_qos_switches }}"
    selected: "{{ __switch_qos_selected }}"
    nodes: "{{ __switch_qos_nodes }}"
    node_intents: "{{ __switch_qos_node_intents }}"
    cabling: "{{ fabric_cabling }}"
    run: "{{ shorttail_controller.run | default(omit) }}"
    batch: "{{ switch_qos_batch }}"
    directory: "{{ __switch_qos_directory }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  register: switch_qos_state
