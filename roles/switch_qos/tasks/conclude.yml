---
# In check mode the NICs are as they were, and the switches as they would be.
- name: Conclude
  when: switch_qos_state.ready is defined and not (ansible_check_mode and (switch_qos_state.changed or nic_qos_state.changed | default(false)))
  block:
    - name: Compare
      ansible.builtin.import_tasks: links.yml

    - name: Show the links
      ansible.builtin.debug:
        msg: "{{ switch_qos_links.summary }}"
      run_once: true # noqa: run-once[task]

    - name: Fail where a switch or a link is not as intended
      ansible.builtin.fail:
        msg: "{{ (switch_qos_state.unsettled or switch_qos_links.unsettled) | join(' ') }}"
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      when: (switch_qos_state.unsettled + switch_qos_links.unsettled) | length > 0 and not ansible_check_mode
