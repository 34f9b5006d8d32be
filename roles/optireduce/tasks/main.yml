---
- name: Plan
  ansible.builtin.import_role:
    name: shorttail.cluster.role_plan
    rolespec_validate: false
  vars:
    role_plan_parts: [dpdk, conda, runtime]

- name: Install what it needs, if it runs alone
  ansible.builtin.include_role:
    name: shorttail.cluster.{{ __optireduce_needed }}
  loop: [dpdk, pytorch, conda]
  loop_control:
    loop_var: __optireduce_needed
  when: shorttail_controller.is_for_a_role

- name: Deploy
  ansible.builtin.import_tasks: deploy.yml
