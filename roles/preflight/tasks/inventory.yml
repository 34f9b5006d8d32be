---
- name: Withdraw the last report
  cluster_report:
    directory: "{{ shorttail_report_dir | realpath }}"
  when: preflight_purpose == 'prove'

- name: Check the inventory
  inventory_check:
    groups: "{{ groups }}"
    sources: "{{ ansible_inventory_sources }}"
    limit: "{{ ansible_limit | default('') | regex_replace(',localhost$', '') }}"
    limited_to: "{{ query('ansible.builtin.inventory_hostnames', ansible_limit) if ansible_limit is defined else [] }}"
    switches_suffice: "{{ __preflight_switches_suffice | default(false) }}"
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}" # the one that has PyYAML
  when: not (ansible_limit | default('')).startswith('@')

- name: Check the switches' variables
  ansible.builtin.include_role:
    name: switch_qos
    tasks_from: check
    apply:
      tags: [always]
  when: groups.switches | default([]) | length > 0 and 'qos' in preflight_parts
