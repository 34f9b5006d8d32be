---
- name: Compare the NICs with the intent
  shorttail.cluster.nic_qos:
    interfaces: "{{ shorttail_plan.qos.arguments.interfaces }}"
    intent: "{{ shorttail_plan.qos.arguments.intent }}"
    switches_ready: "{{ __nic_qos_switches_ready }}"
    allow_link_flap: true
  check_mode: true
  changed_when: false
  register: nic_qos_state
  when: shorttail_plan.qos.applies | default(false)

- name: Show each port
  ansible.builtin.debug:
    msg: "{{ [inventory_hostname ~ '/'] | product(nic_qos_state.summary) | map('join') }}"
  when: nic_qos_state.summary is defined and shorttail_controller.purpose == 'status'
