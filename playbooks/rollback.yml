---
# It needs no plan, so that it works with an inventory that preflight would refuse.
- name: Find the last run that changed a NIC
  hosts: gpu_nodes
  gather_facts: false
  become: true
  # A bad change on a switch may be why a node cannot be reached, and must still be undone.
  ignore_unreachable: true
  tasks:
    - name: Ask each node
      nic_qos:
        state: rolled_back
      check_mode: true
      diff: false
      changed_when: false
      register: __rollback_last

- name: Find the last run of all
  hosts: localhost
  gather_facts: false
  any_errors_fatal: true
  vars:
    ansible_become: false
    __rollback_answers: "{{ groups.gpu_nodes | default([]) | map('extract', hostvars) | selectattr('__rollback_last', 'defined') }}"
  tasks:
    - name: Ask the switches' journals
      ansible.builtin.import_role:
        name: switch_qos
        tasks_from: last_run

    - name: Keep its name
      ansible.builtin.set_fact:
        __rollback_run: >-
          {{ (__rollback_answers | map(attribute='__rollback_last.run', default='') + [switch_qos_last.run | default('')]) | max }}
        __rollback_unread: "{{ __rollback_answers | rejectattr('__rollback_last.run', 'defined') | map(attribute='inventory_hostname') }}"

    - name: Say which
      ansible.builtin.debug:
        msg: "{{ 'Undoing the run of ' ~ __rollback_run ~ '.' if __rollback_run else 'No run has a change to undo.' }}"

# The reverse of the way there: no NIC keeps PFC that its switch has lost.
- name: Roll the NICs back
  hosts: gpu_nodes
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Undo the run
      ansible.builtin.include_role:
        name: nic_qos
        tasks_from: roll_back
      vars:
        nic_qos_run: "{{ hostvars.localhost.__rollback_run }}"
      when: nic_qos_run | length > 0 and __rollback_last.run | default('') == nic_qos_run

- name: Roll the switches back
  hosts: localhost
  gather_facts: false
  vars:
    ansible_become: false
  tasks:
    - name: Undo the run
      ansible.builtin.include_role:
        name: switch_qos
        tasks_from: roll_back
      vars:
        switch_qos_run: "{{ __rollback_run }}"
      when: __rollback_run | length > 0 and groups.switches | default([]) | length > 0

    - name: Fail if a node was left out
      ansible.builtin.fail:
        msg: "{{ __rollback_unread | join(', ') }} could not be asked. Once it is back, run the same command with LIMIT set to it."
      when: __rollback_unread | length > 0
