---
- name: Note each node's settings
  ansible.builtin.set_fact:
    shorttail_settings: "{{ __preflight_wishes }}"
    shorttail_node_environment: "{{ shorttail_node_environment | default(shorttail_environment) }}"
