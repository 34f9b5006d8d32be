---
# It needs no plan, and goes on past a node that is down.
- name: Gather a support archive
  hosts: gpu_nodes
  gather_facts: false
  become: true
  ignore_unreachable: true
  tasks:
    - name: Ask each node
      shorttail.cluster.support_notes:
      register: __support_notes

    - name: Write the archive
      shorttail.cluster.support_archive:
      run_once: true # noqa: run-once[task]
      register: __support

    - name: Say where it is
      ansible.builtin.debug:
        msg: "{{ __support.archive }} has addresses and host names, and no inventory or switch configuration. Read it before you send it."
      run_once: true # noqa: run-once[task]
