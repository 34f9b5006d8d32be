---
- name: Plan
  ansible.builtin.import_playbook: preflight.yml
  vars:
    __shorttail_runs_job: true
    preflight_parts: [benchmark]

- name: Benchmark
  hosts: gpu_nodes
  gather_facts: false
  become: true
  any_errors_fatal: true
  environment: "{{ shorttail_node_environment | default({}) }}"
  tasks:
    - name: Refuse what cannot run
      ansible.builtin.import_role:
        name: shorttail.cluster.benchmark
        tasks_from: plan

    - name: Install the suite
      ansible.builtin.import_role:
        name: shorttail.cluster.benchmark

    - name: Run it
      ansible.builtin.import_role:
        name: shorttail.cluster.benchmark
        tasks_from: run
      when: not ansible_check_mode
