---
- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: [dpdk]
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Reserve hugepages, and let jobs lock memory
  hugepages:
    pages: "{{ shorttail_plan.hugepages }}"
    lift_memlock: "{{ shorttail_plan.lifts_memlock }}"
