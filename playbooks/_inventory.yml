---
# The first play of our playbooks. `all` keeps it alive under a --limit that leaves localhost out.
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  any_errors_fatal: true
  tags: [always]
  vars:
    __shorttail_starts: true
    # Inventories name network_cli and enable for their switches, which need not be installed.
    ansible_connection: local
    ansible_become: false
  tasks:
    - name: Check the inventory
      shorttail.cluster.inventory_check:
        switches_suffice: "{{ __shorttail_switches_suffice | default(false) }}"
      run_once: true # noqa: run-once[task]

    - name: Check the switches
      when: __shorttail_checks_switches | default(false) and groups.switches | default([]) | length > 0
      run_once: true # noqa: run-once[task]
      block:
        - name: Check the switches' variables
          shorttail.cluster.fabric_switches:
            state: checked
          register: __shorttail_switches

        - name: Say what the switches are in for
          ansible.builtin.debug:
            msg: "{{ __shorttail_switches.summary }}"
