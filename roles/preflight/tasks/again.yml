---
- name: Read and plan again
  vars:
    __preflight_again: true
  block:
    - name: Read the nodes
      ansible.builtin.import_tasks: discover.yml

    - name: Plan
      ansible.builtin.import_tasks: plan.yml

    - name: Refuse, or keep the plan
      ansible.builtin.import_tasks: decide.yml
