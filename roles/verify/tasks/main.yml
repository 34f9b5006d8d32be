---
- name: Plan
  ansible.builtin.import_role:
    name: shorttail.cluster.role_plan
    rolespec_validate: false
  vars:
    role_plan_parts: []
    role_plan_purpose: prove

- name: Prove the cluster
  ansible.builtin.include_tasks: prove.yml
  when: not ansible_check_mode

- name: Say that nothing was proven
  ansible.builtin.debug:
    msg: Check mode sends no packets, so nothing was proven and no report was written.
  run_once: true # noqa: run-once[task]
  when: ansible_check_mode
