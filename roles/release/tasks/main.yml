---
- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: ["{{ release_name }}"]
  when: shorttail_plan is not defined

- name: Look for {{ release_name }}
  release:
    prefix: "{{ shorttail_plan.prefix }}"
    name: "{{ release_name }}"
    key: "{{ __release.key }}"
  register: __release_state

- name: Provide {{ release_name }}
  ansible.builtin.include_tasks: provide.yml
  when: not __release_state.present and not ansible_check_mode
