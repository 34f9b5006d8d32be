---
- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: []
    preflight_purpose: prove
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Prove the cluster
  ansible.builtin.include_tasks: prove.yml
  when: not ansible_check_mode

- name: Say that nothing was proven
  ansible.builtin.debug:
    msg: Check mode sends no packets, so nothing was proven and no report was written.
  run_once: true # noqa: run-once[task]
  when: ansible_check_mode
