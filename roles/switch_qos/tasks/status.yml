---
- name: Compare
  ansible.builtin.import_tasks: links.yml

- name: Show the switches and the links
  ansible.builtin.debug:
    msg: "{{ switch_qos_state.summary + switch_qos_links.summary }}"
  run_once: true # noqa: run-once[task]
  when: switch_qos_state.ready is defined
