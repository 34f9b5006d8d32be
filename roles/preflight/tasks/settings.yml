---
- name: Note each node's settings
  ansible.builtin.set_fact:
    shorttail_settings: "{{ __preflight_wishes }}"
    shorttail_node_environment: "{{ shorttail_node_environment | default({}) }}"
  no_log: "{{ __preflight_no_log }}"

# Without this, SSH waits for hours for a node that has lost its power under a task.
- name: Have SSH notice a dead node
  ansible.builtin.set_fact:
    ansible_ssh_args: "{{ __preflight_ssh_args }} -o ServerAliveInterval=15 -o ServerAliveCountMax=4"
  vars:
    __preflight_ssh_args: "{{ lookup('ansible.builtin.config', 'ssh_args', plugin_type='connection', plugin_name='ssh') }}"
  when: "'ServerAlive' not in __preflight_ssh_args"
