---
- name: Plan
  ansible.builtin.import_role:
    name: shorttail.cluster.role_plan
    rolespec_validate: false
  vars:
    role_plan_parts: []
    role_plan_purpose: monitor

- name: Read each node's hardware
  shorttail.cluster.node_health:
    plan: "{{ shorttail_plan }}"
  check_mode: true # so that it ends no proof
  register: __monitor_health

- name: Compare the nodes
  shorttail.cluster.monitor_cluster:
    step: compare
  run_once: true # noqa: run-once[task]
  register: __monitor_peers

- name: Install shorttail-check and its timer
  shorttail.cluster.monitor:
    shortfalls: "{{ __monitor_peers.shortfalls[inventory_hostname] }}"
  register: __monitor_installed

- name: Say how the nodes are, and what comes next
  when: not ansible_check_mode
  run_once: true # noqa: run-once[task]
  block:
    - name: Gather the first looks
      shorttail.cluster.monitor_cluster:
        step: conclude
      register: __monitor_end

    - name: Show the first looks
      ansible.builtin.debug:
        msg: "{{ [''] + __monitor_end.summary }}"
