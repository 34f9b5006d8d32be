---
- name: Refuse
  ansible.builtin.fail:
    msg: "{{ __preflight.text }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  when: __preflight.is_refused

# Once, so that all hosts share one copy.
- name: Keep the cluster's plan
  ansible.builtin.set_fact:
    shorttail_controller: "{{ __preflight.controller }}"
  run_once: true # noqa: run-once[task]

- name: Leave a dead node out
  ansible.builtin.fail:
    msg: "{{ __preflight.dead[inventory_hostname].cause }}. {{ __preflight.dead[inventory_hostname].remedy }}. The others go on."
  when: inventory_hostname in __preflight.dead
  any_errors_fatal: false

- name: Keep this host's plan
  ansible.builtin.set_fact:
    shorttail_plan: "{{ __preflight.hosts[inventory_hostname] }}"
    shorttail_node_environment: "{{ shorttail_node_environment | default({}) | combine(shorttail_node.environment) }}"
    ansible_ssh_args: "{{ lookup('shorttail.cluster.ssh_option', 'ssh_args') }}"
    ansible_ssh_pipelining: "{{ lookup('shorttail.cluster.ssh_option', 'pipelining') }}"
  when: inventory_hostname in __preflight.hosts
  no_log: "{{ __preflight_no_log }}"
