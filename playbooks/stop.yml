---
# `make` runs this after Ctrl-C. Without it, all that a run started ends by itself a few minutes later.
- name: End what an interrupted run left
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: End the probes and proofs
      proof_stop:
      when: shorttail_call is not defined

    - name: End the job
      job:
        state: stopped
        run: "{{ shorttail_call }}"
        work_dir: "{{ shorttail_work_dir | default(omit) }}"
      when: shorttail_call is defined
