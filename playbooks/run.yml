---
- name: Plan
  ansible.builtin.import_playbook: preflight.yml
  vars:
    __shorttail_runs_job: true
    preflight_parts: [job]

- name: Run a job
  hosts: gpu_nodes
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - shorttail.cluster.job
