---
- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: shorttail.cluster.preflight
    rolespec_validate: false
  vars:
    preflight_parts: "{{ role_plan_parts }}"
    preflight_purpose: "{{ role_plan_purpose | default('plan') }}"
    preflight_for_a_role: true
  when: shorttail_controller | default(none) is not shorttail.cluster.plan_for(role_plan_parts, ansible_parent_role_paths[1:])
