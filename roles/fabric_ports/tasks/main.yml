---
- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: [ports]
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Set up the fabric ports
  fabric_ports:
    ports: "{{ shorttail_plan.ports }}"
  when: shorttail_plan.ports | length > 0 or shorttail_plan.has_port_settings
