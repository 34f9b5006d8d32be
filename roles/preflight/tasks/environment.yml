---
- name: Keep the environment's secrets off the command lines
  node_environment:
    environment: "{{ shorttail_environment }}"
  register: __preflight_handed_over

- name: Note the later tasks' environment
  ansible.builtin.set_fact:
    shorttail_node_environment: "{{ shorttail_node_environment | combine(__preflight_handed_over.environment | default({})) }}"
