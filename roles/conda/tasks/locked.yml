---
- name: Provide the environment {{ conda_release }}
  ansible.builtin.include_tasks: provide.yml
  when: not shorttail_plan.releases[conda_release].is_active
