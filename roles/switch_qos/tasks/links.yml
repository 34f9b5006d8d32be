---
- name: Compare each cable's ends
  fabric_links:
    evidence: "{{ __switch_qos_directory }}/evidence.json"
    nics: "{{ dict(__switch_qos_play_nodes | zip(__switch_qos_own_vars | map(attribute='nic_qos_state.ports', default={}))) }}"
    intent: "{{ __switch_qos_node_intents | first | default(__switch_qos_switches[0].intent | default({})) }}"
    vouched: "{{ __switch_qos_own_vars | selectattr('shorttail_plan.qos.arguments.switches_ready') | map(attribute='inventory_hostname') }}"
    stand_ins: "{{ __switch_qos_stand_ins }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  vars:
    __switch_qos_own_vars: "{{ __switch_qos_play_nodes | map('extract', hostvars) }}"
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  register: switch_qos_links
  when: switch_qos_state.ready is defined
