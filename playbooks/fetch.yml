---
- name: Find the jobs
  ansible.builtin.import_playbook: _jobs.yml
  vars:
    __job_purpose: choose

- name: Fetch a job's files
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Fetch the job's files and its log
      shorttail.cluster.job_fetch:
        run: "{{ __job_found.name }}"
      when: inventory_hostname in __job_found.nodes
      register: __job_fetched

    - name: Say where they are
      ansible.builtin.debug:
        msg: "{{ __job_fetched.summary }}"
      when: inventory_hostname in __job_found.nodes
