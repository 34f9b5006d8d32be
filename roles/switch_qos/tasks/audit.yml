---
- name: Audit the switches
  ansible.builtin.include_tasks: reach.yml
  vars:
    __switch_qos_wanted_state: audited
  when: __switch_qos_any and shorttail_plan is defined
