---
- name: Compare each cable's ends
  shorttail.cluster.fabric_links:
    stand_ins: "{{ switch_qos_state.stand_ins }}"
    on_switches: "{{ __switch_qos_is_on_switches }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  register: switch_qos_links
  when: switch_qos_state.ready is defined
