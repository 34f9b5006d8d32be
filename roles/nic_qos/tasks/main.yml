---
- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: [qos]
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Set QoS on the NICs
  ansible.builtin.include_tasks: apply.yml
  when: shorttail_plan.qos.applies and not shorttail_plan.qos.spared
