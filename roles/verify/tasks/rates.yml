---
- name: Plan the rounds
  shorttail.cluster.rdma_schedule:
    state: "{{ __verify_name }}"
  run_once: true # noqa: run-once[task]
  register: __verify_rounds

- name: Measure
  when: inventory_hostname in __verify_rounds.work
  block:
    - name: Start perftest
      shorttail.cluster.rdma_reachability:
        state: measured
        work: "{{ __verify_rounds.work[inventory_hostname] }}"
        intent: "{{ shorttail_plan.qos.arguments.intent }}"
        timeout: "{{ __verify_timeout }}"
      async: "{{ __verify_rates_limit }}"
      poll: 0
      changed_when: false
      register: __verify_rates

    - name: Collect the rates
      ansible.builtin.include_tasks: collect.yml
      vars:
        __verify_started: "{{ __verify_rates }}"
        __verify_limit: "{{ __verify_rates_limit }}"
