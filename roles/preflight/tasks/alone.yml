---
# For a role in a playbook that has not planned. The next such role plans again, for its own part.
- name: Plan for this role
  ansible.builtin.import_tasks: main.yml

- name: Note that the plan serves one role
  ansible.builtin.set_fact:
    shorttail_plans_by_role: true
