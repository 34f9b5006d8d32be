---
- name: Check the inventory
  ansible.builtin.import_playbook: _inventory.yml
  vars:
    __shorttail_removes: true

# It needs no plan: a node that preflight would refuse can still be cleaned.
- name: Uninstall
  hosts: gpu_nodes
  gather_facts: false
  become: true
  roles:
    - shorttail.cluster.uninstall

- name: Report on the switches, which are left alone
  hosts: localhost:all
  gather_facts: false
  run_once: true # noqa: run-once[play]
  vars:
    ansible_connection: local
    ansible_become: false
  tasks:
    - name: See what the switches have of ours
      shorttail.cluster.switch_journals:
        state: staying
      register: __uninstall_switches

    - name: Say what stays on the switches
      ansible.builtin.debug:
        msg: "{{ __uninstall_switches.summary }}"
      when: __uninstall_switches.summary | length > 0
