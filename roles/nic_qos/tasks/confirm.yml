---
- name: Connect anew
  ansible.builtin.import_tasks: reconnect.yml

- name: Confirm the change
  shorttail.cluster.nic_qos:
    interfaces: "{{ shorttail_plan.qos.arguments.interfaces }}"
    intent: "{{ shorttail_plan.qos.arguments.intent }}"
    switches_ready: "{{ __nic_qos_switches_ready }}"
    allow_link_flap: "{{ shorttail_plan.qos.arguments.allow_link_flap }}"
    revert_after: "{{ nic_qos_revert_after }}"
    confirm: true
