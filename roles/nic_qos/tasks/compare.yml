---
- name: Compare the NICs with the intent
  nic_qos:
    interfaces: "{{ shorttail_plan.qos.arguments.interfaces }}"
    intent: "{{ shorttail_plan.qos.arguments.intent }}"
    switches_ready: "{{ __nic_qos_switches_ready }}"
    allow_link_flap: true
  check_mode: true
  changed_when: false
  register: nic_qos_state
  when: shorttail_plan.qos.applies | default(false)
