---
- name: Provide {{ release_name }}
  ansible.builtin.include_tasks: provide.yml
  when: not __release.is_active
