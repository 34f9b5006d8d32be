---
# The callback run_guard runs this after Ctrl-C. Without it, all that a run started ends by itself a few minutes later.
- name: End what an interrupted run left
  hosts: gpu_nodes
  gather_facts: false
  become: true
  vars:
    __stop_job: "{{ lookup('ansible.builtin.env', 'SHORTTAIL_JOB') }}"
  tasks:
    - name: End the probes and proofs
      shorttail.cluster.proof_stop:
      when: __stop_job == ''

    - name: End the job
      shorttail.cluster.job:
        state: stopped
        run: "{{ __stop_job }}"
        work_dir: "{{ shorttail_work_dir | default(omit) }}"
      when: __stop_job != ''
