---
- name: Wait for the proof of {{ __verify_name }}
  shorttail.cluster.proof_result:
    record: "{{ __verify_started.results_file }}"
    timeout: "{{ __verify_limit | default(__verify_outer_limit) }}"
  register: __verify_outcome

- name: Keep the evidence
  ansible.builtin.set_fact:
    __verify_node: "{{ __verify_node | combine({__verify_name: __verify_outcome.evidence}) }}"
