---
- name: Roll the NICs back
  shorttail.cluster.nic_qos:
    state: rolled_back
    run: "{{ nic_qos_run }}"
    allow_link_flap: "{{ 'link_flap' in nic_qos_consents }}"
    allow_busy_nodes: "{{ 'busy_nodes' in nic_qos_consents }}"
    revert_after: "{{ nic_qos_revert_after }}"
  register: __nic_qos_back

- name: Connect anew
  ansible.builtin.include_tasks: reconnect.yml
  when: __nic_qos_back.needs_confirmation

- name: Confirm the rollback on the port that carries SSH
  shorttail.cluster.nic_qos:
    state: rolled_back
    run: "{{ nic_qos_run }}"
    revert_after: "{{ nic_qos_revert_after }}"
    confirm: true
  when: __nic_qos_back.needs_confirmation
