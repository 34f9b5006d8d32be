---
- name: Check the inventory
  ansible.builtin.import_playbook: _inventory.yml

# It needs no plan, and goes on past a node that is down.
- name: Find the jobs
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: List each node's jobs
      shorttail.cluster.job:
        state: listed
        work_dir: "{{ shorttail_work_dir | default(omit) }}"
        patience: "{{ 120 if __job_purpose == 'list' else 0 }}"
      check_mode: false
      register: __job_held

    - name: Put the lists together
      shorttail.cluster.job_list:
        purpose: "{{ __job_purpose }}"
      run_once: true # noqa: run-once[task]
      register: __job_found
