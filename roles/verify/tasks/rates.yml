---
- name: Plan the rounds
  rdma_schedule:
    ports: "{{ __verify_rdma_ports }}"
    sent: "{{ dict(__verify_rdma_nodes | map(attribute='name') | zip(__verify_rdma_nodes | map(attribute='rdma.sent'))) }}"
    heard: "{{ dict(__verify_rdma_nodes | map(attribute='name') | zip(__verify_rdma_nodes | map(attribute='rdma.heard'))) }}"
    rates: "{{ omit if __verify_name == 'rates' else __verify_tries }}"
    slow_below: "{{ verify_slow_below }}"
    peers: "{{ verify_rdma_peers }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
    __verify_rdma_nodes: "{{ __verify_nodes | selectattr('rdma', 'defined') }}"
    __verify_tries: "{{ __verify_nodes | map(attribute='rates', default=[]) + __verify_nodes | map(attribute='rates_2', default=[]) }}"
  register: __verify_rounds

- name: Measure
  when: inventory_hostname in __verify_rounds.work
  block:
    - name: Start perftest
      rdma_reachability:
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
