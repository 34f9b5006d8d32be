---
# Waiting on the node costs nothing, whereas each poll would take CPU from the proof itself.
- name: Wait for the proof of {{ __verify_name }}
  ansible.builtin.wait_for:
    path: "{{ __verify_started.results_file }}"
    search_regex: '"evidence"|"failed"'
    timeout: "{{ __verify_limit | default(__verify_outer_limit) }}"
    msg: The proof never reported back. Run `make verify` again.

- name: Collect the evidence
  ansible.builtin.async_status:
    jid: "{{ __verify_started.ansible_job_id }}"
  register: __verify_outcome

- name: Remove the job's record
  ansible.builtin.async_status:
    jid: "{{ __verify_started.ansible_job_id }}"
    mode: cleanup

- name: Keep the evidence
  ansible.builtin.set_fact:
    __verify_node: "{{ __verify_node | combine({__verify_name: __verify_outcome.evidence}) }}"
