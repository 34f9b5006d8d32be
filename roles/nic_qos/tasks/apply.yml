---
- name: Install ethtool
  shorttail.cluster.os_packages:
    names: "{{ shorttail_plan.qos.packages }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"

- name: Bring the NICs to the intent
  shorttail.cluster.nic_qos:
    interfaces: "{{ shorttail_plan.qos.arguments.interfaces }}"
    intent: "{{ shorttail_plan.qos.arguments.intent }}"
    switches_ready: "{{ __nic_qos_switches_ready }}"
    allow_link_flap: "{{ shorttail_plan.qos.arguments.allow_link_flap }}"
    revert_after: "{{ nic_qos_revert_after }}"
    run: "{{ shorttail_controller.run }}"
  register: nic_qos_state

- name: Confirm a change on the port that carries SSH
  ansible.builtin.include_tasks: confirm.yml
  when: nic_qos_state.needs_confirmation

- name: Show each port
  ansible.builtin.debug:
    msg: "{{ [inventory_hostname ~ '/'] | product(nic_qos_state.summary) | map('join') }}"

# Before a proof, the report says it.
- name: Fail where a NIC could not be brought to the intent
  ansible.builtin.fail:
    msg: "{{ nic_qos_state.unsettled | join(' ') }}"
  when: nic_qos_state.unsettled | length > 0 and not ansible_check_mode and shorttail_controller.purpose != 'prove'
