---
- name: Find the jobs
  ansible.builtin.import_playbook: _jobs.yml
  vars:
    __job_purpose: list

- name: Show the jobs
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Remove the jobs that were named
      shorttail.cluster.job:
        state: absent
        run: "{{ item }}"
        work_dir: "{{ shorttail_work_dir | default(omit) }}"
      loop: "{{ __job_found.unwanted }}"

    - name: Show the jobs
      ansible.builtin.debug:
        msg: "{{ __job_found.table.splitlines() }}"
      run_once: true # noqa: run-once[task]
