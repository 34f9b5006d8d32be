---
# It needs no plan, so that it works with an inventory that preflight would refuse.
- name: Find the last run that changed a NIC
  hosts: gpu_nodes
  gather_facts: false
  become: true
  # A bad change on a switch may be why a node cannot be reached, and must still be undone.
  ignore_unreachable: true
  vars:
    __shorttail_changes: true
  tasks:
    - name: Ask each node
      shorttail.cluster.nic_qos:
        state: rolled_back
      check_mode: true
      diff: false
      changed_when: false
      register: shorttail_last_run

- name: Find the last run of all
  hosts: localhost:all
  gather_facts: false
  any_errors_fatal: true
  run_once: true # noqa: run-once[play]
  vars:
    ansible_connection: local
    ansible_become: false
  tasks:
    - name: Ask the switches' journals
      shorttail.cluster.switch_journals:
        state: last_run
      register: __rollback_switches

    - name: Choose the run
      shorttail.cluster.last_run:
        switches: "{{ __rollback_switches.run }}"
      register: __rollback

    - name: Say which
      ansible.builtin.debug:
        msg: "{{ 'Undoing the run of ' ~ __rollback.run ~ '.' if __rollback.run else 'No run has a change to undo.' }}"

# The reverse of the way there: no NIC keeps PFC that its switch has lost.
- name: Roll the NICs back
  hosts: gpu_nodes
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Undo the run
      ansible.builtin.include_role:
        name: shorttail.cluster.nic_qos
        tasks_from: roll_back
      vars:
        nic_qos_run: "{{ __rollback.run }}"
        nic_qos_consents: "{{ __rollback.consents[inventory_hostname] }}"
      when: __rollback.run != '' and shorttail_last_run.run | default('') == __rollback.run

- name: Roll the switches back
  hosts: localhost:all
  gather_facts: false
  any_errors_fatal: true
  run_once: true # noqa: run-once[play]
  vars:
    ansible_connection: local
    ansible_become: false
  tasks:
    - name: Undo the run
      when: groups.switches | default([]) | length > 0
      block:
        - name: Roll the switches back
          shorttail.cluster.switch_journals:
            state: rolled_back
            run: "{{ __rollback.run }}"
          register: switch_qos_state

        - name: Show the switches
          ansible.builtin.debug:
            msg: "{{ switch_qos_state.summary }}"

        - name: Fail where a switch is not rolled back
          ansible.builtin.fail:
            msg: "{{ switch_qos_state.unsettled | join(' ') }}"
          when: switch_qos_state.unsettled | length > 0 and not ansible_check_mode

    - name: Fail if a node was left out
      ansible.builtin.fail:
        msg: "{{ __rollback.unread | join(', ') }} could not be asked. Once it is back, run the same command with LIMIT set to it."
      when: __rollback.unread | length > 0
