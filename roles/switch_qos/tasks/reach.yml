---
- name: Announce the rails by LLDP
  shorttail.cluster.fabric_announce:
    rails: "{{ shorttail_plan.rail_ports | items2dict('name', 'rail') }}"
  register: __switch_qos_announced
  when: __switch_qos_is_on_nodes

- name: Compare the switches with the intent, and change those that may be changed
  shorttail.cluster.fabric_switches:
    state: "{{ __switch_qos_state }}"
    on_switches: "{{ __switch_qos_is_on_switches }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  register: switch_qos_state
