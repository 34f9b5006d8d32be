---
- name: Set QoS on the NICs
  ansible.builtin.include_tasks: apply.yml
  when: shorttail_plan.qos.applies and not shorttail_plan.qos.spared
