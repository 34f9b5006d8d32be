---
- name: Find the jobs
  ansible.builtin.import_playbook: _jobs.yml
  vars:
    __job_purpose: choose

- name: Stop a job
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Stop the job
      shorttail.cluster.job:
        state: stopped
        run: "{{ __job_found.name }}"
        work_dir: "{{ shorttail_work_dir | default(omit) }}"
      when: inventory_hostname in __job_found.nodes

    - name: Say what became of it
      ansible.builtin.debug:
        msg: "{{ __job_found.name }} {{ __job_stopped if __job_found.state == 'running' else 'had already ended: ' ~ __job_found.state }}."
      vars:
        __job_stopped: "{{ 'would be' if ansible_check_mode else 'was' }} stopped, and its files stay"
      run_once: true # noqa: run-once[task]
