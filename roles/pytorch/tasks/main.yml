---
- name: Plan
  ansible.builtin.import_role:
    name: shorttail.cluster.role_plan
    rolespec_validate: false
  vars:
    role_plan_parts: [dpdk, conda, runtime]

- name: Deploy
  ansible.builtin.import_tasks: deploy.yml
