---
- name: Plan
  ansible.builtin.import_role:
    name: shorttail.cluster.role_plan
    rolespec_validate: false
  vars:
    role_plan_parts: ["{{ release_name }}"]

- name: Provide {{ release_name }}
  ansible.builtin.include_tasks: provide.yml
  when: not __release.is_active
